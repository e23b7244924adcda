"""What every layer shares. Nothing here imports the rest of the project."""

__version__ = "0.2.0"
