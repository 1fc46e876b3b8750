"""Moved to observation.py and stuck.py."""

from .observation import Observation, normalise
from .stuck import Streaks

__all__ = ["Observation", "Streaks", "normalise"]
