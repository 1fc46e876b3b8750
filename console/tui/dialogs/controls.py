"""The dialogs that stop, rewind, forget and halt. A yes calls the function that the matching command calls."""

from ....agent.control import forgetting, rewinding, stopping, telling
from ....store.errors import UserError
from ....store.log.database import Log
from ....store.log.watches import Watch
from ....store.text import count, shorten, some
from ...listing.rows import Group
from ..selection import Selection
from ..styled import GAP, WARNING, Paragraph, prose
from .confirm import Confirm, Done
from .dialog import listed, objective

_LISTED_FILES = 200


def stop(selection: Selection) -> Confirm:
    if isinstance(selection.subject, Watch):
        return _end_watch(selection, selection.subject)
    run = selection.run

    def on_confirm(log: Log, _note: str) -> Done:
        status = stopping.stop(log, run.id).status
        return Done("" if status == "stopped" else f"Run {run.id} had already ended: {status}.")

    effect = "Its commands are ended at once. The files stay as they are"
    if run.status == "queued":
        effect = "It is taken out of the queue"
    body = [objective(run), prose(f"{effect}, and r resumes it.")]
    return Confirm(f"Stop run {run.id}?", body, "stop it", on_confirm)


def _end_watch(selection: Selection, watch: Watch) -> Confirm:
    def on_confirm(log: Log, _note: str) -> Done:
        stopping.stop_watch(log, watch)
        return Done()

    goal = prose(shorten(watch.started.goal.objective, 200), "bold")
    body = [goal, GAP, prose("It starts no more cycles, and a cycle that is running is stopped.")]
    return Confirm(f"End watch {watch.id}?", body, "end it", on_confirm)


def rewind(selection: Selection) -> Confirm:
    run = selection.run
    step = run.summary.spent.steps
    if selection.step is not None:
        step = min(selection.step, step)
    when = f"after step {step}" if step else "at the start"

    def plan(log: Log) -> list[Paragraph]:
        paths, kept = rewinding.plan_rewind(log, run.id, step)
        if not paths:
            raise UserError(f"The files are already as they were {when}. Choose an earlier step in the timeline.")
        body = [objective(run), prose(f"{count(len(paths), 'file')} will be put back as {when}:")]
        body += [prose(path, "bold", "  ") for path in paths[:_LISTED_FILES]]
        if len(paths) > _LISTED_FILES:
            body.append(prose(f"  and {len(paths) - _LISTED_FILES:,} more"))
        if kept:
            body.append(prose(f"Left alone, because you edited them since: {some(kept)}", WARNING))
        return body

    def on_confirm(log: Log, _note: str) -> Done:
        paths, kept = rewinding.rewind(log, run.id, step)
        left_alone = f" Left alone: {some(kept)}." if kept else ""
        return Done(f"Restored {some(paths) or 'nothing'}.{left_alone}")

    target = f"step {step}" if step else "the start"
    dialog = Confirm(f"Rewind run {run.id} to {target}?", plan, "rewind", on_confirm)
    dialog.body_only_reads = False  # planning takes a snapshot
    return dialog


def forget(selection: Selection) -> Confirm:
    run = selection.run

    def on_confirm(log: Log, _note: str) -> Done:
        forgetting.forget(log, run.id)
        return Done(f"Forgot run {run.id}.")

    def body(log: Log) -> list[Paragraph]:
        text = "Its events and snapshots are deleted for good, so it cannot be resumed or rewound. Your files stay."
        if run.branch:
            text += f" So does its branch, {run.branch}."
        paragraphs = [objective(run), prose(text)]
        only_there = forgetting.only_in_its_snapshots(log, run.id)
        if only_there:
            paragraphs.append(prose(f"Only its snapshots still hold your version of {some(only_there, 20)}.", WARNING))
        return paragraphs

    return Confirm(f"Forget run {run.id}?", body, "forget it", on_confirm)


def halt(selection: Selection) -> Confirm:
    if selection.table.halted:
        return _lift_halt(selection)

    def on_confirm(log: Log, _note: str) -> Done:
        stopped = stopping.halt(log, telling.author())
        return Done(f"Halted: stopped {count(len(stopped), 'run')}. Nothing starts until H lifts it.")

    text = "Every run and watch is stopped, and none can start until the halt is lifted."
    body = [prose(text), *listed(selection.table.group(Group.LIVE))]
    return Confirm("Halt everything?", body, "halt", on_confirm)


def _lift_halt(selection: Selection) -> Confirm:
    def on_confirm(log: Log, _note: str) -> Done:
        stopping.lift_halt(log, telling.author())
        return Done("Runs can start again.")

    body = [prose("Runs can then start again. Those that were stopped wait for you to resume them.")]
    return Confirm("Lift the halt?", body, "lift it", on_confirm)
