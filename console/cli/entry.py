"""The installed `goalkeep` script."""

from .main import main

__all__ = ["main"]
