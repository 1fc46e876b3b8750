"""Which sandbox works here."""

from __future__ import annotations

import sys
from functools import cache

from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.records import SandboxKind
from ...store.settings import Settings
from . import bubblewrap, supervised

NATIVE: SandboxKind = "seatbelt" if sys.platform == "darwin" else "landlock"
BEST_FIRST: tuple[SandboxKind, ...] = ("bubblewrap", NATIVE)


def choose_sandbox(goal: Goal, settings: Settings) -> SandboxKind:
    if goal.sandbox == "off":
        return "off"
    kinds = BEST_FIRST if settings.sandbox == "auto" else (settings.sandbox,)
    for kind in kinds:
        if sandbox_fault(kind) is None:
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
        return bubblewrap.fault()
    return supervised.fault() if kind == NATIVE else "not on this operating system"
