"""The options of a command, and what each does to a goal. Whatever no option names stays as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.goal.contract import Budget, Evidence, Goal
from ...store.goal.hosts import PACKAGES
from ...store.parsing.convert import build
from ..ecosystems.setup import with_default_setup
from ..files.policy.permissions import with_permissions
from ..models.choice import with_agent
from ..sandbox.network.hosts import with_packages
from ..workers.terms import terms_of
from .file import with_ids
from .validate import check_goal, check_sizes


@dataclass(frozen=True)
class Options:
    checks: Sequence[str] = ()
    usd: Decimal | None = None
    caps: Mapping[str, str] = field(default_factory=dict[str, str])  # each amount as it was typed
    timeout: float | None = None
    may_fail: Sequence[str] = ()
    unprotect: Sequence[str] = ()
    hosts: Sequence[str] = ()
    branch: bool = False
    agent: str | None = None


def amend(goal: Goal, options: Options) -> Goal:
    """Applies the options to a goal, new or frozen, and checks the result."""
    if options.agent is not None:
        goal = with_agent(goal, options.agent.strip())
    goal = with_evidence(goal, [_as_evidence(check, goal) for check in options.checks])
    if options.may_fail and not any(item.tests for item in goal.checks):
        raise UserError("--may-fail needs a check that names its tests, such as pytest, vitest or cargo test.")
    goal = replace(
        goal,
        branch=goal.branch or options.branch or terms_of(goal).needs_branch,
        budget=_amend_budget(goal.budget, options),
        success_evidence=tuple(_amend_evidence(item, options) for item in goal.success_evidence),
    )
    hosts = with_packages(options.hosts)
    goal = with_permissions(goal, options.unprotect, hosts)
    if PACKAGES in hosts:
        goal = with_default_setup(goal)
    check_goal(goal)
    return goal


def with_evidence(goal: Goal, added: Sequence[Evidence]) -> Goal:
    """Adds required evidence at the end, in place of any with the same id."""
    replaced = {item.id for item in added}
    kept = [item for item in goal.success_evidence if item.id not in replaced]
    check_sizes(replace(goal, success_evidence=(*kept, *added)))
    evidence = with_ids([*kept, *added])
    required = list(goal.done_condition)
    if required:  # otherwise all of it is required anyway
        required += [item.id for item in evidence[len(kept) :] if item.id not in required]
    return replace(goal, success_evidence=evidence, done_condition=tuple(required))


def _as_evidence(check: str, goal: Goal) -> Evidence:
    from ..ecosystems import suites  # every command imports this module, and few need the runners

    workspace = Path(goal.workspace)
    if suites.names_its_tests(check, workspace):
        return build({"tests": check}, Evidence)
    if suites.may_name_its_tests(check, workspace):
        return build({"tests": check, "or_exit_code": True}, Evidence)
    return build({"run": check}, Evidence)


def _amend_evidence(item: Evidence, options: Options) -> Evidence:
    if item.command and options.timeout:
        item = replace(item, timeout=options.timeout)
    if item.tests:
        item = replace(item, may_fail=(*item.may_fail, *options.may_fail))
    return item


def _amend_budget(budget: Budget, options: Options) -> Budget:
    typed = build(dict(options.caps), Budget, "budget")
    caps = {cap: getattr(typed, cap) for cap in options.caps}
    if options.usd is not None:
        caps["usd"] = options.usd
    return replace(budget, **caps)
