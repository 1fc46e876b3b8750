"""Finds which sandbox works here, and what would mend one that does not."""

import os
import re
import shutil
import sys
from functools import cache
from pathlib import Path

from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.records import SandboxKind
from ...store.settings import Settings
from . import bubblewrap, supervised
from .view import Confinement

NATIVE: SandboxKind = "seatbelt" if sys.platform == "darwin" else "landlock"
BEST_FIRST: tuple[SandboxKind, ...] = ("bubblewrap", NATIVE)
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_ENGINE_SOCKETS = ("docker.sock", "podman/podman.sock", "containerd/containerd.sock", "crio/crio.sock")
_OTHER_ENGINE_SOCKETS = (
    *("~/.docker/run/docker.sock", "~/.docker/desktop/docker.sock", "~/.colima/default/docker.sock"),
    *("~/.rd/docker.sock", "/var/lib/incus/unix.socket", "/var/snap/lxd/common/lxd/unix.socket"),
)


def choose_sandbox(goal: Goal, settings: Settings) -> SandboxKind:
    """Returns the best sandbox that works here, if it can do what the goal asks."""
    kind = "off" if goal.sandbox == "off" else _best_working(settings)
    check_enforces_hosts(goal, kind)
    return kind


def confinement_of(kind: SandboxKind, folder: Path) -> Confinement:
    """The sandbox of this kind, which may keep files of its own in `folder`."""
    if kind == "bubblewrap":
        return bubblewrap.Bubblewrap(folder)
    return supervised.Supervised(None if kind == "off" else folder / "home")


def require_bubblewrap(goal: Goal, settings: Settings) -> None:
    """Raises unless an outside agent will get bubblewrap. No other sandbox gives it a network of its own."""
    rule = f"The agent `{goal.agent}` runs only under bubblewrap"
    if goal.sandbox == "off" or settings.sandbox not in ("auto", "bubblewrap"):
        raise UserError(f"{rule}. Remove `sandbox` from {'the goal' if goal.sandbox == 'off' else 'config.toml'}.")
    fault = sandbox_fault("bubblewrap")
    if fault:
        raise UserError(f'{rule}, which does not work here: {fault.rstrip(".")}. agent = "builtin" does without it.')


def check_enforces_hosts(goal: Goal, kind: SandboxKind) -> None:
    """Refuses a goal with `allow.hosts` in a sandbox that cannot keep commands to a list."""
    if not goal.allow.hosts or kind == "bubblewrap":
        return
    if kind == "off":
        remedy = 'Remove sandbox = "off" from the goal, or else the hosts: with no sandbox, every host is open.'
    else:
        fault = sandbox_fault("bubblewrap")
        remedy = f"Here, {fault}. {bubblewrap_remedy()}." if fault else "Remove `sandbox` from config.toml."
    raise UserError(f"allow.hosts needs bubblewrap, since no other sandbox can hold commands to a list. {remedy}")


@cache
def sandbox_fault(kind: SandboxKind) -> str | None:
    """Says why a sandbox does not work here. It is tried, since some systems forbid what bubblewrap needs."""
    if kind == "bubblewrap":
        return bubblewrap.fault()
    return supervised.fault() if kind == NATIVE else "not on this operating system"


def bubblewrap_remedy() -> str:
    """What a person can do about a bubblewrap that does not work."""
    if sys.platform != "linux":
        return "Use Linux, or a Linux virtual machine, for bubblewrap"
    program = shutil.which("bwrap")
    if not program:
        return "Install bubblewrap"
    if re.search(r"mount proc|/newroot/proc", sandbox_fault("bubblewrap") or ""):
        return (
            "This container masks parts of /proc, so bubblewrap cannot mount one of its own. Start it with "
            "`--security-opt systempaths=unconfined` (in Podman, `--security-opt unmask=ALL`)"
        )
    if APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1":
        profile = f"abi <abi/4.0>, profile bwrap {Path(program).resolve()} flags=(unconfined) {{ userns, }}"
        return (
            "AppArmor denies bubblewrap its user namespaces, as on Ubuntu 24.04. Allow them with "
            f"`echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`"
        )
    if any(map(Path.exists, _CONTAINER_MARKS)):
        return (
            "Let this container make user namespaces and mount /proc: start it with `--security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
        )
    return "Let this user make user namespaces, which many containers and some kernels forbid"


def weakness_of(kind: SandboxKind) -> str:
    """A sentence for the start of a run that does not have bubblewrap, and otherwise nothing."""
    if kind == "bubblewrap":
        return ""
    if kind == "off":
        return "The sandbox is off: commands can reach all that you can."
    remedy = bubblewrap_remedy() if sandbox_fault("bubblewrap") else "Remove `sandbox` from config.toml"
    return f"The sandbox is {kind.title()}, which is weaker than bubblewrap. {remedy}."


def container_engine() -> Path | None:
    """The socket of Docker or its like, if this user may connect to one. Nothing connects to it."""
    named = [os.environ.get(name, "") for name in ("DOCKER_HOST", "CONTAINER_HOST")]
    paths = [Path(address.removeprefix("unix://")) for address in named if address.startswith("unix://")]
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    paths += [folder / name for folder in (Path("/run"), Path("/var/run"), runtime) for name in _ENGINE_SOCKETS]
    paths += [Path(name).expanduser() for name in _OTHER_ENGINE_SOCKETS]
    return next((path for path in paths if os.access(path, os.W_OK) and path.is_socket()), None)


def _check_no_container_engine() -> None:
    engine = container_engine()
    if engine:
        raise UserError(
            f"bubblewrap does not work here ({sandbox_fault('bubblewrap')}), and Landlock cannot keep commands from "
            f"{engine}, through which they could do anything on this machine. {bubblewrap_remedy()}. "
            'To take that risk instead, put sandbox = "landlock" in config.toml.'
        )


def _best_working(settings: Settings) -> SandboxKind:
    kinds = BEST_FIRST if settings.sandbox == "auto" else (settings.sandbox,)
    for kind in kinds:
        if sandbox_fault(kind) is None:
            if kind == "landlock" and settings.sandbox == "auto":
                _check_no_container_engine()
            return kind
    faults = "; ".join(f"{kind}: {sandbox_fault(kind)}" for kind in kinds)
    remedy = bubblewrap_remedy() if "bubblewrap" in kinds else "Remove `sandbox` from config.toml"
    raise UserError(
        f'No sandbox works here ({faults}). {remedy}, or put sandbox = "off" in the goal to run unconfined.'
    )
