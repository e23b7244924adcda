"""Media and words in, vectors out. Nothing here knows the cache, the runner or the model."""
