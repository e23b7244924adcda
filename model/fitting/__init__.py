"""Training, calibration and fine-tuning."""
