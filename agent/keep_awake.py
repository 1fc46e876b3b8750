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
    """Starts an inhibitor, if there is one. It ends when the caller drops the result or dies, as its input closes."""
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
