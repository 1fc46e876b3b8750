"""Commands that look at runs: the table of them all, and one run's state, log and handover."""

import json
import shutil
import sys
from collections.abc import Iterator

import click

from ...agent.files.branches.message import subject_of
from ...store import events as ev
from ...store.log.database import Log
from ...store.log.runs import Run, get_run, list_runs
from ...store.log.tail import follow as follow_rows
from ...store.log.watches import Watch, list_watches
from ...store.parsing.amounts import dollars
from ...store.text import count, shorten, some
from ..format.event_lines import progress_line
from ..format.labels import cost_note
from ..format.reviews import review_gist
from ..handover.first_screen import first_screen
from ..handover.gathering import gather
from ..handover.page import markdown
from ..listing.results import Results
from ..listing.rows import Group, RunRow, by_project, night_of, row_of_run, total_usd
from .common import example, json_option, open_log, open_run, run_argument, say, show, show_json

_HEADINGS = "RUN", "STARTED", "STATUS", "MET", "SPENT"
SHORTEST_OBJECTIVE = 20  # characters
LONGEST_OBJECTIVE = 60
MOST_NAMED = 8  # runs in a printed command


@click.command(epilog=example("goalkeep ls", "goalkeep ls --json | jq '.[].status'"))
@json_option
def ls(as_json: bool) -> None:
    """List the runs, newest first, and say what can land, what needs you and what it cost."""
    log = open_log()
    runs = list_runs(log)
    if as_json:
        show_json([run.as_json() for run in runs])
        return
    listed = [run for run in runs if not run.is_idle_cycle]
    if listed:
        rows = _rows(log, listed)
        show("\n".join(_table(listed, rows)))
        say("\n".join(["", *_totals(rows)]))
    elif not runs:
        say("No runs yet. `goalkeep demo night` shows some, and `goalkeep queue --help` says how to start yours.")
    if len(listed) < len(runs):
        say(f"Not listed: {count(len(runs) - len(listed), 'watch cycle')} that found nothing to do.")
    for watch in list_watches(log):
        if not isinstance(watch.latest, ev.WatchEnded):
            say(f"Watch {watch.id} {_watch_state(watch)}: {shorten(watch.started.goal.objective, 60)}")


def _rows(log: Log, runs: list[Run]) -> list[RunRow]:
    rows = [row_of_run(log, run) for run in runs]
    results = Results()
    results.refresh(rows)
    return results.describe(rows)


def _table(runs: list[Run], rows: list[RunRow]) -> Iterator[str]:
    """Makes each column as wide as it needs to be. On a terminal, the objective gets the room that is left."""
    cells = [*map(_cells, rows)]
    widths = [max(map(len, column)) + 2 for column in zip(_HEADINGS, *cells, strict=True)]
    room = shutil.get_terminal_size().columns - sum(widths) if sys.stdout.isatty() else sys.maxsize
    yield "".join(map(str.ljust, _HEADINGS, widths)) + "OBJECTIVE"
    for run, row, its_cells in zip(runs, rows, cells, strict=True):
        notes = ", ".join(filter(None, [row.agent, "never claimed" if row.unclaimed else "", cost_note(run)]))
        notes = f" ({notes})" if notes else ""
        review = run.summary.review
        if review and review_gist(review):
            notes += f" · {shorten(review_gist(review), LONGEST_OBJECTIVE)}"
        subject = subject_of(run.summary) if review and review.commit else row.objective
        length = max(min(room - len(notes), LONGEST_OBJECTIVE), SHORTEST_OBJECTIVE)
        yield "".join(map(str.ljust, its_cells, widths)) + shorten(subject, length) + notes


def _cells(row: RunRow) -> tuple[str, ...]:
    status = ", ".join(filter(None, [f"{row.glyph} {row.word}", row.tag or row.reason]))
    return row.id, f"{row.started.astimezone():%b %d %H:%M}", status, row.met, dollars(row.usd)


def _totals(rows: list[RunRow]) -> Iterator[str]:
    for checkout, ready in by_project(row for row in rows if row.group == Group.TO_LAND).items():
        if len(ready) > MOST_NAMED:
            yield f"To land:    {count(len(ready), 'run')}, with `goalkeep land --all` in {checkout}"
        else:
            yield f"To land:    goalkeep land {' '.join(row.id for row in ready)}"
    if waiting := [row.id for row in rows if row.group == Group.NEEDS_YOU]:
        yield f"Needs you:  {some(waiting)}. `goalkeep show {waiting[0]}` says why."
    if night := night_of(rows):
        since = f"{min(row.started for row in night).astimezone():%a %H:%M}"
        simulated = " simulated" if night[0].simulated else ""
        yield f"Spent:      {dollars(total_usd(night))}{simulated} for {count(len(night), 'run')} since {since}"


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
    for row in follow_rows(log, run.id, until=lambda: not follow or not get_run(log, run.id).is_under_way):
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
