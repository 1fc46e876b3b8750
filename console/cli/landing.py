"""Commands that land results, or set them aside."""

import sys
from pathlib import Path
from typing import NoReturn

import click

from ...agent.control import landing
from ...store.errors import UserError
from ...store.git import Git, find_checkout
from ...store.log.database import Log
from ...store.log.runs import get_run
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
    run_argument,
    say,
    show,
    show_json,
    yes_option,
)


@click.command(epilog=example("goalkeep land --all", "goalkeep land a3f9c2 7c4c05"))
@click.argument("names", metavar="[RUN...]", nargs=-1, shell_complete=complete_run)
@click.option("--all", "all_ready", is_flag=True, help="Take every run of this repository that is ready.")
@yes_option
@json_option
def land(names: tuple[str, ...], all_ready: bool, yes: bool, as_json: bool) -> None:
    """Check runs again, together and on today's HEAD, and commit those that pass to your current branch."""
    if all_ready == bool(names):
        raise UserError("Name the runs to land, or pass --all.")
    log = open_log()
    run_ids = _ready_here(log) if all_ready else [open_run(name, destructive=True)[1].id for name in names]
    if run_ids and not yes:
        _ask_to_land(log, run_ids, all_ready=all_ready)
    land_and_exit(log, run_ids, all_ready=all_ready, as_json=as_json)


@click.command(epilog=example("goalkeep dismiss a3f9c2"))
@run_argument
def dismiss(name: str) -> None:
    """Set a result aside, so that `land --all` passes over it. Its branch stays."""
    log, run = open_run(name, destructive=True)
    landing.dismiss(log, run.id)
    say(f"Run {run.id} is set aside, and its work stays on {run.branch}.")


def land_and_exit(log: Log, run_ids: list[str], *, all_ready: bool = False, as_json: bool = False) -> NoReturn:
    try:
        landings = landing.land(log, run_ids, say, all_ready=all_ready) if run_ids else []
    except KeyboardInterrupt:
        say("Interrupted. Your checkout is as it was, unless the checks were over: `goalkeep ls` shows what landed.")
        sys.exit(Exit.STOPPED)
    if as_json:
        show_json([run._asdict() for run in landings])
    else:
        for run in landings:
            show(f"{run.id}  {'landed  ' if run.landed else 'left out'}  {run.why or ''}".rstrip())
    sys.exit(Exit.SUCCESS if all(run.landed for run in landings) else Exit.NEEDS_HUMAN)


def _ready_here(log: Log) -> list[str]:
    try:
        checkout = find_checkout(Path.cwd())
    except UserError as error:
        raise UserError("`land --all` lands the runs of the repository that you are in, and this is none.") from error
    run_ids = landing.ready_runs(log, checkout)
    if not run_ids:
        say(f"No run of {checkout} is ready to land.")
    return run_ids


def _ask_to_land(log: Log, run_ids: list[str], *, all_ready: bool) -> None:
    """Lists what each run would change, and asks whether to go on."""
    previews = landing.preview_landing(log, run_ids, all_ready=all_ready)
    if all(preview.why for preview in previews):
        return  # nothing would be changed
    for preview in previews:
        say(f"{preview.id}  {shorten(preview.subject, 70)}\n        {preview.why or files_line(preview.files, 10)}")
        if is_unclaimed(log, get_run(log, preview.id).summary):
            say(f"        {UNCLAIMED}")
    checkout = get_run(log, run_ids[0]).summary.project
    branch = Git(checkout).text("branch", "--show-current")
    confirm(f"Check these again, and commit those that pass to {branch} in {checkout}?", yes=False)
