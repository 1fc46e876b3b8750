"""The command that lands runs."""

from __future__ import annotations

import sys

import click

from ...agent.control import landing
from ...store.log.database import Log
from ...store.log.runs import Run
from ...store.text import shorten
from ..format.event_lines import files_line
from ..listing.rows import UNCLAIMED, is_unclaimed
from .common import (
    Exit,
    complete_run,
    confirm,
    example,
    json_option,
    open_log,
    open_run,
    say,
    show,
    show_json,
    yes_option,
)


@click.command(epilog=example("goalkeep land a3f9c2 7c4c05"))
@click.argument("names", metavar="RUN...", nargs=-1, required=True, shell_complete=complete_run)
@yes_option
@json_option
def land(names: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Check runs again, together and on today's files, and commit those that pass to your current branch."""
    log = open_log()
    runs = [open_run(name, destructive=True)[1] for name in names]
    run_ids = [run.id for run in runs]
    if not yes:
        _ask(log, runs)
    try:
        landings = landing.land(log, run_ids, say)
    except KeyboardInterrupt:
        say("Interrupted. Your checkout is as it was, unless the checks were over: `goalkeep ls` shows what landed.")
        sys.exit(Exit.STOPPED)
    if as_json:
        show_json([run._asdict() for run in landings])
    else:
        for run in landings:
            show(f"{run.id}  {'landed  ' if run.landed else 'left out'}  {run.why or ''}".rstrip())
    sys.exit(Exit.SUCCESS if all(run.landed for run in landings) else Exit.NEEDS_HUMAN)


def _ask(log: Log, runs: list[Run]) -> None:
    """Lists what each run would change, and asks whether to go on."""
    previews = landing.preview_landing(log, [run.id for run in runs])
    if all(preview.why for preview in previews):
        return  # nothing would be changed
    unclaimed = {run.id for run in runs if is_unclaimed(log, run.summary)}
    for preview in previews:
        say(f"{preview.id}  {shorten(preview.subject, 70)}\n        {preview.why or files_line(preview.files, 10)}")
        if preview.id in unclaimed:
            say(f"        {UNCLAIMED}")
    confirm(f"Check these again, and commit those that pass in {runs[0].summary.project}?", yes=False)
