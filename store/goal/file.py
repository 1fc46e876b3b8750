"""Goals to and from the text that people write."""

from __future__ import annotations

import os
import re
from collections.abc import Generator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import tomli_w
from msgspec.structs import replace

from ..errors import UserError
from ..parsing.convert import build
from ..parsing.documents import Table, parse_document, read_document
from ..parsing.patterns import rooted
from ..text import shorten
from .contract import BUILT_IN_AGENT, Evidence, Goal, Permissions, Protect
from .hosts import normalise_hosts
from .models import with_default_models
from .setup import with_default_setup
from .validate import check_goal, check_kind, check_sizes

_EVERYTHING = ("all", "all success_evidence observed")
R = TypeVar("R", bound=Permissions)


def load_goal(path: Path, workspace: Path) -> Goal:
    """The goal in a file. It works in `workspace` unless it names a folder of its own."""
    return load_goal_as_written(path, workspace)[0]


def load_goal_as_written(path: Path, workspace: Path) -> tuple[Goal, Table]:
    """The goal, and its document, which alone tells what was stated from what is a default."""
    with naming_the_file(path):
        document = read_document(path)
        return make_goal(document, path.absolute().parent, workspace), document


def load_replanned_goal(path: Path, old: Goal) -> Goal:
    """The goal in a file, for a run under way. Options may have set the run's agent, hosts and setup, so they stay."""
    with naming_the_file(path):
        written = read_document(path)
        kept = written and {"agent": old.agent, "setup": old.setup} | written | {"branch": old.branch}
        goal = make_goal(kept, path.absolute().parent, Path(old.workspace))
    sets_hosts = "hosts" in (written.get("allow") or ())
    return goal if sets_hosts else replace(goal, allow=replace(goal.allow, hosts=old.allow.hosts))


@contextmanager
def naming_the_file(path: Path) -> Generator[None]:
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
    goal = _with_branch_defaults(goal, document)
    root = _resolved(folder, goal.workspace) if goal.workspace else workspace.resolve()
    stated_models = [name for name, value in cast(Table, document.get("models") or {}).items() if value is not None]
    allow, protect, models = goal.allow, goal.protect, with_default_models(goal, stated_models)
    goal = replace(
        goal,
        objective=goal.objective.strip(),
        constraints=_trimmed(goal.constraints),
        escalate_at=_trimmed(goal.escalate_at),
        workspace=str(root),
        success_evidence=tuple(
            replace(_anchored(item, folder, root), paths=rooted(item.paths, str(root)))
            for item in _named(goal.success_evidence)
        ),
        tools=tuple(_anchored(tool, folder, root) for tool in goal.tools),
        allow=replace(
            allow,
            write=rooted(allow.write, str(root)),
            read=_absolute(allow.read, folder, root),
            hosts=normalise_hosts(allow.hosts),
            domains=tuple(domain.strip().lower() for domain in allow.domains),
        ),
        protect=Protect(rooted(protect.add, str(root)), rooted(protect.lifted, str(root))),
        models=replace(
            models,
            worker=models.worker.strip(),
            evaluator=models.evaluator.strip(),
            step_up=(models.step_up or "").strip() or None,
        ),
    )
    check_goal(goal)
    return with_default_setup(goal)


def dump_goal(goal: Goal) -> str:
    return tomli_w.dumps(as_document(goal), multiline_strings=True)


def as_document(goal: Goal) -> Table:
    """The goal as a person would write it: its budget in full, and other defaults left out."""
    defaults = _plain(Goal(objective="", success_evidence=()))
    document = _without(_plain(goal), defaults)
    if goal.branch:
        document["on_refusal"] = goal.on_refusal  # its default is another there
    document["budget"] = _plain(goal.budget)
    return document


def _spelt_out(document: Table) -> Table:
    if not document:
        raise UserError("it is empty; a goal needs `objective` and `success_evidence`, and `goalkeep init` writes both")
    document = dict(document)
    evidence = document.get("success_evidence")
    if isinstance(evidence, str | dict | list):
        items = cast(list[Any], evidence if isinstance(evidence, list) else [evidence])
        document["success_evidence"] = [{"judge": item} if isinstance(item, str) else item for item in items]
    condition = document.get("done_condition")
    if condition == []:
        raise UserError('done_condition is empty; list the required evidence ids, or write "all"')
    if condition == ["all"] or (isinstance(condition, str) and condition.strip().lower() in _EVERYTHING):
        del document["done_condition"]
    return document


def _with_branch_defaults(goal: Goal, written: Table) -> Goal:
    """An outside agent always works on a branch, and a run on a branch goes on to one sign-off."""
    agent = goal.agent.strip() or BUILT_IN_AGENT
    branch = goal.branch or agent != BUILT_IN_AGENT
    on_refusal = "signoff" if branch and written.get("on_refusal") is None else goal.on_refusal
    return replace(goal, agent=agent, branch=branch, on_refusal=on_refusal, setup=(goal.setup or "").strip() or None)


def _trimmed(sentences: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, sentences)))


def _named(evidence: tuple[Evidence, ...]) -> list[Evidence]:
    evidence = tuple(replace(item, id=item.id.strip()) for item in evidence)
    taken = {"all", *(item.id for item in evidence)}
    named: list[Evidence] = []
    for position, item in enumerate(evidence):
        check_kind(item, f"success_evidence[{position}]")
        if not item.id:
            # A hidden check's id reaches the models, so it must give nothing away.
            words: list[str] = [] if item.tests or item.hidden else re.findall(r"\w{2,}", item.subject.lower())
            stem = "-".join(words[:3])[:24].rstrip("-") or item.kind
            names = (stem if n == 1 else f"{stem}-{n}" for n in range(1, len(evidence) + 2))
            item = replace(item, id=next(name for name in names if name not in taken))
            taken.add(item.id)
        named.append(item)
    return named


def _anchored(reach: R, folder: Path, workspace: Path) -> R:
    reads, writes = (_absolute(paths, folder, workspace) for paths in (reach.reads, reach.writes))
    return replace(reach, reads=reads, writes=writes)


def _absolute(paths: tuple[str, ...], folder: Path, workspace: Path) -> tuple[str, ...]:
    """Relative to the goal file, or else to the workspace if the path exists only there."""
    options = [[_resolved(base, path) for base in (folder, workspace)] for path in paths]
    return tuple(str(next(filter(os.path.exists, pair), pair[0])) for pair in options)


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
        key: _without(cast(Table, value), defaults[key]) if isinstance(value, dict) else value
        for key, value in table.items()
        if value != defaults.get(key)
    }
