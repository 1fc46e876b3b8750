"""The one reader of the goal that a command describes.

A goal is made once, from these layers, of which a later one wins: the settings, a goal file or the repository's
defaults, a sentence, and the options. From then on it is only amended.
"""

import dataclasses
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.git import folders_up_to_repository
from ...store.goal.contract import DEFAULTS_FILE, Evidence, Goal, TaskSource
from ...store.parsing.documents import Table, read_document
from ...store.settings import Settings
from ...store.text import shorten
from ..ecosystems.table import find_guards, find_test_commands
from .amending import Options, amend, with_evidence
from .diff import more_reach
from .file import listed, make_goal, naming_the_file
from .task_options import with_typed_last

if TYPE_CHECKING:
    from .task_list import Item

GOAL_FILE = "goal.toml"
GOAL_ENDINGS = (".toml", ".json")
LIST_ENDINGS = (".md", ".markdown")
OBJECTIVE_ID = "objective"
STDIN = "-"
_FILE_NAME = re.compile(r"[\w./-]+\.[a-z]+", re.ASCII)


class ReadGoal(NamedTuple):
    goal: Goal
    file: Path | None  # the worker may not change it
    written: Table  # what that file states, as opposed to what is a default
    found: tuple[str, ...] = ()  # the ids of the checks that nobody named, apart from guards


@dataclasses.dataclass(frozen=True)
class GoalReader:
    settings: Settings
    options: Options = dataclasses.field(default_factory=Options)
    workspace: Path = dataclasses.field(default_factory=Path.cwd)  # unless a file names another
    like: Path | None = None  # the goal file from which a sentence takes all else
    say: Callable[[str], object] = lambda _: None  # hears of the reach that a repository's own files grant

    def one(self, item: str) -> ReadGoal:
        """The goal of a command that takes a goal file, which may have any name, or an objective."""
        if names_a_task_list(item):
            raise UserError(f"`{shorten(item)}` is a list of tasks, which `goalkeep queue` takes.")
        if self.options.checks and not _FILE_NAME.fullmatch(item) and not _is_goal_file(item):
            return self.sentence(item)  # beside a check, even one word is no typing slip
        if os.path.exists(item):
            return self.file(find_goal_file(item))
        check_is_sentence(item)
        return self.sentence(item)

    def queued(self, item: str) -> ReadGoal:
        """The goal for an item of `queue` that is a goal file or an objective."""
        if os.path.isdir(item) or _is_goal_file(item):
            return self.file(find_goal_file(item))
        check_is_sentence(item)
        return self.sentence(item)

    def task(self, item: "Item", file: Path | None) -> tuple[ReadGoal, str | None]:
        """The goal for a task of a list, and the `--after` in its comment."""
        options, after = with_typed_last(self.options, item.options)
        read = dataclasses.replace(self, options=options).sentence(item.text)
        if item.options:
            for reach in more_reach(self.sentence(item.text, needs_check=False).goal, read.goal):
                self.say(f"From line {item.line} of {file or 'stdin'}, {reach}")
        source = TaskSource(str(file.resolve()) if file else None, item.title, item.headings)
        return read._replace(goal=replace(read.goal, task=source)), after

    def file(self, file: Path) -> ReadGoal:
        written = _written(file)
        return ReadGoal(amend(self._make(written, file), self.options), file, written)

    def sentence(self, objective: str, *, needs_check: bool = True) -> ReadGoal:
        """The goal for an objective. If nothing names a check, it gets the project's tests and guards."""
        file = self.like or find_defaults(self.workspace)
        written = _written(file) if file else {}
        goal = self._stating(objective, written, file)
        if file and not self.like:
            self._vet_defaults(file, goal)
        found: tuple[str, ...] = ()
        is_settled_by_like = self.like is not None and "success_evidence" in written
        if not (self.options.checks or is_settled_by_like or any(not item.guard for item in goal.checks)):
            tests = find_test_commands(Path(goal.workspace))[:1]
            if tests:
                goal = with_evidence(amend(goal, Options(tests)), _found_guards(goal))
                found = tuple(item.id for item in goal.checks if not item.guard)
            elif needs_check and not self.like:
                raise UserError(f"No test command was found in {goal.workspace}. Say what must pass with --check CMD.")
        return ReadGoal(_judged_last(amend(goal, self.options)), file, written, found)

    def draft(self, objective: str) -> Goal:
        """The goal that `init` writes out, which takes nothing from the project except its test command."""
        checks = self.options.checks or find_test_commands(self.workspace)[:1]
        goal = self._stating(objective, {}, None)
        return _judged_last(amend(goal, dataclasses.replace(self.options, checks=checks)))

    def replacement(self, file: Path, old: Goal) -> Goal:
        """The goal in a file, for a run under way. Options may have set its agent, setup and hosts, so they stay."""
        written = _written(file)
        document = written | {"branch": old.branch}
        if written.get("setup") is None:
            document["setup"] = old.setup
        for_this_run = GoalReader(Settings(agent=old.agent), workspace=Path(old.workspace))
        goal = for_this_run._make(document, file)
        if "hosts" not in (written.get("allow") or ()):
            goal = replace(goal, allow=replace(goal.allow, hosts=old.allow.hosts))
        return amend(replace(goal, task=old.task), self.options)

    def _stating(self, objective: str, written: Table, file: Path | None) -> Goal:
        """The objective is also `judge` evidence, since a suite that is already green proves nothing about it."""
        if not objective.strip():
            raise UserError("The objective is empty. Say what should be true at the end.")
        evidence = [item for item in listed(written.get("success_evidence")) if not _has_id(item, OBJECTIVE_ID)]
        evidence.append({"id": OBJECTIVE_ID, "judge": objective})
        return self._make(written | {"objective": objective, "success_evidence": evidence}, file)

    def _vet_defaults(self, file: Path, goal: Goal) -> None:
        """The file came with the repository, and nobody named it, so it is not trusted as a goal file is."""
        if goal.sandbox == "off":
            raise UserError(f"{file}: it cannot turn the sandbox off. Remove `sandbox`; a goal file of yours can.")
        if not Path(goal.workspace).is_relative_to(file.parent):
            raise UserError(f"{file}: `workspace` must be a folder of this repository.")
        for reach in more_reach(Goal(objective="", success_evidence=()), goal):
            self.say(f"From {DEFAULTS_FILE}, {reach}")

    def _make(self, document: Table, file: Path | None) -> Goal:
        """The branch and the agent go in before the goal is made, since they decide its other defaults."""
        document = dict(document)
        if self.options.branch:
            document["branch"] = True
        if self.options.agent is not None:
            document["agent"] = _agent_name(self.options.agent, "--agent")
        elif document.get("agent") is None:
            document["agent"] = _agent_name(self.settings.agent, "`agent` in config.toml")
        if file is None:
            return make_goal(document, self.workspace, self.workspace)
        with naming_the_file(file):
            return make_goal(document, file.absolute().parent, self.workspace)


