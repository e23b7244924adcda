"""The stages. Each says what it reads and computes a batch; the runner schedules and caches them."""
