"""Commands that stop things."""

from __future__ import annotations

import click

from ...agent.control import stopping
from ...agent.control.answers import author
from ...store.runs import find_run
from ...store.text import count
from ...store.watches import list_watches
from .common import example, open_log, run_argument, say


@click.command(epilog=example("goalkeep stop last"))
@run_argument
def stop(name: str) -> None:
    """Stop a run or a watch. Returns once its processes are gone."""
    log = open_log()
    watches = [watch for watch in list_watches(log) if watch.id.startswith(name)] if name.startswith("w") else []
    if len(watches) == 1:
        stopping.stop_watch(log, watches[0])
        say(f"Watch {watches[0].id} has ended.")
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
        stopped = stopping.halt(open_log(), author())
        say(f"Halted, and stopped {count(len(stopped), 'run')}. Nothing starts until `goalkeep halt --off`.")


COMMANDS = [stop, halt]
