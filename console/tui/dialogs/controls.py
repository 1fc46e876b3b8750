"""The dialogs that stop, rewind, forget and halt. A yes calls the function that the matching command calls."""

from __future__ import annotations

from ....agent.control import forgetting, rewinding, stopping, telling
from ....store.errors import UserError
from ....store.log.database import Log
from ....store.log.watches import Watch
from ....store.text import count, shorten, some
from ...listing.rows import Group
from ..selection import Selection
from ..styled import WARNING, Paragraph, prose, verbatim
from .confirm import Confirm, Done
from .dialog import GAP, about, listed

_LISTED_FILES = 200


def stop(selection: Selection) -> Confirm:
    if isinstance(selection.subject, Watch):
        return _end_watch(selection, selection.subject)
    run = selection.run

    def on_confirm(log: Log, _note: str) -> Done:
        status = stopping.stop(log, run.id).status
        return Done("" if status == "stopped" else f"Run {run.id} had already ended: {status}.")

    queued, live = "It is taken out of the queue", "Its commands are ended at once. The files stay as they are"
    body = [*about(run), *prose(f"{queued if run.status == 'queued' else live}, and r resumes it.")]
    return Confirm(selection.pool, f"Stop run {run.id}?", body, "stop it", on_confirm)


def _end_watch(selection: Selection, watch: Watch) -> Confirm:
    def on_confirm(log: Log, _note: str) -> Done:
        stopping.stop_watch(log, watch)
        return Done()

    objective = prose(shorten(watch.started.goal.objective, 200), "bold")
    body = [*objective, GAP, *prose("It starts no more cycles, and a cycle that is running is stopped.")]
    return Confirm(selection.pool, f"End watch {watch.id}?", body, "end it", on_confirm)


def rewind(selection: Selection) -> Confirm:
    run = selection.run
    step = min(run.summary.spent.steps if selection.step is None else selection.step, run.summary.spent.steps)
    when = f"after step {step}" if step else "at the start"

    def plan(log: Log) -> list[Paragraph]:
        paths, kept = rewinding.plan_rewind(log, run.id, step)
        if not paths:
            raise UserError(f"The files are already as they were {when}. Choose an earlier step in the timeline.")
        return [
            *about(run),
            *prose(f"{count(len(paths), 'file')} will be put back as {when}:"),
            *(row for path in paths[:_LISTED_FILES] for row in verbatim(f"  {path}", "bold")),
            *(prose(f"  and {len(paths) - _LISTED_FILES:,} more") if len(paths) > _LISTED_FILES else []),
            *(prose(f"Left alone, because you edited them since: {some(kept)}", WARNING) if kept else []),
        ]

    def on_confirm(log: Log, _note: str) -> Done:
        paths, kept = rewinding.rewind(log, run.id, step)
        return Done(f"Restored {some(paths) or 'nothing'}." + (f" Left alone: {some(kept)}." if kept else ""))

    title = f"Rewind run {run.id} to {f'step {step}' if step else 'the start'}?"
    return Confirm(selection.pool, title, selection.pool.change(plan), "rewind", on_confirm)


def forget(selection: Selection) -> Confirm:
    run = selection.run

    def on_confirm(log: Log, _note: str) -> Done:
        forgetting.forget(log, run.id)
        return Done(f"Forgot run {run.id}.")

    text = "Its events and snapshots are deleted for good, so it cannot be resumed or rewound. Your files stay."
    text += f" So does its branch, {run.branch}." if run.branch else ""
    return Confirm(selection.pool, f"Forget run {run.id}?", [*about(run), *prose(text)], "forget it", on_confirm)


def halt(selection: Selection) -> Confirm:
    if selection.table.halted:
        return _lift_halt(selection)

    def on_confirm(log: Log, _note: str) -> Done:
        stopped = stopping.halt(log, telling.author())
        return Done(f"Halted: stopped {count(len(stopped), 'run')}. Nothing starts until H lifts it.")

    text = "Every run and watch is stopped, and none can start until the halt is lifted."
    body = [*prose(text), *listed(selection.table.group(Group.LIVE))]
    return Confirm(selection.pool, "Halt everything?", body, "halt", on_confirm)


def _lift_halt(selection: Selection) -> Confirm:
    def on_confirm(log: Log, _note: str) -> Done:
        stopping.lift_halt(log, telling.author())
        return Done("Runs can start again.")

    body = prose("Runs can then start again. Those that were stopped wait for you to resume them.")
    return Confirm(selection.pool, "Lift the halt?", body, "lift it", on_confirm)
