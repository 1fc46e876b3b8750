"""`goalkeep watch`, and following a watch from the command line."""

import signal
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

import click

from ...agent.control.redirected_output import files_printed_to
from ...agent.control.stopping import stop_watch
from ...agent.files.patterns import rooted
from ...agent.night.watch.starting import first_cycle, start_watch
from ...agent.night.watch.triggers import WatchedFiles
from ...agent.spawning import crash_report
from ...store import events as ev
from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.runs import look_up_run
from ...store.log.tail import follow
from ...store.log.watches import get_watch
from ...store.parsing.amounts import dollars, parse_seconds
from ...store.settings import Settings
from ...store.text import count, some
from ..format.labels import schedule, status_label
from .common import USD, Amount, Exit, example, exit_as, fail, open_log, say, show
from .following import START_TIMEOUT, announce
from .goal_options import goal_options, goal_reader, in_a_copy_if_sample

INTERVAL = Amount("interval", parse_seconds, 366 * 86_400)


@click.command(
    epilog=example(
        "goalkeep watch goal.toml --every 15m --detach", "goalkeep watch goal.toml --on-change 'src/**/*.py'"
    ),
    context_settings={"allow_extra_args": True},
)
@click.argument("subject", metavar="GOAL|OBJECTIVE", type=click.Path(readable=False))
@click.option("--every", type=INTERVAL, help="Start a cycle this often, such as 90s, 15m or 1d.")
@click.option("--on-change", multiple=True, metavar="GLOB", help="Start one when such a file changes. Quote it.")
@click.option("--cycles", type=click.IntRange(min=1), metavar="N", help="End after this many cycles.")
@click.option("--daily-usd", type=USD, default="10", help="The most that the cycles may cost in a day; by default $10.")
@click.option("--detach", is_flag=True, help="Print the watch's id, and leave it running.")
@goal_options
@in_a_copy_if_sample
def watch(
    subject: str,
    every: float | None,
    on_change: tuple[str, ...],
    cycles: int | None,
    daily_usd: Decimal,
    detach: bool,
    **given: Any,
) -> None:
    """Keep a goal met: run it now, and again on a schedule or when files change.

    A cycle whose checks already pass costs nothing. One that does not succeed pauses the watch until that run
    succeeds or is forgotten. Ctrl-C, or `goalkeep stop` with the watch's id, ends it.
    """
    if extra := click.get_current_context().args:
        raise UserError(f"There are extra arguments ({some(extra)}). Quote a pattern, or the shell expands it.")
    if bool(every) == bool(on_change):
        raise UserError("Say when a cycle starts with exactly one of --every 15m and --on-change GLOB.")
    goal, file, *_ = goal_reader(Settings(), **given).one(subject)  # a watch ignores the setting `agent`
    patterns = rooted(on_change, goal.workspace)
    printed_to = files_printed_to(goal.workspace)
    plan = ev.WatchStarted(goal, daily_usd, every, patterns, cycles, file and str(file.resolve()), printed_to)
    log = open_log()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watch_id = start_watch(log, plan, detached=detach)
    try:
        announce(log, first_cycle(log, watch_id), START_TIMEOUT if detach else float("inf"))
        _describe(watch_id, plan)
        if detach:
            show(watch_id)
        else:
            _follow(log, watch_id)
    except KeyboardInterrupt:
        say("Stopping…")
        stop_watch(log, get_watch(log, watch_id))
        say(f"Watch {watch_id} has ended.")
        sys.exit(Exit.STOPPED)
    except UserError as error:
        stop_watch(log, get_watch(log, watch_id), str(error))
        raise


def _describe(watch_id: str, plan: ev.WatchStarted) -> None:
    say(f"Watch {watch_id}: a cycle {schedule(plan)}, for {dollars(plan.daily_usd)} a day at most.")
    if plan.on_change and not any(WatchedFiles(plan.goal.workspace, plan.on_change).under(Path(plan.goal.workspace))):
        say(f"Warning: no file matches that yet. Patterns are relative to {plan.goal.workspace}.")


def _follow(log: Log, watch_id: str) -> NoReturn:
    """Prints each cycle. After the last of `--cycles` it exits as that run did, and otherwise as a stopped run does."""
    before = ev.WatchTicked("waiting", 0)
    said: set[str] = set()
    for row in follow(log, watch_id, until=lambda: get_watch(log, watch_id).pid is None):
        entry = row.entry()
        event = entry.event
        clock = f"{entry.at.astimezone():%b %d %H:%M:%S}"
        if not isinstance(event, ev.WatchTicked | ev.WatchEnded):
            continue
        if before.phase == "running" and before.run:
            say(f"{clock}  Cycle {before.cycles}: {_outcome(log, before.run)}")
        if isinstance(event, ev.WatchEnded):
            say(f"{clock}  Watch {watch_id} has ended. {event.why}")
            last_cycle = before.run and look_up_run(log, before.run)
            if last_cycle and event.cycles == get_watch(log, watch_id).started.cycles:
                exit_as(last_cycle)
            sys.exit(Exit.STOPPED)
        if news := _news(event, before, said):
            say(f"{clock}  {news}")
        said.add(event.why)
        before = event
    if log.rows(watch_id, kinds=[ev.KIND_OF[ev.StopRequested]]):  # it was frozen, so `stop` killed it
        sys.exit(Exit.STOPPED)
    fail(f"Watch {watch_id} died after {count(before.cycles, 'cycle')}. {crash_report(log.home, watch_id)}")


def _news(tick: ev.WatchTicked, before: ev.WatchTicked, said: set[str]) -> str:
    if tick.phase == "running":
        return f"Cycle {tick.cycles}: run {tick.run} {'goes on' if tick.run == before.run else 'has started'}."
    if tick.phase == "paused":
        return f"Paused. {tick.why} `goalkeep show {tick.run}` says what it needs."
    if tick.why and tick.why not in said:
        return tick.why
    return "The watch goes on." if before.phase == "paused" else ""


def _outcome(log: Log, run_id: str) -> str:
    run = look_up_run(log, run_id)
    if run is None:
        return "forgotten"
    said = f": {run.summary.ending.message}" if run.summary.ending else ""
    return f"{' '.join(status_label(run))}, {dollars(run.spent.usd)}{said}"
