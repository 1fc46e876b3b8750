"""Commands that put runs in the queue."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import click

from ...agent.control import retrying
from ...agent.control.launch import is_past_baseline
from ...agent.control.planning import plan_jobs, why_needs_total
from ...agent.control.queueing import Job, enqueue, go_on
from ...agent.goals.amending import Options
from ...agent.sandbox.selection import weakness_of
from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.log.batches import total_cap
from ...store.log.database import Log
from ...store.log.locks import wait_until
from ...store.log.queue import Queue
from ...store.log.runs import Run, get_run
from ...store.parsing.amounts import dollars
from ...store.records import Json
from ...store.text import count, shorten
from .common import USD, example, json_option, on_a_terminal, open_log, open_run, run_argument, say, show, show_json
from .following import show_baseline
from .goal_options import goal_reader, run_options


@click.command(
    epilog=example(
        "goalkeep queue TODO.md --usd 3 --total-usd 20",
        'goalkeep queue "Upgrade vitest to 2" --agent claude --allow packages',
    )
)
@click.argument("items", metavar="[ITEM]...", nargs=-1, type=click.Path(readable=False))
@run_options(queued=True)
@click.option("--like", metavar="GOAL", type=click.Path(), help="Objectives take all else from this goal file.")
@click.option("--total-usd", type=USD, help="The most that these runs may cost together.")
@click.option("--after", metavar="RUN", help="Start from this run's finished result, even before sign-off.")
@click.option("--again", is_flag=True, help="Queue a task even if a run has it already.")
@click.option("--dry-run", is_flag=True, help="Only print what would be queued.")
@json_option
def queue(
    items: tuple[str, ...],
    total_usd: Decimal | None,
    after: str | None,
    again: bool,
    dry_run: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Queue a run on a branch for each sentence, goal file or open task of a Markdown list. `-` is a list on stdin.

    The runs start from your files as they are now, and never write to your checkout.
    With no item, it goes on with all that was held, or that a halt or a reboot left waiting.
    """
    log = open_log()
    if not items:
        if total_usd or after or again or dry_run or any(given.values()):
            raise UserError("Those options are for new runs. Name a sentence, a goal file or a list of tasks.")
        _go_on(log, as_json=as_json)
        return
    given["branch"] = True
    reader = goal_reader(log.home.settings(), **given)
    after = open_run(after)[1].id if after else None
    jobs = plan_jobs(log, reader, items, again=again)
    if not jobs:
        _list([], as_json=as_json)
        say("Nothing is left to queue.")
    elif dry_run:
        _preview(jobs, total_usd, after, as_json=as_json)
    elif why := why_needs_total(jobs, total_usd):
        raise UserError(why)
    else:
        _report(log, enqueue(log, jobs, total_usd=total_usd, after=after), total_usd, as_json=as_json)


@click.command(epilog=example('goalkeep retry a3f9c2 --note "Use the new name"'))
@run_argument
@click.option("--note", default="", help="Words for the worker.")
@run_options(queued=True)
@json_option
def retry(name: str, note: str, as_json: bool, **given: Any) -> None:
    """Queue an ended run's goal afresh, from the checkout as it is now. The worker is shown the earlier patch."""
    log, run = open_run(name)
    again = retrying.retry(log, run.id, Options(**given), note)
    _report(log, [again], total_cap(log, run.summary.batch or ""), as_json=as_json)


def _go_on(log: Log, *, as_json: bool) -> None:
    runs = [get_run(log, run) for run in go_on(log)]
    _list(runs, as_json=as_json)
    say(f"Going on with {count(len(runs), 'run')}." if runs else "No run was waiting for that.")


def _preview(jobs: list[Job], total_usd: Decimal | None, after: str | None, *, as_json: bool) -> None:
    """The jobs are numbered from 1, and `after` is such a number or a run's id."""
    rows: list[Json] = []
    lines: list[str] = []
    for number, job in enumerate(jobs, 1):
        goal = job.goal
        earlier = job.after + 1 if isinstance(job.after, int) else job.after or after
        headings = goal.task.headings if goal.task else ()
        checks = [item.subject for item in goal.checks]
        usd = goal.budget.usd
        rows.append(
            {"objective": goal.objective, "headings": headings, "checks": checks, "usd": float(usd), "after": earlier}
        )
        terms = [" > ".join(headings), dollars(usd), f"after {earlier}" if earlier else "", ", ".join(checks)]
        lines.append(f"{number:>3}  {shorten(goal.objective, 100)}")
        lines.append(f"     {shorten(' · '.join(filter(None, terms)), 200)}")
    if as_json:
        show_json(rows)
    else:
        show("\n".join(lines))
    most = _most_cost([job.goal for job in jobs], total_usd)
    say(f"That would queue {count(len(jobs), 'run')}, for {most} at most.")
    if why := why_needs_total(jobs, total_usd):
        say(why)


def _report(log: Log, ids: list[str], total_usd: Decimal | None, *, as_json: bool) -> None:
    runs = [get_run(log, run) for run in ids]
    _list(runs, as_json=as_json)
    most = _most_cost([run.summary.goal for run in runs], total_usd)
    parallel = log.home.settings().parallel
    pace = f", {parallel} at a time" if len(runs) > parallel else ""
    say(f"Queued {count(len(runs), 'run')}{pace}, for {most} at most.")
    for weakness in filter(None, {weakness_of(run.summary.sandbox) for run in runs}):
        say(f"Warning: {weakness}")
    if on_a_terminal() and not as_json:
        with suppress(KeyboardInterrupt):
            _watch_first_baseline(log, ids[0])
    say("`goalkeep` shows how it goes, and `goalkeep wait --all` waits for the end.")


def _most_cost(goals: list[Goal], total_usd: Decimal | None) -> str:
    together = sum((goal.budget.usd for goal in goals), Decimal(0))
    return dollars(min(together, total_usd or together))


def _list(runs: list[Run], *, as_json: bool) -> None:
    if as_json:
        show_json([run.as_json() for run in runs])
    elif runs:
        show("\n".join(f"{run.id}  {shorten(run.summary.goal.objective, 70)}" for run in runs))


def _watch_first_baseline(log: Log, run_id: str) -> None:
    """Shows the first run's baseline, since a check that cannot work would end every run after the user has left."""

    queue = Queue(log)

    def is_about_to_start() -> bool:
        queue.refresh()
        return run_id in (run.id for run in queue.next_to_start(log.home.settings().parallel))

    wait_until(lambda: not is_about_to_start(), float("inf"), 0.05)
    if get_run(log, run_id).status == "queued":
        return
    say(f"Trying the checks of run {run_id}. Ctrl-C stops only this watching.")
    wait_until(lambda: is_past_baseline(log, run_id), float("inf"), 0.05)
    show_baseline(log, run_id)
    summary = get_run(log, run_id).summary
    if summary.ending and not summary.baselined:
        say(f"Run {run_id} could not start. {summary.ending.message}\nThe others may fail in the same way.")
