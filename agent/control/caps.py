"""Raising the cap that ended a run. The handover's command and the console's key use the same amount."""

import math
from decimal import ROUND_UP, Decimal

from msgspec.structs import replace

from ...store.goal.contract import CAPS, Cap, Goal
from ...store.log.runs import Run

REASON = "It needs more room"
_LEAST_RAISE = {"usd": Decimal("0.25"), "tokens": 50_000}  # less might not be enough to reserve a call


def spent_cap(run: Run) -> Cap | None:
    """The cap of the run's own goal that ended it, if one did."""
    ending = run.summary.ending
    return ending.reason if ending and ending.status == "budget" and ending.reason in CAPS else None


def raised(cap: Cap, allowed: Decimal, spent: Decimal) -> Decimal:
    """The new amount for a cap: twice the old one, or more where that might not buy a call."""
    used = allowed if 2 * spent < 3 * allowed else Decimal(math.ceil(spent))  # a replan may have lowered the cap
    return used + max(used, _LEAST_RAISE.get(cap, 0))


def with_raised_cap(run: Run, cap: Cap) -> Goal:
    goal = run.summary.goal
    amount = type(getattr(goal.budget, cap))(_raised_for(run, cap))
    return replace(goal, budget=replace(goal.budget, **{cap: amount}))


def cap_raising_command(run: Run) -> str | None:
    cap = spent_cap(run)
    return cap and f'goalkeep replan {run.id} --budget {cap}={_raised_for(run, cap).normalize():f} --reason "{REASON}"'


def _raised_for(run: Run, cap: Cap) -> Decimal:
    allowed = Decimal(str(getattr(run.summary.goal.budget, cap)))
    amount = raised(cap, allowed, Decimal(str(getattr(run.spent, cap))))
    if cap == "minutes":  # a cap that was given in seconds can be an endless fraction of a minute
        return amount.quantize(Decimal("0.01"), ROUND_UP)
    return amount
