"""What each kind of sandbox can do. A feature asks for the capability that it needs, and never for a kind."""

from __future__ import annotations

from typing import NamedTuple

from ...store.records import SandboxKind


class Capabilities(NamedTuple):
    confines: bool  # a command reaches only the paths that it was granted
    mounts: bool  # a path inside those can be hidden, made read-only or shown at another place
    hosts: bool  # a command can be given some hosts, with the rest of the network closed


def capabilities(kind: SandboxKind) -> Capabilities:
    return Capabilities(confines=kind != "off", mounts=kind == "bubblewrap", hosts=kind == "bubblewrap")
