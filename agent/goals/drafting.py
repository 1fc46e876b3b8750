"""Makes the goal that a command describes: from an objective, a file or an earlier goal, amended by its options."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.goal.contract import BUILT_IN_AGENT, Evidence, Goal
from ...store.goal.file import as_document, make_goal, naming_the_file
from ...store.goal.hosts import normalise_hosts
from ...store.goal.setup import with_default_setup
from ...store.goal.validate import check_goal
from ...store.parsing.documents import Table, read_document
from ...store.parsing.patterns import rooted
from ..checks.suites.reports import names_its_tests
from .detection import find_test_commands

OBJECTIVE_ID = "objective"


@dataclasses.dataclass(frozen=True)
class Options:
    checks: Sequence[str] = ()
    usd: Decimal | None = None
    timeout: float | None = None
    may_fail: Sequence[str] = ()
    unprotect: Sequence[str] = ()
    hosts: Sequence[str] = ()
    branch: bool = False
    agent: str | None = None
    default_agent: str = BUILT_IN_AGENT  # for a goal that names none


def draft_goal(objective: str, options: Options, workspace: Path) -> Goal:
    """The checks, and the objective as `judge` evidence: a suite that is already green proves nothing about it."""
    evidence = [*_evidence(options.checks, workspace), *_judged(objective)]
    goal = _made({"objective": objective, "success_evidence": evidence}, options, workspace, workspace)
    return amended(goal, options)


def goal_from_objective(objective: str, options: Options, workspace: Path) -> Goal:
    """As `draft_goal`, with the project's own test command if no check is given."""
    checks = options.checks or find_test_commands(workspace)[:1]
    if not checks:
        raise UserError(f"No test command was found in {workspace}. Say what must pass with --check CMD.")
    return draft_goal(objective, dataclasses.replace(options, checks=checks), workspace)


def goal_from_file(file: Path, options: Options, workspace: Path) -> Goal:
    with naming_the_file(file):
        goal = _made(read_document(file), options, file.absolute().parent, workspace)
    return amended(goal, options)


def goal_like(file: Path, objective: str, options: Options, workspace: Path) -> Goal:
    """The goal in a file, with another objective."""
    with naming_the_file(file):
        template = {"success_evidence": _judged(objective)} | read_document(file) | {"objective": objective}
        goal = _made(template, options, file.absolute().parent, workspace)
    added = [*_evidence(options.checks, Path(goal.workspace)), *_judged(objective)]
    return amended(_with_evidence(goal, added), options)


def goal_again(goal: Goal, options: Options) -> Goal:
    """A goal for a new run, as an earlier run had it."""
    document, workspace = as_document(goal), Path(goal.workspace)
    if options.agent not in (None, goal.agent):
        document.get("models", {}).pop("worker", None)  # it may be another vendor's
    goal = _made(document, options, workspace, workspace)
    return amended(_with_evidence(goal, _evidence(options.checks, workspace)), options)


def amended(goal: Goal, options: Options) -> Goal:
    """The goal with the options that change a part of it."""
    if options.may_fail and not any(item.tests for item in goal.checks):
        raise UserError("--may-fail needs a check that names its tests, such as pytest, vitest or cargo test.")

    def amend(item: Evidence) -> Evidence:
        item = replace(item, timeout=options.timeout) if options.timeout and item.command else item
        return replace(item, may_fail=(*item.may_fail, *options.may_fail)) if item.tests else item

    lifted = (*goal.protect.lifted, *rooted(options.unprotect, goal.workspace))
    goal = replace(
        goal,
        success_evidence=tuple(map(amend, goal.success_evidence)),
        budget=goal.budget if options.usd is None else replace(goal.budget, usd=options.usd),
        protect=replace(goal.protect, lifted=lifted),
        allow=replace(goal.allow, hosts=normalise_hosts([*goal.allow.hosts, *options.hosts])),
    )
    check_goal(goal)
    return with_default_setup(goal)


def _made(document: Table, options: Options, folder: Path, workspace: Path) -> Goal:
    """Makes the goal. The branch and the agent go into the document first, since they decide other defaults."""
    if document:  # an empty one has a message of its own
        document = document | {"agent": options.agent or document.get("agent") or options.default_agent}
        document |= {"branch": True} if options.branch else {}
    return make_goal(document, folder, workspace)


def _evidence(checks: Sequence[str], workspace: Path) -> list[Table]:
    return [{"tests" if names_its_tests(check, workspace) else "run": check} for check in checks]


def _judged(objective: str) -> list[Table]:
    return [{"id": OBJECTIVE_ID, "judge": objective}] if objective.strip() else []


def _with_evidence(goal: Goal, added: list[Table]) -> Goal:
    """Adds required evidence, in place of any with the same id."""
    document, workspace = as_document(goal), Path(goal.workspace)
    replaced = {item.get("id") for item in added}
    kept = [item for item in document["success_evidence"] if item["id"] not in replaced]
    made = make_goal(document | {"success_evidence": [*kept, *added], "done_condition": "all"}, workspace, workspace)
    added_ids = [item.id for item in made.success_evidence[len(kept) :]]
    return replace(made, done_condition=goal.done_condition and (*goal.done_condition, *added_ids))
