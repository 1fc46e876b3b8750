"""How a command is given a goal: a file or an objective, and the options that amend either."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click

from ...agent.goals.amending import Options
from ...agent.goals.reading import GoalReader, find_goal_file
from ...store.errors import UserError
from ...store.settings import Settings
from ..demo.samples import named_sample, scratch_copy
from .common import SECONDS, USD, open_log, say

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
        sample = named_sample(subject)
        if sample is None:
            command(subject=subject, **options)
            return
        if options.get("detach") and (sample / "site").is_dir():
            raise UserError(f"This command serves the pages of `{sample.name}`, so it has to stay. Leave out --detach.")
        with scratch_copy(open_log(), sample) as copy:
            command(subject=str(copy / "goal.toml"), **options)

    return wrapped


def goal_reader(settings: Settings, like: str | None = None, **options: Any) -> GoalReader:
    """The reader for a command's options."""
    say_once = functools.cache(say)  # every task of a list takes the same defaults
    return GoalReader(settings, Options(**options), like=find_goal_file(like) if like else None, say=say_once)


def change_options(*, review: bool, base: str) -> Callable[[F], F]:
    """The options that say which finished change to judge, and how."""
    against = click.option("--base", metavar="REF", help=f"Compare with the merge base with this; by default {base}.")
    objective = click.option("--objective", metavar="TEXT", help="What the change is to do, for the review.")
    like = click.option("--like", metavar="GOAL", help="Take the checks and all else from this goal file.")
    reviewed = click.option("--review/--no-review", default=review, help="Have a model review it, if there is a key.")
    return lambda command: against(objective(like(reviewed(command))))
