"""Answers to a run that has ended: approve, deny and resume. Each hands the run to a new runner."""

from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from decimal import Decimal

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.hosts import local_ports
from ...store.log.batches import total_cap
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.locks import Lock
from ...store.log.queue import Queue
from ...store.log.runs import Run, get_run
from ...store.parsing.amounts import dollars
from ...store.records import Request
from ...store.text import some
from ..files.workspace import Workspace
from ..spawning import wake
from .eligibility import why_not_answer, why_not_resume
from .launch import pass_to_runner, prepare_relaunch
from .locking import holding
from .queueing import fit_again, go_on
from .rewinding import present_files
from .stopping import end_without_runner
from .telling import author, checked_note


def approve(log: Log, run_id: str, *, request_id: str | None = None, note: str = "") -> Request:
    run = get_run(log, run_id)
    request = _pending(run, request_id, "approve")
    relaunch(log, run, ev.Approved(request, author(), checked_note(note)))
    return request


def deny(log: Log, run_id: str, *, request_id: str | None = None, note: str = "") -> Request:
    """Refuses the pending request. With a note the worker goes on, and without one the run is stopped."""
    run = get_run(log, run_id)
    denied = ev.Denied(_pending(run, request_id, "deny"), author(), checked_note(note))
    if denied.note and run.summary.goal.has_worker:
        relaunch(log, run, denied)
    else:
        with _first_to_answer(log, run):
            end_without_runner(log, run_id, f"The operator denied “{denied.request.summary}”.", denied)
        fit_again(log, run.summary.batch)
    return denied.request


def resume(log: Log, run_id: str, *, note: str = "", total_usd: Decimal | None = None) -> None:
    """Continues an ended or crashed run. `total_usd` raises its batch's cap, and goes on with all that was held."""
    run = get_run(log, run_id)
    resumed = ev.Resumed(author(), checked_note(note))
    only_raises = total_usd is not None and not resumed.note and (run.is_under_way or run.status == "success")
    why = None if only_raises else why_not_resume(run)
    if why:
        raise UserError(why)
    if total_usd is not None:
        prepare_relaunch(log, run.summary)  # so that a refusal changes nothing
        _raise_total(log, run, total_usd)
    if not only_raises:
        relaunch(log, run, resumed)
    if total_usd is not None:
        go_on(log, run.summary.batch)


def _raise_total(log: Log, run: Run, usd: Decimal) -> None:
    batch = run.summary.batch
    cap = total_cap(log, batch) if batch else None
    if batch is None or cap is None:
        raise UserError(f"Run {run.id} was not queued with --total-usd, so there is no such cap to raise.")
    if usd < cap:
        raise UserError(f"The total cap is {dollars(cap)} already. --total-usd is the new total, and only raises it.")
    log.append(batch, ev.TotalCapSet(usd, author()))


def relaunch(log: Log, run: Run, event: ev.Event) -> None:
    """Logs an answer or a replan, and starts a new runner, unless the run must wait its turn for a local port."""
    goal = event.goal if isinstance(event, ev.Replanned) else run.summary.goal
    launched = prepare_relaunch(log, run.summary, goal)
    _check_may_follow(log, run)
    with _first_to_answer(log, run) as lock:
        if isinstance(event, ev.Approved):
            _check_not_void(log, run, event.request)
        ports = local_ports(goal.allow.hosts)
        if ports and run.summary.batch and ports & Queue(log).ports_in_use(besides=run.id):
            log.append(run.id, event, ev.Requeued())
        else:
            pass_to_runner(log, lock, run.id, [event, launched])
    wake(log, run.summary.batch)


def _pending(run: Run, request_id: str | None, verb: str) -> Request:
    request = run.summary.pending
    if request is None:
        raise UserError(why_not_answer(run, verb))
    if request_id is not None and request_id.strip().lower() != request.id:
        raise UserError(
            f"Request `{request_id}` is not the pending one. Run {run.id} now asks, as {request.id}: {request.summary}"
        )
    return request


def _check_may_follow(log: Log, run: Run) -> None:
    """Refuses to go on with a run while another, whose result it needs, has not succeeded."""
    summary = run.summary
    awaited = Queue(log).batch(summary.batch).awaited_by(summary) if summary.batch and summary.needs else []
    if awaited:
        raise UserError(f"Run {run.id} starts from the result of run {awaited[0].id}, which has not succeeded yet.")


@contextmanager
def _first_to_answer(log: Log, seen: Run) -> Generator[Lock]:
    """The workspace's lock, if the run is still as it was seen. Of two answers that race, the loser is told so."""

    def check_unchanged() -> None:
        since = log.read(get_run(log, seen.id).id, after=seen.summary.seq)
        if any(not isinstance(entry.event, ev.Fitted) for entry in since):
            raise UserError(f"Run {seen.id} was answered or changed by someone else just now, so this did nothing.")

    with ExitStack() as stack:
        try:
            lock = stack.enter_context(holding(log, seen.summary.lock_name))
        finally:
            check_unchanged()  # also when the lock is not to be had: the winner's runner may hold it
        yield lock


def _check_not_void(log: Log, run: Run, request: Request) -> None:
    """Refuses a sign-off if any file has changed since, and a refused change if one of its own files has."""
    if request.call:
        return
    workspace = Workspace(Journal(log, run.id))
    change = request.change
    shown = request.tree
    paths = None
    if change:
        shown = change.after if request.in_place else change.before
        paths = {found.path for found in workspace.changes(change)}
    since = workspace.scope.changes(workspace.snapshots, shown, present_files(workspace, paths))
    changed = {found.path for found in since if paths is None or found.path in paths}
    if changed:
        way_on = f'deny {run.id} --note "Go on from here"' if request.in_place else f"resume {run.id}"
        raise UserError(
            f"The request is void: {some(sorted(changed))} changed since it was made. "
            f"`goalkeep {way_on}` goes on with the files as they are."
        )
