"""Following a run from the command line, from its limits to its ending."""

from typing import NoReturn

from ...agent.control.launch import confirm_start
from ...agent.control.stopping import stop
from ...store import events as ev
from ...store.log.database import Log
from ...store.log.runs import get_run, runner_of
from ...store.log.tail import follow
from ...store.text import some
from ..format.event_lines import is_bookkeeping, progress_line
from ..format.labels import limits_line, protected_line
from ..handover.first_screen import first_screen
from ..handover.gathering import gather
from .common import exit_as, say, show, show_json

START_TIMEOUT = 5  # seconds to wait for the baseline, so that a start error can still be this command's


def announce(log: Log, run_id: str, timeout: float = float("inf")) -> int:
    """Says what is in force and what the baseline found. Returns the seq up to which the run has been reported."""
    confirm_start(log, run_id, min(timeout, 1))  # a start error, nearly always quick, is then the only message
    run = get_run(log, run_id)
    limits = limits_line(run.summary.goal)
    simulated = " (simulated)" if run.summary.simulated else ""
    say(f"Run {run.id} in {run.summary.goal.workspace}\nLimits{simulated}: {limits}. Sandbox: {run.summary.sandbox}.")
    confirm_start(log, run_id, timeout - 1)
    return show_baseline(log, run_id)


def show_baseline(log: Log, run_id: str) -> int:
    """Says what the baseline found. Returns its last seq, or 0 if it is not complete."""
    for entry in log.read(run_id, only=[ev.Checked, ev.GuardLeftOut, ev.BaselineTaken]):
        match event := entry.event:
            case ev.Checked():
                say(f"Baseline: {event.evidence} is {event.state}: {event.summary}")
            case ev.GuardLeftOut():
                say(f"Baseline: the guard {event.evidence} is left out: {event.summary}")
            case ev.BaselineTaken():
                listed = f": {some(event.protected, 8)}" if event.protected else ""
                say(protected_line(event) + listed)
                for note in event.notes:
                    say(f"Warning: {note}")
                return entry.seq
    return 0


def follow_to_the_end(log: Log, run_id: str, *, as_json: bool) -> NoReturn:
    """Prints progress and exits with the ending's code. Ctrl-C stops the run."""
    summary = get_run(log, run_id).summary
    try:
        after = announce(log, run_id)
        for row in follow(log, run_id, until=lambda: runner_of(log, summary) is None, after=after):
            entry = row.entry()
            if not is_bookkeeping(entry.event) and not isinstance(entry.event, ev.Ended):
                say(progress_line(entry)[:160])
    except KeyboardInterrupt:
        say("Stopping…")
        stop(log, run_id)
    report_ending(log, run_id, as_json=as_json)


def report_ending(log: Log, run_id: str, *, as_json: bool) -> NoReturn:
    run = get_run(log, run_id)
    if as_json:
        show_json(run.as_json())
    if not as_json or run.status in ("crashed", "queued"):
        report = say if as_json else show
        report(f"\n{first_screen(run, gather(log, run))}")
    exit_as(run)
