"""Loading, converting and resuming neural networks, whatever they compute."""
