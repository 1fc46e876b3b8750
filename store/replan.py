"""How one version of a goal differs from the next."""

from __future__ import annotations

import difflib

from msgspec.structs import replace

from .goal import Goal
from .goal_file import dump_goal


def goal_diff(old: Goal, new: Goal) -> str:
    before, after = (dump_goal(goal).splitlines() for goal in (old, new))
    return "\n".join(difflib.unified_diff(before, after, "goal as it is", "goal as it would be", lineterm=""))


def weakenings(old: Goal, new: Goal) -> list[str]:
    """Each way in which the new goal asks for less or permits more. A larger budget is not one."""
    required = {item.id: item for item in new.required}
    found = [
        f"evidence `{item.id}` {'changed' if item.id in required else 'removed'}"
        for item in old.required
        if item.id not in required or replace(required[item.id], timeout=item.timeout) != item
    ]
    lists = [
        ("constraint dropped", old.constraints, new.constraints),
        ("escalate_at dropped", old.escalate_at, new.escalate_at),
        ("protection lifted", old.protect.add, new.protect.add),
        ("protection lifted", new.protect.lifted, old.protect.lifted),
        ("tool allowed", new.allow.tools, old.allow.tools),
        ("reading allowed", new.allow.read, old.allow.read),
        ("variable allowed", new.allow.env, old.allow.env),
        ("domain allowed", new.allow.domains, old.allow.domains),
    ]
    found += [f"{what}: {entry}" for what, entries, others in lists for entry in entries if entry not in others]
    found += [f"tool declared or changed: {tool.name}" for tool in new.tools if tool not in old.tools]
    switches = {
        "writable paths widened": _may_widen(old.allow.write, new.allow.write),
        "protection lifted by a negated pattern": _excludes_more(old.protect.add, new.protect.add),
        "sandbox turned off": new.sandbox == "off" != old.sandbox,
        "refusals no longer stop the run": new.on_refusal == "undo" != old.on_refusal,
        "review turned off": old.review and not new.review,
        "the evaluator is trusted without a sign-off": new.trust_judge and not old.trust_judge,
        "confidence floor lowered": new.confidence_floor < old.confidence_floor,
    }
    return found + [what for what, happened in switches.items() if happened]


def _may_widen(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    added = [pattern for pattern in new if pattern not in old and not pattern.startswith("!")]
    return old != ("**",) and (bool(added) or _excludes_more(new, old))


def _excludes_more(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    return any(pattern.startswith("!") and pattern not in old for pattern in new)
