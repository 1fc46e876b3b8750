"""How a command is given a goal: a file or an objective, and the options that amend either."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ...store.errors import UserError
from ...store.text import shorten
from ..demo.samples import named_sample, scratch_copy
from .common import SECONDS, USD, open_log

if TYPE_CHECKING:
    from ...agent.goals.drafting import Options
    from ...agent.goals.items import Chosen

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
        click.option(
            "--check", "checks", multiple=True, metavar="CMD", help="A command that must pass. It can be repeated."
        ),
    ):
        command = option(command)
    return command


def run_options(*, queued: bool) -> Callable[[F], F]:
    """`goal_options`, and where and by whom the work is done. A queued run is on a branch anyway."""
    agent = click.option("--agent", metavar="NAME", help="The worker: builtin, claude, codex, or one in config.toml.")
    branch = click.option(
        "--branch", is_flag=True, hidden=queued, help="Work in a private copy, and leave the result on a branch."
    )
    return lambda command: goal_options(branch(agent(command)))


def in_a_copy_if_sample(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a scratch copy if its goal, `subject`, is an installed sample, which must not change."""

    @functools.wraps(command)
    def wrapped(subject: str, **options: Any) -> None:
        sample = None if options.get("checks") else named_sample(subject)
        if sample is None:
            command(subject=subject, **options)
            return
        if options.get("detach") and (sample / "site").is_dir():
            raise UserError(f"This command serves the pages of `{sample.name}`, so it has to stay. Leave out --detach.")
        with scratch_copy(open_log(), sample) as copy:
            command(subject=str(copy / "goal.toml"), **options)

    return wrapped


def options_of(given: dict[str, Any], **more: Any) -> Options:
    from ...agent.goals.drafting import Options

    return Options(**given | more)


def chosen_goal(subject: str, options: Options) -> Chosen:
    """The goal that a command's GOAL|OBJECTIVE and options describe. A goal's file may have any name."""
    from ...agent.goals.drafting import goal_from_file, goal_from_objective
    from ...agent.goals.items import GOAL_ENDINGS, Chosen, check_is_sentence, find_goal_file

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
