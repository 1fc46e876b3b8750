"""A small parser for hand-written JSON settings."""

from .parser import loads
from .tokens import ParseError

__all__ = ["ParseError", "loads"]
