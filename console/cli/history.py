"""Commands on a run's changes: reading them and taking them back."""

import sys
from collections.abc import Sequence

import click

from ...agent.control import forgetting, history, locking, rewinding
from ...store.log.database import Log
from ...store.log.queue import Queue
from ...store.log.runs import Run, get_run
from ...store.text import count, shorten, some
from .common import (
    batch_of,
    batch_option,
    confirm,
    example,
    open_run,
    run_argument,
    say,
    show,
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
    for loss in history.losses(log, rewound.summary):
        if loss.event > run.summary.seq:
            say(f"To take this back: {loss.command}")


@click.command(epilog=example("goalkeep forget a3f9c2 --yes"))
@run_argument
@batch_option
@yes_option
def forget(name: str, whole_batch: bool, yes: bool) -> None:
    """Delete an ended run's events, snapshots and copy. Its branch stays, and its spend still counts for the day."""
    log, run = open_run(name, destructive=True)
    if whole_batch:
        _forget_batch(log, run, yes=yes)
        return
    locking.check_at_rest(log, run, "forget")
    _warn_of_followers(log, {run.id})
    if only_there := forgetting.only_in_its_snapshots(log, run.id):
        say(f"Warning: only this run's snapshots still hold your version of {some(only_there, 20)}.")
    confirm(f"Forget run {run.id} ({shorten(run.summary.goal.objective, 60)})? It can then not be rewound.", yes=yes)
    forgetting.forget(log, run.id)
    say(f"Forgot run {run.id}.")


def _forget_batch(log: Log, run: Run, *, yes: bool) -> None:
    batch = batch_of(run)
    ids = {each.id for each in forgetting.runs_at_rest(log, batch)}
    _warn_of_followers(log, ids)
    confirm(f"Forget all {count(len(ids), 'run')} in the batch of run {run.id}?", yes=yes)
    forgetting.forget_batch(log, batch)
    say(f"Forgot {count(len(ids), 'run')}.")


def _warn_of_followers(log: Log, ids: set[str]) -> None:
    followers = [run.id for run in Queue(log).waiting if run.id not in ids and ids.intersection(run.needs)]
    if followers:
        say(f"Warning: {some(followers)} waits to build on this run, and cannot start without it.")
    stranded = forgetting.cannot_land_without(log, ids)
    if stranded:
        say(f"Warning: {some(stranded)} builds on this run, and cannot land without it.")
