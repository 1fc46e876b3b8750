"""Commands that start a run, wait for one, or stop it."""

from typing import Any

import click

from ...agent.control import stopping
from ...agent.control.launch import start_run
from ...agent.control.queueing import stalled_batches
from ...agent.control.redirected_output import files_printed_to
from ...agent.control.telling import author
from ...agent.control.waiting import wait_for_all, wait_for_run
from ...store.errors import UserError
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.runs import find_run, get_run, list_runs, look_up_run
from ...store.log.watches import find_watch, list_watches, names_a_watch
from ...store.text import count
from ..format.labels import why_stalled
from .common import (
    batch_of,
    batch_option,
    complete_run,
    completion,
    example,
    headless_option,
    json_option,
    on_a_terminal,
    open_console,
    open_log,
    open_run,
    say,
    show,
    show_json,
)
from .following import START_TIMEOUT, announce, follow_to_the_end, report_ending
from .goal_options import F, goal_reader, in_a_copy_if_sample, run_options
from .reports import ls


def attending_options(command: F) -> F:
    detach = click.option("--detach", is_flag=True, help="Return once the runner has the run.")
    return headless_option(detach(json_option(command)))


@click.command(
    epilog=example('goalkeep run "Fix the parser" --check "pytest -q" --usd 0.50', "goalkeep run goal.toml --detach")
)
@click.argument("subject", metavar="GOAL|OBJECTIVE", type=click.Path(readable=False))
@run_options(queued=False)
@attending_options
@in_a_copy_if_sample
def run(subject: str, headless: bool, detach: bool, as_json: bool, **given: Any) -> None:
    """Start a run from a goal file, or from an objective.

    Exits 0 on success, 3 if it needs you, 4 at a cap, 5 if the worker gave up and 6 if it was stopped.
    """
    log = open_log()
    read = goal_reader(log.home.settings(), **given).one(subject)
    run_id = start_run(log, read.goal, goal_file=read.file, printed_to=files_printed_to(read.goal.workspace))
    attend(log, run_id, headless=headless, detach=detach, as_json=as_json)


def attend(log: Log, run_id: str, *, headless: bool, detach: bool, as_json: bool) -> None:
    """Follows a run that has just started, in the console or as text, or leaves it to itself."""
    if not detach and (headless or as_json or not on_a_terminal()):
        follow_to_the_end(log, run_id, as_json=as_json)
    announce(log, run_id, START_TIMEOUT)
    if not detach:
        open_console(select=run_id)
        left = look_up_run(log, run_id)
        if left and left.status != "running":  # it ended while the console was open
            report_ending(log, run_id, as_json=False)
    elif as_json:
        show_json(get_run(log, run_id).as_json())
    else:
        show(run_id)


@click.command(epilog=example("goalkeep wait last --json", "goalkeep wait --all"))
@click.argument("name", metavar="[RUN]", required=False, shell_complete=complete_run)
@click.option(
    "--all", "everything", is_flag=True, help="Wait until nothing is live or able to start, and list the runs."
)
@json_option
def wait(name: str | None, everything: bool, as_json: bool) -> None:
    """Wait until a run has ended, and exit as `run` does. Exits 3 if it is queued and cannot start without you."""
    if everything == (name is not None):
        raise UserError("Name one run to wait for, or pass --all.")
    if name is None:
        log = open_log()
        wait_for_all(log)
        click.get_current_context().invoke(ls, as_json=as_json)
        for batch in stalled_batches(log):
            say(why_stalled(batch))
    else:
        log, found = open_run(name)
        report_ending(log, wait_for_run(log, found.id).id, as_json=as_json)


def _stoppable() -> list[str]:
    log = open_log()
    runs = [run.id for run in list_runs(log) if not run.summary.ending]
    watches = [watch.id for watch in list_watches(log) if watch.pid]
    return ["last", *runs, *watches]


@click.command(epilog=example("goalkeep stop last", "goalkeep stop --batch a3f9c2", "goalkeep stop w3fa91c"))
@click.argument("name", metavar="RUN|WATCH", shell_complete=completion(_stoppable))
@batch_option
def stop(name: str, whole_batch: bool) -> None:
    """Stop a run, a batch or a watch. Returns once its processes are gone."""
    if whole_batch:
        log, run = open_run(name)
        stopped = stopping.stop_batch(log, batch_of(run), author())
        say(f"Stopped the batch, with {count(len(stopped), 'run')} that had not ended.")
        return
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
