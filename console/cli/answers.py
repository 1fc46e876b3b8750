"""Commands that continue a run."""

import shlex
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from ...agent.control import answers, landing, replanning, telling
from ...agent.control.eligibility import why_not_replan
from ...agent.control.waiting import wait_for_run
from ...agent.goals.amending import amend
from ...agent.goals.diff import goal_diff
from ...agent.goals.file import dump_goal, parse_goal
from ...agent.goals.reading import find_goal_file
from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.log.database import Log
from ...store.log.runs import Run
from ...store.parsing.documents import read_text
from ..format.labels import when_told
from ..format.text import inert
from .common import USD, confirm, example, open_run, run_argument, say, yes_option
from .following import report_ending
from .goal_options import allow_option, goal_reader, unprotect_option
from .landing import land_and_exit

request_option = click.option("--request", metavar="ID", help="Only if this is still the pending request.")


@click.command(epilog=example('goalkeep tell last "The bug is in the tokenizer"'))
@run_argument
@click.argument("text")
def tell(name: str, text: str) -> None:
    """Give a live or queued run's worker a message, at its next step. It changes no goal."""
    log, run = open_run(name)
    telling.tell(log, run.id, text)
    say(f"The worker of run {run.id} gets it {when_told(run)}.")


@click.command(epilog=example("goalkeep approve last", "goalkeep approve a3f9c2 --land"))
@run_argument
@request_option
@click.option("--note", default="", help="Words for the worker. After a sign-off it does no more work.")
@click.option("--land", "then_land", is_flag=True, help="Sign off a run on a branch, and land it.")
def approve(name: str, request: str | None, note: str, then_land: bool) -> None:
    """Grant a pending approval, refused change or sign-off, once."""
    log, run = open_run(name, destructive=then_land)
    if then_land:
        landing.check_lands_once_signed(run)
    granted = answers.approve(log, run.id, request_id=request, note=note)
    say(f"Approved: {granted.summary}")
    if not then_land:
        say(_going_on(run))
        return
    if wait_for_run(log, run.id).status != "success":
        say(f"Run {run.id} did not succeed, so it has not landed.")
        report_ending(log, run.id, as_json=False)
    land_and_exit(log, [run.id])


@click.command(epilog=example('goalkeep deny last --note "Use the vendored copy"'))
@run_argument
@request_option
@click.option("--note", default="", help="What the worker should do instead. Without it the run is stopped.")
def deny(name: str, request: str | None, note: str) -> None:
    """Refuse the pending request."""
    log, run = open_run(name)
    refused = answers.deny(log, run.id, request_id=request, note=note)
    say(f"Denied: {refused.summary}")
    say(_going_on(run) if note.strip() else f"Run {run.id} is stopped.")


@click.command(epilog=example('goalkeep resume last --note "Floats too"'))
@run_argument
@click.option("--note", default="", help="The answer to a question, or a hint.")
@click.option("--total-usd", type=USD, help="Raise the cap over its batch, and go on with all that was held.")
def resume(name: str, note: str, total_usd: Decimal | None) -> None:
    """Continue an ended or crashed run under the same goal."""
    log, run = open_run(name)
    answers.resume(log, run.id, note=note, total_usd=total_usd)
    say("Its batch goes on. `goalkeep wait --all` waits for the end." if total_usd else _going_on(run))
    if file := _edited_goal_file(log, run):
        replan = f"goalkeep replan {run.id} --file {shlex.quote(file)} --reason TEXT"
        say(f"Warning: the goal file was edited, and the run keeps the goal that it has. `{replan}` changes that.")


@click.command(
    epilog=example(
        'goalkeep replan last --reason "Nearly there" --budget usd=10',
        'goalkeep replan last --reason "Drop the slow check" --file goal.toml --yes',
    )
)
@run_argument
@click.option("--reason", required=True, help="Why the goal changes. It goes into the log and the handover.")
@click.option(
    "--file", type=click.Path(), help="The new goal. With no option that changes it, the goal opens in $EDITOR."
)
@click.option("--budget", "caps", multiple=True, metavar="CAP=AMOUNT", help="Set one cap, such as steps=400.")
@unprotect_option
@allow_option
@yes_option
def replan(name: str, reason: str, file: str | None, caps: tuple[str, ...], yes: bool, **given: Any) -> None:
    """Change a run's goal, after showing the diff. A live run takes it up; an ended one goes on."""
    log, run = open_run(name)
    old = run.summary.goal
    if not reason.strip():
        raise UserError("A replan needs a reason.")
    if why := why_not_replan(run):
        raise UserError(why)
    reader = goal_reader(log.home.settings(), caps=_split_caps(caps), **given)
    if file is not None:
        goal = reader.replacement(find_goal_file(file), old)
    elif caps or any(given.values()):
        goal = amend(old, reader.options)
    else:
        goal = _edited(log, run)
    replanning.check_replan(log, run, goal)
    say("\n".join([goal_diff(old, goal), *replanning.replan_warnings(run, goal)]))
    confirm(f"Replan run {run.id}?", yes=yes)
    replanning.replan(log, run.id, goal, reason=reason, version=run.summary.version)
    say(f"The goal is now version {run.summary.version + 1}. {_going_on(run)}")


def _edited_goal_file(log: Log, run: Run) -> str | None:
    frozen = list(log.read(run.id, only=[ev.RunStarted, ev.Replanned]))
    started = frozen[0].event
    if not isinstance(started, ev.RunStarted) or not started.goal_file:
        return None
    file = Path(started.goal_file)
    is_edited = file.is_file() and file.stat().st_mtime > frozen[-1].at.timestamp()
    return started.goal_file if is_edited else None


def _edited(log: Log, run: Run) -> Goal:
    if not sys.stdin.isatty():
        raise UserError("There is no terminal for an editor. Pass the new goal with --file, or a cap with --budget.")
    draft = log.home.run_folder(run.id) / "draft.toml"
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(dump_goal(run.summary.goal), encoding="utf-8")
    while True:
        try:
            click.edit(filename=str(draft))
            return parse_goal(read_text(draft), Path(run.summary.goal.workspace))
        except (UserError, click.ClickException) as error:
            if not click.confirm(inert(f"{error}\nEdit it again?"), default=True, err=True):
                raise UserError(f"Nothing was changed. Your draft is in {draft}; --file takes it.") from error


def _split_caps(caps: tuple[str, ...]) -> dict[str, str]:
    amounts: dict[str, str] = {}
    for setting in caps:
        cap, equals, amount = setting.partition("=")
        if not equals:
            raise UserError(f"--budget takes CAP=AMOUNT, such as usd=10 or steps=400, and not `{setting}`.")
        amounts[cap.strip()] = amount.strip()
    return amounts


def _going_on(run: Run) -> str:
    return f"Run {run.id} goes on. `goalkeep wait {run.id}` waits for its ending."
