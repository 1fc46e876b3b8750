"""How a command is given a goal: a file, or an objective with a check, and the flags that amend either."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import TypedDict, TypeVar

import click

from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.goal.file import load_goal
from ...store.text import shorten
from .common import SECONDS, USD

GOAL_FILE = "goal.toml"
F = TypeVar("F", bound=Callable[..., object])


class Amendments(TypedDict):
    usd: Decimal | None
    timeout: float | None
    may_fail: tuple[str, ...]
    unprotect: tuple[str, ...]


def goal_options(command: F) -> F:
    """Gives the command `checks` and the Amendments."""
    for option in (
        click.option("--unprotect", multiple=True, metavar="GLOB", help="Let the worker change these protected paths."),
        click.option("--timeout", type=SECONDS, help="How long a check may take; by default 300s."),
        click.option("--may-fail", multiple=True, metavar="PATTERN", help="Tests that need not pass."),
        click.option("--usd", type=USD, help="The most that the run may cost; by default $5."),
        click.option("--check", "checks", multiple=True, metavar="CMD", help="A command that must pass."),
    ):
        command = option(command)
    return command


def chosen_goal(subject: str, checks: tuple[str, ...], changes: Amendments) -> tuple[Goal, Path | None]:
    """The goal that a command's GOAL|OBJECTIVE and options describe, and its file if it has one."""
    from ...agent.authoring.drafting import amended, draft_goal

    is_goal_file = subject.lower().endswith((".toml", ".json")) and os.path.isfile(subject)  # noqa: PTH113
    if checks and (is_goal_file or re.fullmatch(r"[\w./-]+\.[a-z]+", subject, re.ASCII)):
        raise UserError(
            f"`{shorten(subject)}` names a file, and --check goes with an objective. Say what should be true at the "
            "end, or add the check to the goal file."
        )
    goal, file = (draft_goal(subject, checks, Path.cwd()), None) if checks else read_goal(subject)
    return amended(goal, **changes), file


def read_goal(name: str, workspace: Path | None = None) -> tuple[Goal, Path]:
    file = find_goal_file(name)
    return load_goal(file, workspace or Path.cwd()), file


def find_goal_file(name: str) -> Path:
    """The file of that name, or that folder's `goal.toml`."""
    file = Path(name, GOAL_FILE) if os.path.isdir(name) else Path(name)  # noqa: PTH112
    if not os.path.exists(file):  # noqa: PTH110 (an objective can be too long for a file name, which pathlib raises)
        is_prose = " " in name and not name.lower().endswith((".toml", ".json"))
        hint = "To start from an objective, add --check CMD." if is_prose else "`goalkeep init` writes one."
        raise UserError(f"There is no goal file `{shorten(str(file))}`. {hint}")
    return file
