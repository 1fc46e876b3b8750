"""Finds which sandbox works here, and what would mend one that does not."""

from __future__ import annotations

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


def require_private_network(goal: Goal, settings: Settings, rule: str, otherwise: str) -> None:
    """Raises unless the goal will get a sandbox whose loopback the runner can answer on, which is bubblewrap."""
    if goal.sandbox == "off" or settings.sandbox not in ("auto", "bubblewrap"):
        raise UserError(f"{rule}. Remove `sandbox` from {'the goal' if goal.sandbox == 'off' else 'config.toml'}.")
    fault = sandbox_fault("bubblewrap")
    if fault:
        raise UserError(f"{rule}, which does not work here: {fault.rstrip('.')}. {otherwise}")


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
    if APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1":
        profile = f"abi <abi/4.0>, profile bwrap {Path(program).resolve()} flags=(unconfined) {{ userns, }}"
        return (
            "AppArmor denies bubblewrap its user namespaces, as on Ubuntu 24.04. Allow them with "
            f"`echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`"
        )
    return "Let this user make user namespaces, which many containers and some kernels forbid"


def _best_working(settings: Settings) -> SandboxKind:
    kinds = BEST_FIRST if settings.sandbox == "auto" else (settings.sandbox,)
    for kind in kinds:
        if sandbox_fault(kind) is None:
            return kind
    faults = "; ".join(f"{kind}: {sandbox_fault(kind)}" for kind in kinds)
    remedy = bubblewrap_remedy() if "bubblewrap" in kinds else "Remove `sandbox` from config.toml"
    raise UserError(
        f'No sandbox works here ({faults}). {remedy}, or put sandbox = "off" in the goal to run unconfined.'
    )
