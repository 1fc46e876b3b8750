"""Goals from the command line: the one-line goal, and the flags that amend any goal."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.goal.contract import Evidence, Goal
from ...store.goal.file import make_goal
from ...store.goal.validate import check_goal
from ...store.parsing.patterns import rooted
from ..evidence.suites.reports import names_its_tests


def draft_goal(objective: str, checks: Sequence[str], workspace: Path) -> Goal:
    """The checks, and the objective as `judge` evidence: a suite that is already green proves nothing about it."""
    evidence = [{"tests" if names_its_tests(check, workspace) else "run": check} for check in checks]
    judged = [{"id": "objective", "judge": objective}] if objective.strip() else []
    return make_goal({"objective": objective, "success_evidence": [*evidence, *judged]}, workspace, workspace)


def amended(
    goal: Goal, *, usd: Decimal | None, timeout: float | None, may_fail: Sequence[str], unprotect: Sequence[str]
) -> Goal:
    if may_fail and not any(item.tests for item in goal.checks):
        raise UserError("--may-fail needs a check that names its tests, such as pytest, vitest or cargo test.")

    def amend(item: Evidence) -> Evidence:
        item = replace(item, timeout=timeout) if timeout and item.command else item
        return replace(item, may_fail=(*item.may_fail, *may_fail)) if item.tests else item

    goal = replace(
        goal,
        success_evidence=tuple(map(amend, goal.success_evidence)),
        budget=goal.budget if usd is None else replace(goal.budget, usd=usd),
        protect=replace(goal.protect, lifted=(*goal.protect.lifted, *rooted(unprotect, goal.workspace))),
    )
    check_goal(goal)
    return goal
