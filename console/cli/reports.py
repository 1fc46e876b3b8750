"""Commands that look at runs."""

from __future__ import annotations

import json

import click

from ...store import events as ev
from ...store.log.runs import Run, get_run, list_runs
from ...store.log.tail import follow as follow_rows
from ...store.log.watches import Watch, list_watches
from ...store.parsing.amounts import dollars
from ...store.text import count, shorten
from ..format.labels import cost_note, evidence_count, status_label
from ..handover.first_screen import first_screen
from ..handover.gathering import gather
from ..handover.page import markdown
from .common import example, json_option, open_log, open_run, run_argument, say, show, show_json
from .following import progress_line

_COLUMNS = "{:<7} {:<13} {:<24} {:<5} {:<9} {}"


@click.command(epilog=example("goalkeep ls", "goalkeep ls --json | jq '.[].status'"))
@json_option
def ls(as_json: bool) -> None:
    """List the runs, newest first."""
    log = open_log()
    runs = list_runs(log)
    if as_json:
        show_json([run.as_json() for run in runs])
        return
    if listed := [run for run in runs if not run.is_idle_cycle]:
        show("\n".join([_COLUMNS.format("RUN", "STARTED", "STATUS", "MET", "SPENT", "OBJECTIVE"), *map(_row, listed)]))
    elif not runs:
        say("No runs yet. `goalkeep demo` shows some, and `goalkeep run --help` says how to start yours.")
    if idle := len(runs) - len(listed):
        say(f"Not listed: {count(idle, 'watch cycle')} that found nothing to do.")
    for watch in list_watches(log):
        if not isinstance(watch.latest, ev.WatchEnded):
            say(f"Watch {watch.id} {_watch_state(watch)}: {shorten(watch.started.goal.objective, 60)}")


def _row(run: Run) -> str:
    summary = run.summary
    status = " ".join(filter(None, [*status_label(run), summary.ending and summary.ending.reason]))
    objective = shorten(summary.goal.objective, 60) + (f" ({note})" if (note := cost_note(run)) else "")
    started = f"{summary.started.astimezone():%b %d %H:%M}"
    return _COLUMNS.format(run.id, started, status, evidence_count(run), dollars(run.spent.usd), objective)


def _watch_state(watch: Watch) -> str:
    if not watch.pid:
        return f"has died (`goalkeep stop {watch.id}` clears it)"
    if isinstance(watch.latest, ev.WatchTicked) and watch.latest.phase == "paused":
        return f"is paused on run {watch.latest.run}"
    return "is live"


@click.command("show", epilog=example("goalkeep show last --json"))
@run_argument
@json_option
def show_run(name: str, as_json: bool) -> None:
    """Show where a run stands."""
    log, run = open_run(name)
    if as_json:
        show_json(run.as_json())
    else:
        show(first_screen(run, gather(log, run)))


@click.command("log", epilog=example("goalkeep log last --follow"))
@run_argument
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the run has no runner.")
@json_option
def log_command(name: str, follow: bool, as_json: bool) -> None:
    """Print a run's events. With --json, one object a line."""
    log, run = open_run(name)
    for row in follow_rows(
        log, run.id, until=lambda: not follow or get_run(log, run.id).status not in ("running", "queued")
    ):
        if as_json:
            click.echo(json.dumps(row._asdict() | {"data": json.loads(row.data)}))
        else:
            entry = row.entry()
            show(f"{entry.seq:>5} {entry.at.astimezone():%H:%M:%S} {progress_line(entry)}")


@click.command(epilog=example("goalkeep handover last > handover.md"))
@run_argument
@click.option("--format", "form", type=click.Choice(["md", "json"]), default="md", help="Markdown, or JSON.")
def handover(name: str, form: str) -> None:
    """Print what was asked, done and attempted, where it stopped, and how to go on."""
    log, run = open_run(name)
    gathered = gather(log, run)
    if form == "json":
        show_json(gathered.as_json(run))
    else:
        show(markdown(run, gathered))


COMMANDS = [ls, show_run, log_command, handover]
