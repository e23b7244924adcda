"""The stages, and the graph that joins them. Each lists its units of work and computes a batch of them."""
