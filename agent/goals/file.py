"""Goals to and from the text that people write."""

import os
import re
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import tomli_w
from msgspec.structs import replace

from ...store.errors import UserError
from ...store.goal.contract import Evidence, Goal, Permissions, Protect
from ...store.parsing.amounts import parse_minutes
from ...store.parsing.convert import build
from ...store.parsing.documents import Table, parse_document, read_document
from ...store.text import shorten
from ..ecosystems.setup import with_default_setup
from ..files.patterns import rooted
from ..models.choice import with_default_models
from ..sandbox.network.hosts import with_packages
from ..workers.terms import terms_of
from .validate import check_goal, check_kind, check_sizes

_EVERYTHING = ("all", "all success_evidence observed")
R = TypeVar("R", bound=Permissions)


def load_goal(path: Path, workspace: Path) -> Goal:
    """The goal in a file. It works in `workspace` unless it names a folder of its own."""
    with naming_the_file(path):
        return make_goal(read_document(path), path.absolute().parent, workspace)


@contextmanager
def naming_the_file(path: Path | str) -> Generator[None]:
    """Puts the file's name before any complaint about the goal in it."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def parse_goal(text: str, workspace: Path) -> Goal:
    """The goal in TOML text, such as an edited `dump_goal`."""
    return make_goal(parse_document(text.removeprefix("\ufeff")), workspace, workspace)


def make_goal(document: Table, folder: Path, workspace: Path) -> Goal:
    """A valid goal with every id filled in and every path absolute, so that it means the same from anywhere."""
    goal = build(_spelt_out(document), Goal)
    check_sizes(goal)
    goal = _trimmed(goal)
    if terms_of(goal).needs_branch:
        goal = replace(goal, branch=True)
    if goal.branch and document.get("on_refusal") is None:
        goal = replace(goal, on_refusal="signoff")
    models: Table = document.get("models") or {}
    goal = with_default_models(goal, [role for role, name in models.items() if name is not None])
    goal = replace(goal, success_evidence=with_ids(goal.success_evidence))
    goal = _located(goal, folder, workspace)
    check_goal(goal)
    return with_default_setup(goal)


def with_ids(evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """Gives an id to each piece of evidence that has none."""
    taken = {"all", *(item.id.strip() for item in evidence)}
    named: list[Evidence] = []
    for position, item in enumerate(evidence):
        check_kind(item, f"success_evidence[{position}]")
        name = item.id.strip() or _new_id(item, taken)
        taken.add(name)
        named.append(replace(item, id=name))
    return tuple(named)


def dump_goal(goal: Goal) -> str:
    """The goal for a person to read or edit: its budget in full, and other defaults left out."""
    goal = replace(goal, models=replace(goal.models, reviewer=goal.models.reviewing))
    defaults = _plain(Goal(objective="", success_evidence=()))
    document = _without(_plain(goal), defaults)
    # These have other defaults on a branch, or with another worker.
    if goal.branch:
        document["on_refusal"] = goal.on_refusal
    if terms_of(goal).has_own_models:
        document["models"] = _plain(goal.models)
    document["budget"] = _plain(goal.budget)
    minutes = goal.budget.minutes
    in_seconds = f"{minutes * 60:g}s"
    if round(minutes, 3) != minutes and "e" not in in_seconds and parse_minutes(in_seconds) == minutes:
        document["budget"]["minutes"] = in_seconds
    return tomli_w.dumps(document, multiline_strings=True)


def listed(value: object) -> list[Any]:
    """One value may stand for a list."""
    if value is None:
        return []
    return cast(list[Any], value) if isinstance(value, list) else [value]


def _spelt_out(document: Table) -> Table:
    """Replaces the short forms of `success_evidence` and `done_condition`."""
    if document.keys() <= {"agent", "branch", "setup"}:  # a command may have filled these in
        raise UserError("it is empty; a goal needs `objective` and `success_evidence`, and `goalkeep init` writes both")
    document = dict(document)
    evidence = document.get("success_evidence")
    if evidence is not None:
        items = listed(evidence)
        document["success_evidence"] = [{"judge": item} if isinstance(item, str) else item for item in items]
    condition = document.get("done_condition")
    if condition == []:
        raise UserError('done_condition is empty; list the required evidence ids, or write "all"')
    if condition == ["all"] or (isinstance(condition, str) and condition.strip().lower() in _EVERYTHING):
        del document["done_condition"]
    return document


def _trimmed(goal: Goal) -> Goal:
    """Takes the spaces off the goal's text, and spells each host in one way."""
    models = replace(
        goal.models,
        worker=goal.models.worker.strip(),
        evaluator=goal.models.evaluator.strip(),
        reviewer=goal.models.reviewer and goal.models.reviewer.strip(),
        step_up=(goal.models.step_up or "").strip() or None,
    )
    domains = tuple(domain.strip().lower() for domain in goal.allow.domains)
    return replace(
        goal,
        objective=goal.objective.strip(),
        constraints=tuple(text.strip() for text in goal.constraints if text.strip()),
        escalate_at=tuple(text.strip() for text in goal.escalate_at if text.strip()),
        agent=goal.agent.strip(),
        setup=(goal.setup or "").strip() or None,
        allow=replace(goal.allow, hosts=with_packages(goal.allow.hosts), domains=domains),
        models=models,
    )


