"""What the commands share: the log, output, exit codes and argument types."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn

import click

from ...store.errors import UserError
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.runs import Run, find_run, newest_ids, newest_run_around
from ...store.log.watches import names_a_watch
from ...store.parsing.amounts import MAX_USD, parse_seconds, parse_usd
from ..format.text import inert


class Exit(IntEnum):
    """The exit codes. That of an ending has the ending's name."""

    SUCCESS = 0
    CRASHED = 1
    CANNOT = 2
    NEEDS_HUMAN = 3
    BUDGET = 4
    IMPOSSIBLE = 5
    STOPPED = 6


@dataclass(eq=False)
class Amount(click.ParamType[Any]):
    """An option's value, read by the parser that reads it in a file."""

    name: str
    parse: Callable[[str], Any]
    most: float
    may_be_zero: bool = False

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            amount = self.parse(str(value))
        except ValueError as error:
            self.fail(f"cannot read {value!r}: {error}", param, ctx)
        if not 0 < amount <= self.most and not (amount == 0 and self.may_be_zero):
            self.fail(f"it must be more than 0 and at most {self.most:,}", param, ctx)
        return amount


USD = Amount("usd", parse_usd, MAX_USD)
SECONDS = Amount("duration", parse_seconds, 86_400)


def completion(names: Callable[[], Iterable[str]]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Lets the shell complete an argument from these names."""
    return lambda _context, _parameter, typed: [name for name in names() if name.startswith(typed)]


complete_run = completion(lambda: ["last", *newest_ids(open_log(), 200)])
run_argument = click.argument("name", metavar="RUN", shell_complete=complete_run)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
batch_option = click.option("--batch", "whole_batch", is_flag=True, help="Every run in this run's batch.")
headless_option = click.option("--headless", is_flag=True, help="Print progress and do not open the console.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")


def example(*lines: str) -> str:
    """An epilog for a command's help."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def open_log() -> Log:
    return Log(Home.locate())


def open_run(name: str, *, destructive: bool = False) -> tuple[Log, Run]:
    """Finds the named run. If `last` is another project's run it warns, or refuses if the command is `destructive`."""
    log = open_log()
    if names_a_watch(log, name):
        raise UserError(f"`{name}` is no run. A watch's id is only for `goalkeep stop`; `goalkeep ls` lists the runs.")
    run = find_run(log, name)
    nearest = _run_of_this_folder(log, run) if name == "last" else None
    if nearest:
        doubt = f"`last` is run {run.id}, in {run.summary.goal.workspace}. The newest run in this folder is {nearest}."
        if destructive:
            raise UserError(f"{doubt} Name the one that you mean.")
        say(doubt)
    return log, run


def batch_of(run: Run) -> str:
    if run.summary.batch is None:
        raise UserError(f"Run {run.id} was not queued, so it is in no batch. Leave out --batch.")
    return run.summary.batch


def _run_of_this_folder(log: Log, last: Run) -> str | None:
    with suppress(FileNotFoundError):  # the current folder may be gone
        if not Path.cwd().is_relative_to(last.summary.goal.workspace):
            return newest_run_around(log, Path.cwd())
    return None


def show(text: str) -> None:
    """Prints data, on stdout."""
    click.echo(inert(text))


def show_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def say(text: str) -> None:
    """Prints a message, on stderr."""
    click.echo(inert(text), err=True)


def fail(message: str) -> NoReturn:
    """Exits 1, for a fault that is goalkeep's own and not the user's."""
    say(message)
    sys.exit(Exit.CRASHED)


def on_a_terminal() -> bool:
    """Whether a person is at a terminal that can show the console."""
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise UserError("There is no terminal to ask on, so nothing was changed. Pass --yes to go ahead.")
    if not click.confirm(inert(question), default=False, err=True):
        raise UserError("Nothing was changed.")


def exit_as(run: Run) -> NoReturn:
    """Exits with the code of the run's status. A run that is still queued by now cannot start without a person."""
    if run.status == "running":
        sys.exit(Exit.SUCCESS)
    if run.status == "queued":
        sys.exit(Exit.NEEDS_HUMAN)
    sys.exit(Exit[run.status.upper()])


def open_console(*, select: str | None = None, readonly: bool = False) -> None:
    from ..tui.app import run_console

    run_console(Home.locate(), select=select, readonly=readonly)
