"""Keeps the machine from sleeping while a queued run works."""

from __future__ import annotations

import os
import shutil
import subprocess
from contextlib import suppress

_INHIBITORS = (
    ("systemd-inhibit", "--what=idle:sleep", "--who=goalkeep", "--why=A queued run is working"),
    ("caffeinate", "-i"),
)
_VARIABLES = ("PATH", "DBUS_SYSTEM_BUS_ADDRESS")


def keep_awake() -> subprocess.Popen[bytes] | None:
    """Lasts as long as the caller holds the result: `cat` ends when its input closes, even if the caller is killed."""
    for program, *options in _INHIBITORS:
        if shutil.which(program):
            with suppress(OSError):
                return subprocess.Popen(
                    [program, *options, "cat"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={name: os.environ[name] for name in _VARIABLES if name in os.environ},
                )
    return None
