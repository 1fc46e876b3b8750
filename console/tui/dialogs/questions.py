"""The question that each changing key asks, and the deed that a yes does. The deeds are the commands' own."""

from __future__ import annotations

from ....agent.control import answers, history, stopping
from ....store.errors import UserError
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.log.watches import Watch
from ....store.records import Request
from ....store.text import count, shorten, some
from ..board import Rank
from ..highlight import patch
from ..ink import MUTED, WARNING, Passage, line, prose, verbatim
from ..scene import Scene
from .confirm import Confirm, Done, Note

GAP = Passage()
_LISTED_FILES = 200


def stop(scene: Scene) -> Confirm:
    if isinstance(scene.subject, Watch):
        return _end_watch(scene, scene.subject)
    run = scene.run

    def deed(log: Log, _note: str) -> Done:
        status = stopping.stop(log, run.id).status
        return Done("" if status == "stopped" else f"Run {run.id} had already ended: {status}.")

    body = [*_about(run), *prose("Its commands are ended at once. The files stay as they are, and r resumes it.")]
    return Confirm(scene.desk, f"Stop run {run.id}?", body, "stop it", deed)


def _end_watch(scene: Scene, watch: Watch) -> Confirm:
    def deed(log: Log, _note: str) -> Done:
        stopping.stop_watch(log, watch)
        return Done()

    objective = prose(shorten(watch.started.goal.objective, 200), "bold")
    body = [*objective, GAP, *prose("It starts no more cycles, and a cycle that is running is stopped.")]
    return Confirm(scene.desk, f"End watch {watch.id}?", body, "end it", deed)


def approve(scene: Scene) -> Confirm:
    run, request = scene.run, scene.request

    def deed(log: Log, note: str) -> Done:
        answers.approve(log, run.id, request_id=request.id, note=note)
        return Done(f"Approved. Run {run.id} goes on.")

    verb = {"approval": "approve, once", "refusal": "allow it", "signoff": "sign it off"}[request.kind]
    note = Note("A note for the worker (optional)", enter_confirms=False)
    return Confirm(scene.desk, f"Approve for run {run.id}?", scene.desk.read(_asked, run, request), verb, deed, note)


def deny(scene: Scene) -> Confirm:
    run, request = scene.run, scene.request

    def deed(log: Log, note: str) -> Done:
        answers.deny(log, run.id, request_id=request.id, note=note)
        return Done(f"Denied. Run {run.id} goes on under your note." if note.strip() else "")

    note = Note("What to do instead. With no note, the run is stopped")
    return Confirm(scene.desk, f"Deny for run {run.id}?", scene.desk.read(_asked, run, request), "deny", deed, note)


def _asked(_log: Log, run: Run, request: Request) -> list[Passage]:
    """Why it asks, and all of what it asks: nothing is cut, and a command is shown character for character."""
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


def resume(scene: Scene) -> Confirm:
    run, ending = scene.run, scene.run.summary.ending

    def deed(log: Log, note: str) -> Done:
        answers.resume(log, run.id, note=note)
        return Done(f"Run {run.id} goes on.")

    asks = ending is not None and ending.reason == "question"
    why = ending.message if ending else "The runner died. A call that was cut off is not run again."
    body = [*_about(run), *(prose("The worker asks:", MUTED) if asks else []), *prose(why)]
    note = Note("Your answer" if asks else "A hint for the worker (optional)", first=True)
    return Confirm(scene.desk, f"Resume run {run.id}?", body, "resume", deed, note)


def rewind(scene: Scene) -> Confirm:
    run = scene.run
    step = min(run.summary.spent.steps if scene.step is None else scene.step, run.summary.spent.steps)
    when = f"after step {step}" if step else "at the start"

    def plan(log: Log) -> list[Passage]:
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

    def deed(log: Log, _note: str) -> Done:
        paths, kept = history.rewind(log, run.id, step)
        return Done(f"Restored {some(paths) or 'nothing'}." + (f" Left alone: {some(kept)}." if kept else ""))

    title = f"Rewind run {run.id} to {f'step {step}' if step else 'the start'}?"
    return Confirm(scene.desk, title, scene.desk.change(plan), "rewind", deed)


def forget(scene: Scene) -> Confirm:
    run = scene.run

    def deed(log: Log, _note: str) -> Done:
        history.forget(log, run.id)
        return Done(f"Forgot run {run.id}.")

    text = "Its events and snapshots are deleted for good, so it cannot be resumed or rewound. Your files stay."
    return Confirm(scene.desk, f"Forget run {run.id}?", [*_about(run), *prose(text)], "forget it", deed)


def halt(scene: Scene) -> Confirm:
    if scene.board.halted:
        return _lift_halt(scene)

    def deed(log: Log, _note: str) -> Done:
        stopped = stopping.halt(log, answers.author())
        return Done(f"Halted: stopped {count(len(stopped), 'run')}. Nothing starts until H lifts it.")

    live = [item for item in scene.board.briefs if item.rank == Rank.LIVE]
    body = [
        *prose("Every run and watch is stopped, and none can start until the halt is lifted."),
        *([GAP] if live else []),
        *(Passage(line((shorten(item.objective, 60), MUTED)), line((f"{item.id}  ", "bold"))) for item in live),
    ]
    return Confirm(scene.desk, "Halt everything?", body, "halt", deed)


def _lift_halt(scene: Scene) -> Confirm:
    def deed(log: Log, _note: str) -> Done:
        stopping.lift_halt(log, answers.author())
        return Done("Runs can start again.")

    body = prose("Runs can then start again. Those that were stopped wait for you to resume them.")
    return Confirm(scene.desk, "Lift the halt?", body, "lift it", deed)


def _about(run: Run) -> list[Passage]:
    return [*prose(shorten(run.summary.goal.objective, 200), "bold"), GAP]
