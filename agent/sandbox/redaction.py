"""Finds the text of secrets that a command can read, to keep it out of the command's output."""

from __future__ import annotations

import os
import re
from pathlib import Path

_VALUE = re.compile(r"""=\s*["']?([^\s"']{8,})""")
_HARMLESS = {"localhost", "127.0.0.1", "development", "production"}  # to hide these would garble ordinary output


def secrets_to_redact(secrets: list[Path]) -> list[str]:
    """The settings in these files and their longer values, longest first, to be kept out of a command's output."""
    texts = [path.read_text(errors="replace") for path in secrets if is_readable_file(path)]
    lines = {line.strip() for text in texts for line in text.splitlines() if re.match(r"[\w\s]+=\s*\S", line)}
    values = {value for line in lines for value in _VALUE.findall(line)} - _HARMLESS
    return sorted(lines | values, key=len, reverse=True)


def is_readable_file(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()  # some secret stores serve .env through a pipe
