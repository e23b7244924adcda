"""Keys, caches, batches and schedules the work of stages. Nothing here knows of emotions."""
