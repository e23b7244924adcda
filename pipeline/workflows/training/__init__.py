"""The steps that `train`, `ablate` and the shipped model's recipe share."""
