"""Which changes are forbidden, and what follows when one is made."""

from .rules import Policy

__all__ = ["Policy"]
