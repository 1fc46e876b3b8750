"""The dialogs of the keys that control a run. A yes calls the function that the matching command calls."""

from __future__ import annotations

from ....agent.control import answers, history, stopping
from ....store.errors import UserError
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.log.watches import Watch
from ....store.records import Request
from ....store.text import count, shorten, some
from ..highlight import patch
from ..run_index import Group
from ..selection import Selection
from ..styled import MUTED, WARNING, Paragraph, line, prose, verbatim
from .confirm import Confirm, Done, Note

GAP = Paragraph()
_LISTED_FILES = 200


def stop(selection: Selection) -> Confirm:
    if isinstance(selection.subject, Watch):
        return _end_watch(selection, selection.subject)
    run = selection.run

    def on_confirm(log: Log, _note: str) -> Done:
        status = stopping.stop(log, run.id).status
        return Done("" if status == "stopped" else f"Run {run.id} had already ended: {status}.")

    body = [*_about(run), *prose("Its commands are ended at once. The files stay as they are, and r resumes it.")]
    return Confirm(selection.pool, f"Stop run {run.id}?", body, "stop it", on_confirm)


def _end_watch(selection: Selection, watch: Watch) -> Confirm:
    def on_confirm(log: Log, _note: str) -> Done:
        stopping.stop_watch(log, watch)
        return Done()

    objective = prose(shorten(watch.started.goal.objective, 200), "bold")
    body = [*objective, GAP, *prose("It starts no more cycles, and a cycle that is running is stopped.")]
    return Confirm(selection.pool, f"End watch {watch.id}?", body, "end it", on_confirm)


def approve(selection: Selection) -> Confirm:
    run, request = selection.run, selection.request

    def on_confirm(log: Log, note: str) -> Done:
        answers.approve(log, run.id, request_id=request.id, note=note)
        return Done(f"Approved. Run {run.id} goes on.")

    verb = {"approval": "approve, once", "refusal": "allow it", "signoff": "sign it off"}[request.kind]
    note = Note("A note for the worker (optional)", enter_confirms=False)
    return Confirm(
        selection.pool, f"Approve for run {run.id}?", selection.pool.read(_asked, run, request), verb, on_confirm, note
    )


def deny(selection: Selection) -> Confirm:
    run, request = selection.run, selection.request

    def on_confirm(log: Log, note: str) -> Done:
        answers.deny(log, run.id, request_id=request.id, note=note)
        return Done(f"Denied. Run {run.id} goes on under your note." if note.strip() else "")

    note = Note("What to do instead. With no note, the run is stopped")
    return Confirm(
        selection.pool, f"Deny for run {run.id}?", selection.pool.read(_asked, run, request), "deny", on_confirm, note
    )


def _asked(_log: Log, run: Run, request: Request) -> list[Paragraph]:
    """Shows what the run asks and why. Nothing is cut, and a command is shown character for character."""
    why = run.summary.ending.message if run.summary.ending else ""
    if request.call:
        exact = [row._replace(lead=line(("┃ ", WARNING))) for row in verbatim(request.detail, "bold")]
    else:
        exact = patch(request.detail)
    return [
        *prose(shorten(run.summary.goal.objective, 120), MUTED, ("Goal  ", MUTED)),
        *prose(shorten(request.summary, 120), lead=("Asks  ", MUTED)),
        *prose(why, WARNING, ("Why   ", MUTED)),
        GAP,
        *exact,
    ]


def resume(selection: Selection) -> Confirm:
    run, ending = selection.run, selection.run.summary.ending

    def on_confirm(log: Log, note: str) -> Done:
        answers.resume(log, run.id, note=note)
        return Done(f"Run {run.id} goes on.")

    asks = ending is not None and ending.reason == "question"
    why = ending.message if ending else "The runner died. A call that was cut off is not run again."
    body = [*_about(run), *(prose("The worker asks:", MUTED) if asks else []), *prose(why)]
    note = Note("Your answer" if asks else "A hint for the worker (optional)", first=True)
    return Confirm(selection.pool, f"Resume run {run.id}?", body, "resume", on_confirm, note)


def rewind(selection: Selection) -> Confirm:
    run = selection.run
    step = min(run.summary.spent.steps if selection.step is None else selection.step, run.summary.spent.steps)
    when = f"after step {step}" if step else "at the start"

    def plan(log: Log) -> list[Paragraph]:
        paths, kept = history.plan_rewind(log, run.id, step)
        if not paths:
            raise UserError(f"The files are already as they were {when}. Choose an earlier step in the timeline.")
        return [
            *_about(run),
            *prose(f"{count(len(paths), 'file')} will be put back as {when}:"),
            *(row for path in paths[:_LISTED_FILES] for row in verbatim(f"  {path}", "bold")),
            *(prose(f"  and {len(paths) - _LISTED_FILES:,} more") if len(paths) > _LISTED_FILES else []),
            *(prose(f"Left alone, because you edited them since: {some(kept)}", WARNING) if kept else []),
        ]

    def on_confirm(log: Log, _note: str) -> Done:
        paths, kept = history.rewind(log, run.id, step)
        return Done(f"Restored {some(paths) or 'nothing'}." + (f" Left alone: {some(kept)}." if kept else ""))

    title = f"Rewind run {run.id} to {f'step {step}' if step else 'the start'}?"
    return Confirm(selection.pool, title, selection.pool.change(plan), "rewind", on_confirm)


def forget(selection: Selection) -> Confirm:
    run = selection.run

    def on_confirm(log: Log, _note: str) -> Done:
        history.forget(log, run.id)
        return Done(f"Forgot run {run.id}.")

    text = "Its events and snapshots are deleted for good, so it cannot be resumed or rewound. Your files stay."
    return Confirm(selection.pool, f"Forget run {run.id}?", [*_about(run), *prose(text)], "forget it", on_confirm)


def halt(selection: Selection) -> Confirm:
    if selection.table.halted:
        return _lift_halt(selection)

    def on_confirm(log: Log, _note: str) -> Done:
        stopped = stopping.halt(log, answers.author())
        return Done(f"Halted: stopped {count(len(stopped), 'run')}. Nothing starts until H lifts it.")

    live = [item for item in selection.table.rows if item.group == Group.LIVE]
    body = [
        *prose("Every run and watch is stopped, and none can start until the halt is lifted."),
        *([GAP] if live else []),
        *(Paragraph(line((shorten(item.objective, 60), MUTED)), line((f"{item.id}  ", "bold"))) for item in live),
    ]
    return Confirm(selection.pool, "Halt everything?", body, "halt", on_confirm)


def _lift_halt(selection: Selection) -> Confirm:
    def on_confirm(log: Log, _note: str) -> Done:
        stopping.lift_halt(log, answers.author())
        return Done("Runs can start again.")

    body = prose("Runs can then start again. Those that were stopped wait for you to resume them.")
    return Confirm(selection.pool, "Lift the halt?", body, "lift it", on_confirm)


def _about(run: Run) -> list[Paragraph]:
    return [*prose(shorten(run.summary.goal.objective, 200), "bold"), GAP]
