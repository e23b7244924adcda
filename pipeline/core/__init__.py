"""What every layer shares. Nothing here imports the rest of the project."""

from pathlib import Path

__version__ = "0.2.0"
PACKAGE_FOLDER = Path(__file__).parents[1]
