"""Commands on a run's changes: reading them, landing them, and taking them back."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import click

from ...agent.control import forgetting, history, landing, locking, rewinding
from ...agent.control.losses import losses
from ...store.log.database import Log
from ...store.log.queue import Queue
from ...store.log.runs import Run, get_run
from ...store.text import shorten, some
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


@click.command(epilog=example("goalkeep diff last | git apply --check --reverse"))
@run_argument
@click.option("--step", type=click.IntRange(min=1), help="Only this step's changes.")
def diff(name: str, step: int | None) -> None:
    """Print a run's changes as a patch that `git apply` takes."""
    log, run = open_run(name)
    patch = history.diff(log, run.summary, step)
    if not patch:
        say(f"Step {step} of run {run.id} changed no file." if step else f"Run {run.id} changed no file.")
    elif sys.stdout.isatty():
        show(patch.decode(errors="replace").removesuffix("\n"))
    else:
        click.echo(patch, nl=False)


@click.command(epilog=example("goalkeep rewind last --to 0"))
@run_argument
@click.option("--to", "step", type=int, metavar="STEP", help="0 is the start.")
@click.option("--undo", "event", type=int, metavar="EVENT", help="Bring back what this call or restore took away.")
@yes_option
def rewind(name: str, step: int | None, event: int | None, yes: bool) -> None:
    """Restore the files as they were after a step. Files that you have edited since are left alone."""
    if (step is None) == (event is None):
        raise click.UsageError("Give either --to STEP or --undo EVENT.")
    log, run = open_run(name, destructive=True)
    folder = run.copy or run.summary.goal.workspace

    def ask(paths: Sequence[str], when: str) -> None:
        confirm(f"In {folder}, put back {some(paths, 10)} as {when}?", yes=not paths)

    if step is not None:
        if not yes:
            ask(rewinding.plan_rewind(log, run.id, step).paths, f"after step {step}" if step else "at the start")
        done = rewinding.rewind(log, run.id, step)
    else:
        assert event is not None
        if not yes:
            ask(rewinding.plan_undo(log, run.id, event).paths, f"before event {event}")
        done = rewinding.undo(log, run.id, event)
    say(f"Restored {some(done.paths, 10) or 'nothing'} in {folder}.")
    if done.kept:
        say(f"Left alone, because you have edited them since, or may have: {some(done.kept, 10)}.")
    if not done.paths:
        return
    rewound = get_run(log, run.id)
    if rewound.branch:
        say(f"The branch {rewound.branch} has the files as they are now.")
    for loss in losses(log, rewound.summary):
        if loss.event > run.summary.seq:
            say(f"To take this back: {loss.command}")


@click.command(epilog=example("goalkeep forget a3f9c2 --yes"))
@run_argument
@yes_option
def forget(name: str, yes: bool) -> None:
    """Delete an ended run's events, snapshots and copy. Its branch stays, and its spend still counts for the day."""
    log, run = open_run(name, destructive=True)
    locking.check_at_rest(log, run, "forget")
    if followers := [waiting.id for waiting in Queue(log).waiting if waiting.after == run.id]:
        say(f"Warning: {some(followers)} waits to build on this run, and cannot start without it.")
    if only_there := forgetting.only_in_its_snapshots(log, run.id):
        say(f"Warning: only this run's snapshots still hold your version of {some(only_there, 20)}.")
    confirm(f"Forget run {run.id} ({shorten(run.summary.goal.objective, 60)})? It can then not be rewound.", yes=yes)
    forgetting.forget(log, run.id)
    say(f"Forgot run {run.id}.")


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
        _ask_to_land(log, runs)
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


def _ask_to_land(log: Log, runs: list[Run]) -> None:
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
