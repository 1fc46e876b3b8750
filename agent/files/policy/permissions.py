"""Widens a goal by the paths and hosts that an option gives, or that a worker asks for."""

from collections.abc import Sequence

from msgspec.structs import replace

from ....store.goal.contract import Goal, Protect
from ....store.goal.hosts import normalise_hosts
from ...paths import PathPatterns
from ..patterns import check_patterns, rooted


def with_permissions(goal: Goal, unprotect: Sequence[str], hosts: Sequence[str]) -> Goal:
    """Raises UserError for a pattern or a host that is not valid."""
    patterns = rooted(unprotect, goal.workspace)
    check_patterns("protect.except", patterns)
    added = [pattern for pattern in goal.protect.add if pattern not in patterns]
    still_added = PathPatterns(added)
    added += [f"!{pattern}" for pattern in patterns if still_added.matches(pattern.lstrip("/"))]
    lifted = [*goal.protect.lifted]
    lifted += [pattern for pattern in dict.fromkeys(patterns) if pattern not in lifted]
    allow = replace(goal.allow, hosts=normalise_hosts([*goal.allow.hosts, *hosts]))
    return replace(goal, protect=Protect(tuple(added), tuple(lifted)), allow=allow)