def find_defaults(workspace: Path) -> Path | None:
    """The file of defaults at the root of the repository around a folder. With no repository, that in the folder."""
    root = folders_up_to_repository(workspace.resolve())[-1]
    return root / DEFAULTS_FILE if os.path.lexists(root / DEFAULTS_FILE) else None


def find_goal_file(name: str) -> Path:
    """The file of that name, or that folder's `goal.toml`."""
    file = Path(name, GOAL_FILE) if os.path.isdir(name) else Path(name)
    if not os.path.exists(file):
        raise UserError(f"There is no goal file `{shorten(str(file))}`. `goalkeep init` writes one.")
    return file


def is_task_list(item: str) -> bool:
    return item.lower().endswith(LIST_ENDINGS)


def names_a_task_list(item: str) -> bool:
    return item == STDIN or (is_task_list(item) and os.path.isfile(item))


def check_is_sentence(text: str) -> None:
    """Refuses what may be a misspelt file name, since a typing slip must not cost money."""
    if not text.strip():
        raise UserError("One of the arguments is empty. Say what should be true at the end, or name a goal file.")
    if os.path.exists(text):
        raise UserError(f"`{shorten(text)}` is no goal (.toml or .json) and no list of tasks (.md).")
    if _is_one_word(text):
        raise UserError(
            f"There is no goal file `{shorten(text)}`, and one word is no objective. Put a sentence in quotes, or "
            "let `goalkeep init` write a goal."
        )
    if text.strip().lower().endswith((*GOAL_ENDINGS, *LIST_ENDINGS)):
        raise UserError(
            f"There is no file `{shorten(text)}`. If that is an objective, a full stop at its end makes it a sentence."
        )


def _found_guards(goal: Goal) -> list[Evidence]:
    """The project's guards, apart from any that the goal has by the same id or command."""
    taken = {text for item in goal.success_evidence for text in (item.id, item.subject)}
    found = find_guards(Path(goal.workspace)).items()
    return [Evidence(id=name, run=command, guard=True) for name, command in found if taken.isdisjoint([name, command])]


def _judged_last(goal: Goal) -> Goal:
    """Puts the objective at the end of the evidence, and makes it required."""
    return with_evidence(goal, [item for item in goal.success_evidence if item.id == OBJECTIVE_ID])


def _has_id(item: object, name: str) -> bool:
    return isinstance(item, dict) and cast(Table, item).get("id") == name


def _is_goal_file(item: str) -> bool:
    if os.path.isdir(item):
        return os.path.isfile(Path(item, GOAL_FILE))
    return item.lower().endswith(GOAL_ENDINGS) and os.path.isfile(item)


def _is_one_word(text: str) -> bool:
    """Chinese and Japanese put no spaces between their words."""
    is_wide = any(unicodedata.east_asian_width(letter) == "W" for letter in text)
    if is_wide and not Path(text).suffix:
        return False
    return len(text.split()) == 1


def _written(file: Path) -> Table:
    with naming_the_file(file):
        return read_document(file)


def _agent_name(name: str, where: str) -> str:
    if not name.strip():
        raise UserError(f"{where} is empty. Name an agent, such as builtin, claude or codex, or leave it out.")
    return name
