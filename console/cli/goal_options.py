"""How a command is given a goal: a file or an objective, and the options that amend either."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ...store.errors import UserError
from ...store.text import shorten
from .common import SECONDS, USD

if TYPE_CHECKING:
    from ...agent.authoring.drafting import Options
    from ...agent.authoring.items import Chosen

F = TypeVar("F", bound=Callable[..., object])

unprotect_option = click.option(
    "--unprotect", multiple=True, metavar="GLOB", help="Let the worker change these protected paths."
)
allow_option = click.option(
    "--allow", "hosts", multiple=True, metavar="HOST", help="Let commands reach localhost:PORT, a host, or packages."
)


def goal_options(command: F) -> F:
    """The options of every command that makes a goal. Each is a field of `Options`."""
    for option in (
        allow_option,
        unprotect_option,
        click.option("--timeout", type=SECONDS, help="How long a check may take; by default 300s."),
        click.option("--may-fail", multiple=True, metavar="PATTERN", help="Tests that need not pass."),
        click.option("--usd", type=USD, help="The most that a run may cost; by default $5."),
        click.option("--check", "checks", multiple=True, metavar="CMD", help="A command that must pass."),
    ):
        command = option(command)
    return command


def run_options(command: F) -> F:
    """`goal_options`, and where and by whom the work is done."""
    for option in (
        click.option("--agent", metavar="NAME", help="The worker: builtin, claude, codex, or one in config.toml."),
        click.option("--branch", is_flag=True, help="Work in a private copy, and leave the result on a branch."),
    ):
        command = option(command)
    return goal_options(command)


def options_of(given: dict[str, Any], **more: Any) -> Options:
    from ...agent.authoring.drafting import Options

    return Options(**given | more)


def chosen_goal(subject: str, options: Options) -> Chosen:
    """The goal that a command's GOAL|OBJECTIVE and options describe. A goal's file may have any name."""
    from ...agent.authoring.drafting import goal_from_file, goal_from_objective
    from ...agent.authoring.items import GOAL_ENDINGS, Chosen, check_is_sentence, find_goal_file

    exists = os.path.exists(subject)  # noqa: PTH110 (pathlib raises on text that is too long for a file's name)
    if options.checks:
        if (exists and subject.lower().endswith(GOAL_ENDINGS)) or re.fullmatch(r"[\w./-]+\.[a-z]+", subject, re.ASCII):
            raise UserError(
                f"`{shorten(subject)}` names a file, and --check goes with an objective. Say what should be true at "
                "the end, or add the check to the goal file."
            )
    elif exists and subject.lower().endswith(".md"):
        raise UserError(f"`{shorten(subject)}` is a list of tasks, which `goalkeep queue` takes.")
    elif exists:
        file = find_goal_file(subject)
        return Chosen(goal_from_file(file, options, Path.cwd()), file)
    else:
        check_is_sentence(subject)
    return Chosen(goal_from_objective(subject, options, Path.cwd()), None)
