"""Commands on a run's files and its past."""

from __future__ import annotations

import sys

import click

from ...agent.control import forgetting, history, locking, rewinding
from ...agent.control.losses import losses
from ...store.log.queue import Queue
from ...store.log.runs import get_run
from ...store.text import shorten, some
from .common import confirm, example, open_run, run_argument, say, show, yes_option


@click.command(epilog=example("goalkeep diff last | git apply --check --reverse"))
@run_argument
@click.option("--step", type=click.IntRange(min=1), help="Only this step's changes.")
def diff(name: str, step: int | None) -> None:
    """Print a run's changes as a patch that `git apply` takes."""
    log, run = open_run(name)
    patch = history.diff(log, run.summary, step)
    if not patch:
        say(f"{f'Step {step} of run' if step else 'Run'} {run.id} changed no file.")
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
    if step is not None and event is None:
        plan, carry_out, number = rewinding.plan_rewind, rewinding.rewind, step
        when = f"after step {step}" if step else "at the start"
    elif event is not None and step is None:
        plan, carry_out, number, when = rewinding.plan_undo, rewinding.undo, event, f"before event {event}"
    else:
        raise click.UsageError("Give either --to STEP or --undo EVENT.")
    log, run = open_run(name, destructive=True)
    folder = run.copy or run.summary.goal.workspace
    if not yes and (paths := plan(log, run.id, number).paths):
        confirm(f"In {folder}, put back {some(paths, 10)} as {when}?", yes=False)
    done = carry_out(log, run.id, number)
    restored = some(done.paths, 10) or "nothing"
    say(f"Restored {restored} in {folder}.")
    if done.paths and (branch := get_run(log, run.id).branch):
        say(f"The branch {branch} has the files as they are now.")
    if done.kept:
        say(f"Left alone, because you have edited them since, or may have: {some(done.kept, 10)}.")
    if done.paths:
        for loss in losses(log, get_run(log, run.id).summary):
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
