"""Commands that stop things."""

from __future__ import annotations

import click

from ...agent.control import stopping
from ...agent.control.telling import author
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.runs import find_run, list_runs
from ...store.log.watches import find_watch, list_watches, names_a_watch
from ...store.text import count
from .common import example, open_log, say


def _complete_live(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    log = open_log()
    runs = [run.id for run in list_runs(log) if not run.summary.ending]
    watches = [watch.id for watch in list_watches(log) if watch.pid]
    return [name for name in ("last", *runs, *watches) if name.startswith(typed)]


@click.command(epilog=example("goalkeep stop last", "goalkeep stop w3fa91c"))
@click.argument("name", metavar="RUN|WATCH", shell_complete=_complete_live)
def stop(name: str) -> None:
    """Stop a run or a watch. Returns once its processes are gone."""
    log = open_log()
    if names_a_watch(log, name):
        watch = find_watch(log, name)
        stopping.stop_watch(log, watch)
        say(f"Watch {watch.id} {'has' if watch.pid else 'had already'} ended.")
        return
    run = stopping.stop(log, find_run(log, name).id)
    say(f"Run {run.id} is stopped." if run.status == "stopped" else f"Run {run.id} had already ended: {run.status}.")


@click.command(epilog=example("goalkeep halt", "goalkeep halt --off"))
@click.option("--off", is_flag=True, help="Let runs start again.")
def halt(off: bool) -> None:
    """Stop every run and watch, and block new ones."""
    if off:
        stopping.lift_halt(open_log(), author())
        say("Runs can start again. Those that were stopped wait for `goalkeep resume`.")
    else:
        log = Log(Home.locate(), migrate=False)  # an older goalkeep may be what has to be stopped
        watches = [watch.id for watch in list_watches(log) if watch.pid]
        stopped = count(len(stopping.halt(log, author())), "run")
        ended = f" and ended the watch {', '.join(watches)}" if watches else ""
        say(f"Halted: stopped {stopped}{ended}. Nothing starts until `goalkeep halt --off`.")


COMMANDS = [stop, halt]