def _new_id(item: Evidence, taken: set[str]) -> str:
    stem = item.kind
    if not item.tests and not item.hidden:  # a hidden check's id reaches the models, so it must give nothing away
        words: list[str] = re.findall(r"\w{2,}", item.subject.lower())
        stem = "-".join(words[:3])[:24].rstrip("-") or item.kind
    names = [stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name not in taken)


def _located(goal: Goal, folder: Path, workspace: Path) -> Goal:
    """Makes the paths absolute, and the patterns relative to the workspace's root. `folder` holds the goal file."""
    root = _resolved(folder, goal.workspace) if goal.workspace else workspace.resolve()

    def absolute(path: str) -> str:
        beside_file = _resolved(folder, path)
        in_workspace = _resolved(root, path)
        is_only_in_workspace = os.path.exists(in_workspace) and not os.path.exists(beside_file)  # noqa: PTH110
        return str(in_workspace if is_only_in_workspace else beside_file)

    def located(item: R) -> R:
        return replace(item, reads=tuple(map(absolute, item.reads)), writes=tuple(map(absolute, item.writes)))

    evidence = [replace(located(item), paths=rooted(item.paths, str(root))) for item in goal.success_evidence]
    readable = tuple(map(absolute, goal.allow.read))
    return replace(
        goal,
        workspace=str(root),
        success_evidence=tuple(evidence),
        tools=tuple(map(located, goal.tools)),
        allow=replace(goal.allow, write=rooted(goal.allow.write, str(root)), read=readable),
        protect=Protect(rooted(goal.protect.add, str(root)), rooted(goal.protect.lifted, str(root))),
    )


def _resolved(base: Path, path: str) -> Path:
    if not path.strip():
        raise UserError("one of its paths is empty; name a file or folder, or remove it")
    try:
        return (base / Path(path).expanduser()).resolve()
    except (RuntimeError, OSError) as error:
        raise UserError(
            f"the path `{shorten(path)}` leads nowhere ({shorten(str(error))}); check its spelling"
        ) from error


def _plain(value: Any) -> Any:
    """What TOML can hold: no nulls, and whole numbers without a point."""
    match value:
        case msgspec.Struct():
            return _plain(msgspec.to_builtins(value, builtin_types=(Decimal,)))
        case dict():
            return {key: _plain(item) for key, item in cast(Table, value).items() if item is not None}
        case tuple() | list():
            return [_plain(item) for item in cast(list[Any], value)]
        case float() if value.is_integer():
            return int(value)
        case Decimal():
            return _plain(float(value))
    return value


def _without(table: Table, defaults: Table) -> Table:
    return {
        key: _without(cast(Table, value), defaults.get(key, {})) if isinstance(value, dict) else value
        for key, value in table.items()
        if value != defaults.get(key)
    }
