"""Tells what a word on the command line stands for: a goal file, a list of tasks, an objective or a typing slip."""

from __future__ import annotations

import os
import unicodedata
from pathlib import Path
from typing import NamedTuple

from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.goal.file import naming_the_file
from ...store.parsing.documents import read_text
from ...store.parsing.task_list import open_tasks
from ...store.text import shorten
from .drafting import Options, goal_from_file, goal_from_objective, goal_like

GOAL_FILE = "goal.toml"
GOAL_ENDINGS = (".toml", ".json")
MAX_ITEMS = 1_000


class Chosen(NamedTuple):
    goal: Goal
    file: Path | None  # the worker may not change it


def read_items(items: list[str], options: Options, workspace: Path, like: Path | None = None) -> list[Chosen]:
    """A goal for each goal file, each objective and each open task of a list."""
    subjects = [subject for item in items for subject in _subjects(item)]
    if len(subjects) > MAX_ITEMS:
        raise UserError(f"That is {len(subjects):,} goals, and one command takes at most {MAX_ITEMS:,}.")
    return [_chosen(subject, options, workspace, like) for subject in subjects]


def find_goal_file(name: str) -> Path:
    """The file of that name, or that folder's `goal.toml`."""
    # os.path, since pathlib raises on text that is too long for a file's name.
    file = Path(name, GOAL_FILE) if os.path.isdir(name) else Path(name)  # noqa: PTH112
    if not os.path.exists(file):  # noqa: PTH110
        raise UserError(f"There is no goal file `{shorten(str(file))}`. `goalkeep init` writes one.")
    return file


def check_is_sentence(text: str) -> None:
    """Refuses what may be a misspelt file name, since a typing slip must not cost money."""
    if not text.strip():
        raise UserError("One of the arguments is empty. Say what should be true at the end, or name a goal file.")
    if os.path.exists(text):  # noqa: PTH110
        raise UserError(f"`{shorten(text)}` is no goal (.toml or .json) and no list of tasks (.md).")
    if _is_one_word(text):
        raise UserError(
            f"There is no goal file `{shorten(text)}`, and one word is no objective. Put a sentence in quotes, or "
            "let `goalkeep init` write a goal."
        )
    if text.strip().lower().endswith((*GOAL_ENDINGS, ".md")):
        raise UserError(
            f"There is no file `{shorten(text)}`. If that is an objective, a full stop at its end makes it a sentence."
        )


def _subjects(item: str) -> list[Path | str]:
    """The goal file or the objectives that one item stands for."""
    is_file = os.path.isfile(item)  # noqa: PTH113
    if os.path.isdir(item) or (is_file and item.lower().endswith(GOAL_ENDINGS)):  # noqa: PTH112
        return [find_goal_file(item)]
    if is_file and item.lower().endswith(".md"):
        with naming_the_file(Path(item)):
            return [*open_tasks(read_text(Path(item)))]
    check_is_sentence(item)
    return [item]


def _chosen(subject: Path | str, options: Options, workspace: Path, like: Path | None) -> Chosen:
    if isinstance(subject, Path):
        return Chosen(goal_from_file(subject, options, workspace), subject)
    if like:
        return Chosen(goal_like(like, subject, options, workspace), like)
    return Chosen(goal_from_objective(subject, options, workspace), None)


def _is_one_word(text: str) -> bool:
    """Chinese and Japanese put no spaces between their words."""
    has_no_spaces = any(unicodedata.east_asian_width(letter) == "W" for letter in text) and not Path(text).suffix
    return len(text.split()) == 1 and not has_no_spaces
