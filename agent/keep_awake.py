"""Keeps the machine from sleeping while a queued run works."""

import os
import subprocess
from contextlib import suppress

_SYSTEMD = ("systemd-inhibit", "--who=goalkeep", "--why=A queued run is working")
_INHIBITORS = (
    (*_SYSTEMD, "--what=idle:sleep"),
    (*_SYSTEMD, "--what=handle-lid-switch"),  # by itself, since a session may be refused this one and not the others
    ("caffeinate", "-i"),
)
_VARIABLES = ("PATH", "DBUS_SYSTEM_BUS_ADDRESS")


def keep_awake() -> list[subprocess.Popen[bytes]]:
    """Starts the inhibitors that are installed. They end when the caller dies, as their input closes."""
    started: list[subprocess.Popen[bytes]] = []
    for command in _INHIBITORS:
        with suppress(OSError):
            inhibitor = subprocess.Popen(
                [*command, "cat"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in _VARIABLES if name in os.environ},
            )
            started.append(inhibitor)
    return started
