"""The sandboxes: which one works here, and the command line that puts a command inside it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ....store.errors import UserError
from ....store.goal import Goal
from ....store.records import SandboxKind
from ....store.settings import Settings
from .toolchains import SYSTEM

NATIVE: SandboxKind = "seatbelt" if sys.platform == "darwin" else "landlock"
_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm"]
_ISOLATION = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]


@dataclass
class View:
    """The file system as one command may see it. Only bubblewrap can honour `sealed`, `discarded` and `masked`."""

    workspace: Path
    tmp: Path
    home: Path
    network: bool = False
    read: list[Path] = field(default_factory=list[Path])
    write: list[Path] = field(default_factory=list[Path])
    sealed: list[Path] = field(default_factory=list[Path])  # read-only, though inside the workspace
    discarded: list[Path] = field(default_factory=list[Path])  # writes seem to work, and are thrown away
    masked: list[Path] = field(default_factory=list[Path])  # seen as empty


def choose_sandbox(goal: Goal, settings: Settings) -> SandboxKind:
    if goal.sandbox == "off":
        return "off"
    kinds: list[SandboxKind] = ["bubblewrap", NATIVE] if settings.sandbox == "auto" else [settings.sandbox]
    if kind := next((kind for kind in kinds if sandbox_fault(kind) is None), None):
        return kind
    faults = "; ".join(f"{kind}: {sandbox_fault(kind)}" for kind in kinds)
    remedy = "Install bubblewrap" if settings.sandbox == "auto" else "Remove `sandbox` from config.toml"
    raise UserError(
        f'No sandbox works here ({faults}). {remedy}, or put sandbox = "off" in the goal to run unconfined.'
    )


@cache
def sandbox_fault(kind: SandboxKind) -> str | None:
    """Found by running it: some systems have bubblewrap and forbid what it needs."""
    if kind == "bubblewrap":
        if not shutil.which("bwrap"):
            return "bwrap is not installed"
        return _fault_of(["bwrap", *_ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"])
    if kind != NATIVE:
        return "not on this operating system"
    return _fault_of(_supervised({"read": ["/"], "write": [], "network": False}, ["true"]))


@cache
def can_discard(folder: Path) -> bool:
    overlay = ["--overlay-src", str(folder), "--tmp-overlay", str(folder)]
    return _fault_of(["bwrap", *_ISOLATION, "--ro-bind", "/", "/", *overlay, "true"]) is None


def confined(kind: SandboxKind, view: View, argv: list[str], empty_file: Path) -> list[str]:
    if kind == "bubblewrap":
        # The shell gives the command no input, and exits 127 if there is no such program, as the supervisor does.
        return [*_bubblewrap(view, empty_file), "/bin/sh", "-c", 'exec "$@" </dev/null', "sh", *argv]
    if kind == "off":
        return _supervised({}, argv)
    read = [*SYSTEM, "/proc", "/sys", *map(str, view.read)]
    write = [*_DEVICES, *map(str, (view.workspace, view.tmp, *view.write))]
    return _supervised({"read": read, "write": write, "network": view.network}, argv)


def _bubblewrap(view: View, empty_file: Path) -> list[str]:
    mounts: list[tuple[Path, list[str]]] = [(Path("/tmp"), ["--bind", str(view.tmp)])]
    for system in filter(Path.exists, map(Path, SYSTEM)):
        mounts += [
            (system, ["--symlink", str(system.readlink())] if system.is_symlink() else ["--ro-bind", str(system)])
        ]
    mounts += [(view.home, ["--tmpfs"])] if view.home not in (Path("/"), Path("/tmp")) else []
    resolver = [Path("/etc/resolv.conf").resolve()] if view.network else []
    mounts += [(path, ["--ro-bind-try", str(path)]) for path in (*view.read, *resolver)]
    mounts += [(path, ["--bind-try", str(path)]) for path in (view.workspace, *view.write)]
    mounts += [(path, ["--overlay-src", str(path), "--tmp-overlay"]) for path in view.discarded]
    mounts += [(path, ["--ro-bind-try", str(path)]) for path in view.sealed]
    mounts += [(path, ["--tmpfs"] if path.is_dir() else ["--ro-bind", str(empty_file)]) for path in view.masked]
    mounts.sort(key=lambda mount: len(mount[0].parts))  # a folder before what is inside it
    network = ["--share-net"] if view.network else []
    return [
        *(shutil.which("bwrap") or "bwrap", *_ISOLATION, *network, "--proc", "/proc", "--dev", "/dev"),
        *(word for target, how in mounts for word in (*how, str(target))),
        *("--chdir", str(view.workspace)),
    ]


def _supervised(plan: dict[str, object], argv: list[str]) -> list[str]:
    # -E and -P: the command's PYTHONPATH and folder must not reach this Python, which is not yet confined.
    return [sys.executable, "-E", "-P", str(Path(__file__).with_name("supervisor.py")), json.dumps(plan), *argv]


def _fault_of(argv: list[str]) -> str | None:
    runner_end, held_open = os.pipe()
    try:
        done = subprocess.run(argv, stdin=runner_end, capture_output=True, text=True, errors="replace", timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    finally:
        os.close(runner_end)
        os.close(held_open)
    return (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1] if done.returncode else None
