"""Commands that look at one run."""

from __future__ import annotations

import json

import click

from ...store.log.runs import get_run
from ...store.log.tail import follow as follow_rows
from ..handover.first_screen import first_screen
from ..handover.gathering import gather
from ..handover.page import markdown
from .common import example, json_option, open_run, run_argument, show, show_json
from .following import progress_line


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
