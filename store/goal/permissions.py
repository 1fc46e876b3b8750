"""Widens a goal by the paths and hosts that a replan grants."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..parsing.matching import PathPatterns
from ..parsing.patterns import rooted
from .contract import Goal, Protect
from .hosts import normalise_hosts
from .setup import with_default_setup
from .validate import check_goal


def with_permissions(goal: Goal, unprotect: Sequence[str], hosts: Sequence[str]) -> Goal:
    """Raises UserError for a pattern or a host that is not valid."""
    patterns = rooted(unprotect, goal.workspace)
    added = [pattern for pattern in goal.protect.add if pattern not in patterns]
    added += [f"!{pattern}" for pattern in patterns if PathPatterns(added).matches(pattern.lstrip("/"))]
    lifted = dict.fromkeys([*goal.protect.lifted, *patterns])
    allowed = normalise_hosts([*goal.allow.hosts, *hosts])
    goal = replace(goal, protect=Protect(tuple(added), tuple(lifted)), allow=replace(goal.allow, hosts=allowed))
    check_goal(goal)
    return with_default_setup(goal)
