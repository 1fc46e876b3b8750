"""`goalkeep demo`, which plays sample goals with a scripted worker."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

import click

from ...agent.control.queueing import wait_for_run
from ...agent.control.stopping import stop
from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.runs import Run, get_run
from ..demo import night
from ..demo.samples import copy_sample
from ..demo.scripted import (
    SHOWCASE,
    WATCHABLE_PAUSE,
    Demo,
    await_ending,
    find_demo,
    give_approvals,
    list_demos,
    start_demo,
)
from ..format.labels import status_label
from ..handover.first_screen import first_screen
from ..handover.gathering import gather
from .common import Exit, example, json_option, on_a_terminal, open_console, open_log, say, show, show_json
from .following import follow_to_the_end

WHAT_NEXT = """\
That was a scripted worker; the tools, the checks and the log were real.
  goalkeep demo --list                     the other demos
  goalkeep run "OBJECTIVE" --check "CMD"   a real run, in your own project"""
THE_MORNING = """
The repository is {repository}. Now the morning is yours:
  goalkeep land {0} {1} {2}   two land; the third passed alone, and fails beside the first
  goalkeep retry {2}                tries it again on what has landed
  goalkeep show {3}                 it changed an old test, and waits for `goalkeep approve {3}`
  goalkeep                             all of this in the console"""


def _complete_demo(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in (night.NAME, *list_demos()) if name.startswith(typed)]


@click.command(
    epilog=example(
        "goalkeep demo night", "goalkeep demo trailing-commas --headless", "goalkeep demo bug-ticket --copy mine"
    )
)
@click.argument("name", required=False, shell_complete=_complete_demo)
@click.option("--list", "only_list", is_flag=True, help="List the demos.")
@click.option(
    "--copy", type=click.Path(path_type=Path), metavar="FOLDER", help="Copy the sample there, to read or change."
)
@click.option("--headless", is_flag=True, help="Print progress and do not open the console.")
@json_option
def demo(name: str | None, only_list: bool, copy: Path | None, headless: bool, as_json: bool) -> None:
    """Run sample goals with a scripted worker. It needs no key and costs nothing.

    The tools, the checks and the log are real, and work in scratch copies. With no name, four run side by side.
    `night` queues four in one repository, for you to review and land.
    `goalkeep run SAMPLE` gives the same goal to a real model.
    """
    watched = on_a_terminal() and not headless and not as_json
    if only_list:
        _list(as_json=as_json)
    elif copy:
        _copy(name, copy)
    elif name == night.NAME:
        _play_night(open_log(), watched=watched, as_json=as_json)
    else:
        demos = [find_demo(chosen) for chosen in (SHOWCASE if name is None else [name])]
        _play(open_log(), demos, watched=watched, as_json=as_json)


def _list(*, as_json: bool) -> None:
    promises = {name: found.promise for name, found in list_demos().items()}
    if as_json:
        show_json([{"name": name, "stamp": p.stamp, "about": p.about} for name, p in promises.items()])
    else:
        show("\n".join(f"{name:<24}{p.stamp:<12}{p.about}" for name, p in promises.items()))
        say(f"\n`goalkeep demo {night.NAME}` shows the queue. {night.ABOUT}.")


def _copy(name: str | None, folder: Path) -> None:
    if name is None:
        raise UserError("Name the sample to copy. `goalkeep demo --list` lists them.")
    if name == night.NAME:
        raise UserError(
            f"`{name}` is a queue of tasks and not one goal, so it cannot be copied. It is in {night.SAMPLE}."
        )
    copy_sample(find_demo(name).sample, folder)
    say(f"Copied. `goalkeep run {shlex.quote(str(folder / 'goal.toml'))}` gives it to a real model.")


def _play(log: Log, demos: list[Demo], *, watched: bool, as_json: bool) -> None:
    ids = [start_demo(log, chosen, WATCHABLE_PAUSE if watched else 0) for chosen in demos]
    if watched:
        open_console(select=ids[0])
        say(WHAT_NEXT)
    elif len(demos) == 1:
        with _stopped_by_ctrl_c(log, ids):
            give_approvals(log, demos[0], ids[0])
        follow_to_the_end(log, ids[0], as_json=as_json)
    else:
        _report_side_by_side(log, demos, ids, as_json=as_json)


def _report_side_by_side(log: Log, demos: list[Demo], ids: list[str], *, as_json: bool) -> None:
    """Prints each demo's ending. Exits 0 if all ended as scripted, though most are scripted to fail."""
    say(f"Running {len(demos)} sample goals side by side, with a scripted worker. Costs are simulated.")
    runs: list[Run] = []
    with _stopped_by_ctrl_c(log, ids):
        for chosen, run_id in zip(demos, ids, strict=True):
            runs.append(run := await_ending(log, run_id))
            if not as_json:
                show(f"\n── {chosen.name}: {chosen.promise.about}\n\n{first_screen(run, gather(log, run))}")
    if as_json:
        show_json([run.as_json() for run in runs])
    if broken := [chosen.name for chosen, run in zip(demos, runs, strict=True) if not chosen.ended_as_promised(run)]:
        say(f"\ngoalkeep: {', '.join(broken)} did not end as scripted. `goalkeep doctor` checks this installation.")
        sys.exit(Exit.CRASHED)
    say(f"\n{WHAT_NEXT}")


def _play_night(log: Log, *, watched: bool, as_json: bool) -> None:
    """Queues the night's tasks. The landing and the sign-off are left to the user, also with no console."""
    ids = night.start_night(log, WATCHABLE_PAUSE if watched else 0)
    if watched:
        open_console(select=ids[0])
        say(WHAT_NEXT)
        return
    say(f"Queued {len(ids)} tasks in one scratch repository, with a scripted worker. Costs are simulated.")
    runs: list[Run] = []
    with _stopped_by_ctrl_c(log, ids):
        for run_id in ids:
            runs.append(run := wait_for_run(log, run_id))
            (say if as_json else show)(f"{run.id}  {' '.join(status_label(run)):<12} {run.summary.goal.objective}")
    if as_json:
        show_json([run.as_json() for run in runs])
    if not night.ended_as_promised(runs):
        say("\ngoalkeep: the night did not end as scripted. `goalkeep doctor` checks this installation.")
        sys.exit(Exit.CRASHED)
    say(THE_MORNING.format(*ids, repository=runs[0].summary.project))


@contextmanager
def _stopped_by_ctrl_c(log: Log, ids: list[str]) -> Generator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopping…")
        for run_id in ids:
            if get_run(log, run_id).is_under_way:
                stop(log, run_id)
        sys.exit(Exit.STOPPED)


COMMANDS = [demo]
