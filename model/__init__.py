"""Tensors in, emotions out: MTG-ERC, its training, metrics and checkpoints. Nothing here opens media."""
