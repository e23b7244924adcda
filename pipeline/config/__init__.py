"""What the user chooses: options, a preset and a model."""
