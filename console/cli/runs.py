"""Commands that start a run, or wait for one."""

from __future__ import annotations

import sys
from typing import Unpack

import click

from ...agent.control.launch import confirm_start, start_run
from ...agent.control.stopping import stop
from ...store.locks import wait_until
from ...store.log import Log
from ...store.runs import get_run, runner_of
from ..demos import SHOWCASE, WATCHABLE_PAUSE, Demo, find_demo, list_demos, start_demo
from ..handover import gather
from ..handover_page import first_screen
from .common import (
    Exit,
    example,
    json_option,
    on_a_terminal,
    open_console,
    open_log,
    open_run,
    run_argument,
    say,
    show,
    show_json,
)
from .following import announce, follow_to_the_end, report_ending
from .goal_options import Amendments, chosen_goal, goal_options

START_PATIENCE = 5  # seconds to wait for the baseline, so that a start error can still be this command's

headless_option = click.option("--headless", is_flag=True, help="Print progress and do not open the console.")


@click.command(
    epilog=example('goalkeep run "Fix the parser" --check "pytest -q" --usd 0.50', "goalkeep run goal.toml --detach")
)
@click.argument("subject", metavar="GOAL|OBJECTIVE", type=click.Path(readable=False))
@goal_options
@headless_option
@click.option("--detach", is_flag=True, help="Return once the runner has the run.")
@json_option
def run(
    subject: str, checks: tuple[str, ...], headless: bool, detach: bool, as_json: bool, **changes: Unpack[Amendments]
) -> None:
    """Start a run from a goal file, or from an objective and a check.

    Exits 0 on success, 3 if it needs you, 4 at a cap, 5 if the worker gave up and 6 if it was stopped.
    """
    goal, file = chosen_goal(subject, checks, changes)
    log = open_log()
    run_id = start_run(log, goal, goal_file=file)
    if not detach and (headless or as_json or not on_a_terminal()):
        follow_to_the_end(log, run_id, as_json=as_json)
    announce(log, run_id, START_PATIENCE)
    if not detach:
        open_console(select=run_id)
    elif as_json:
        show_json(get_run(log, run_id).as_json())
    else:
        show(run_id)


def _complete_demo(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in list_demos() if name.startswith(typed)]


@click.command(epilog=example("goalkeep demo", "goalkeep demo trailing-commas --headless"))
@click.argument("name", required=False, shell_complete=_complete_demo)
@click.option("--list", "only_list", is_flag=True, help="List the demos.")
@headless_option
@json_option
def demo(name: str | None, only_list: bool, headless: bool, as_json: bool) -> None:
    """Run sample goals with a scripted worker. It needs no key and costs nothing.

    The tools, the checks and the log are real, and work in scratch copies. With no name, four run side by side.
    """
    if only_list:
        show("\n".join(f"{found.name:<24}{found.promise.about}" for found in list_demos().values()))
        return
    log, demos = open_log(), [find_demo(chosen) for chosen in ([name] if name else SHOWCASE)]
    if on_a_terminal() and not headless and not as_json:
        ids = [start_demo(log, chosen, WATCHABLE_PAUSE) for chosen in demos]
        open_console(select=ids[0])
    elif name:
        follow_to_the_end(log, start_demo(log, demos[0]), as_json=as_json)
    else:
        _showcase(log, demos, as_json=as_json)


def _showcase(log: Log, demos: list[Demo], *, as_json: bool) -> None:
    """Exits 0 if each demo ends as it promises to."""
    ids = [start_demo(log, chosen) for chosen in demos]
    say(f"Running {', '.join(chosen.name for chosen in demos)} with a scripted worker. Costs are simulated.")
    try:
        for run_id in ids:
            confirm_start(log, run_id)
            _await_runner(log, run_id)
    except KeyboardInterrupt:
        for run_id in ids:
            stop(log, run_id)
        sys.exit(Exit.STOPPED)
    runs = [get_run(log, run_id) for run_id in ids]
    if as_json:
        show_json([ended.as_json() for ended in runs])
    else:
        show("\n\n".join(first_screen(ended, gather(log, ended)) for ended in runs))
    sys.exit(Exit.SUCCESS if all(map(Demo.ended_as_promised, demos, runs)) else Exit.CRASHED)


@click.command(epilog=example("goalkeep wait last --json"))
@run_argument
@json_option
def wait(name: str, as_json: bool) -> None:
    """Wait until a run has no runner, and exit as `run` does."""
    log, found = open_run(name)
    _await_runner(log, found.id)
    report_ending(log, found.id, as_json=as_json)


def _await_runner(log: Log, run_id: str) -> None:
    summary = get_run(log, run_id).summary
    wait_until(lambda: runner_of(log, summary) is None, float("inf"), 0.03)


COMMANDS = [run, demo, wait]
