"""How one version of a goal differs from the next."""

import difflib
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...store.goal.contract import Goal, Permissions
from .file import dump_goal


def goal_diff(old: Goal, new: Goal) -> str:
    before = dump_goal(old).splitlines()
    after = dump_goal(new).splitlines()
    return "\n".join(difflib.unified_diff(before, after, "old goal", "new goal", lineterm=""))


def weakenings(old: Goal, new: Goal) -> list[str]:
    """Each way in which the new goal asks for less or permits more. In doubt it says so. A larger budget is not one."""
    # A new hidden check is stricter, though it reads its own files from outside.
    stricter = [item for item in new.checks if item.hidden and not item.network and not item.writes]
    reach = more_reach(old, new.without(stricter))
    return [*_of_evidence(old, new), *_of_terms(old, new), *reach, *_of_switches(old, new)]


def more_reach(old: Goal, new: Goal) -> list[str]:
    """Each way in which the new goal lets the worker, or the code that it writes, reach further."""
    return [*_of_new_checks(old, new), *_of_permissions(old, new), *_of_tools(old, new)]


def _of_evidence(old: Goal, new: Goal) -> Iterator[str]:
    by_id = {item.id: item for item in new.success_evidence}
    for was in old.success_evidence:
        now = by_id.get(was.id)
        if now is None:
            yield f"evidence `{was.id}` removed"
        elif replace(now, timeout=max(now.timeout, was.timeout)) != was:
            yield f"evidence `{was.id}` changed"
        elif was in old.required and now not in new.required:
            yield f"evidence `{was.id}` is no longer required"


def _of_terms(old: Goal, new: Goal) -> Iterator[str]:
    for text in _only_in(old.constraints, new.constraints):
        yield f"constraint dropped: {text}"
    for text in _only_in(old.escalate_at, new.escalate_at):
        yield f"escalate_at dropped: {text}"


def _of_new_checks(old: Goal, new: Goal) -> Iterator[str]:
    known = {item.id for item in old.success_evidence}
    for item in new.checks:
        if _reach(item) and item.id not in known:
            yield f"the new check `{item.id}` reaches outside the workspace: {_reach(item)}"


def _reach(granted: Permissions) -> str:
    network = ["the network"] if granted.network else []
    return ", ".join([*granted.writes, *granted.reads, *network])


def _of_permissions(old: Goal, new: Goal) -> Iterator[str]:
    lists = {
        "protection lifted": [
            *_matching_more(old.protect.add, than=new.protect.add),
            *_matching_more(new.protect.lifted, than=old.protect.lifted),
        ],
        "writing allowed": _matching_more(new.allow.write, than=old.allow.write),
        "reading allowed": _only_in(new.allow.read, old.allow.read),
        "tool allowed": _only_in(new.allow.tools, old.allow.tools),
        "variable allowed": _only_in(new.allow.env, old.allow.env),
        "host allowed": _only_in(new.allow.hosts, old.allow.hosts),
        "domain allowed": _only_in(new.allow.domains, old.allow.domains),
    }
    return (f"{what}: {entry}" for what, entries in lists.items() for entry in entries)


def _of_tools(old: Goal, new: Goal) -> Iterator[str]:
    for now in new.tools:
        was = old.tool(now.name)
        if was is None:
            reach = f", which reaches {_reach(now)}" if _reach(now) else ""
            yield f"tool declared: {now.name}{reach}"
        elif replace(now, description=was.description, timeout=was.timeout) != was:
            yield f"tool changed: {now.name}"


def _of_switches(old: Goal, new: Goal) -> Iterator[str]:
    switches = {
        "sandbox turned off": new.sandbox == "off" and old.sandbox != "off",
        "refusals no longer stop the run": new.on_refusal == "undo" and old.on_refusal != "undo",
        "changes to tests go on to a sign-off": new.on_refusal == "signoff" and old.on_refusal != "signoff",
        "another setup command": new.setup != old.setup,
        "review turned off": old.review and not new.review,
        "the evaluator is trusted alone": new.trust_judge and not old.trust_judge,
        "a sign-off is no longer needed": old.needs_signoff and not new.needs_signoff,
        "confidence floor lowered": new.confidence_floor < old.confidence_floor,
        "another model is the evaluator": new.models.evaluator != old.models.evaluator,
        "another model is the reviewer": new.models.reviewing != old.models.reviewing,
    }
    return (what for what, happened in switches.items() if happened)


def _only_in(entries: Sequence[str], others: Sequence[str]) -> list[str]:
    return [entry for entry in entries if entry not in others]


def _matching_more(patterns: Sequence[str], *, than: Sequence[str]) -> list[str]:
    """Where gitignore-style `patterns` may match a path that the others do not. The last pattern to match decides."""

    def is_covered(position: int) -> bool:
        return any(
            _covers(other, patterns[position]) and _exclusions(than[place:]) <= _exclusions(patterns[position:])
            for place, other in enumerate(than)
        )

    return [
        f"more of {pattern}" if pattern in than else pattern
        for position, pattern in enumerate(patterns)
        if not pattern.startswith("!") and not is_covered(position)
    ]


def _covers(wide: str, narrow: str) -> bool:
    folder = wide.removesuffix("**")
    return wide in (narrow, "**") or (
        not wide.startswith("!") and folder.endswith("/") and narrow.startswith(folder) and narrow != folder
    )


def _exclusions(patterns: Sequence[str]) -> set[str]:
    return {pattern for pattern in patterns if pattern.startswith("!")}
