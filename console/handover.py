"""The handover: what a person needs in order to pick up a run, gathered from the log with no model call."""

from __future__ import annotations

from collections import deque
from contextlib import suppress

import msgspec
from msgspec import Struct

from ..agent.contract import describe
from ..agent.control.answers import why_not_resume
from ..agent.control.history import changed_files
from ..agent.control.launch import crash_report
from ..store import events as ev
from ..store.errors import UserError
from ..store.log import Log
from ..store.records import Call, FileChange, Json
from ..store.runs import Run
from ..store.text import brief, clip

MOST_ATTEMPTS = 200


class Version(Struct):
    version: int
    objective: str
    constraints: tuple[str, ...]
    evidence: dict[str, str]
    author: str = ""
    reason: str = ""
    weakenings: tuple[str, ...] = ()


class Attempt(Struct):
    """Something that was tried and did not work, however many times."""

    what: str
    outcome: str
    first_step: int
    last_step: int
    times: int = 1


class Best(Struct):
    step: int
    progress: float  # the mean over the required evidence


class Way(Struct):
    """A command that goes on from here."""

    command: str
    purpose: str


class Handover(Struct):
    asked: list[Version] = []
    done: tuple[FileChange, ...] = ()
    operator_edits: list[str] = []
    attempted: list[Attempt] = []
    last_calls: list[str] = []
    stopped_at: str = ""
    worker_said: str = ""  # its own words, which nothing has verified
    check_output: dict[str, str] = {}
    best: Best | None = None  # only if it is better than the last state
    risks: tuple[str, ...] = ()
    crash: str = ""
    next: list[Way] = []

    def as_json(self, run: Run) -> Json:
        return {"run": run.as_json(), **msgspec.to_builtins(self)}


def gather(log: Log, run: Run) -> Handover:
    reader = _Reader(run)
    for entry in log.read(run.id):
        reader.read(entry)
    handover, ending = reader.finish(), run.summary.ending
    with suppress(OSError, UserError):  # without the snapshots, the log alone still makes a handover
        handover.done = changed_files(log, run.summary)
    handover.risks = ending.risks if ending else ()
    handover.crash = crash_report(log.home, run.id) if run.status == "crashed" else ""
    handover.next = _ways_on(run, handover)
    return handover


class _Reader:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._handover = Handover()
        self._attempts: dict[str, Attempt] = {}
        self._calls = deque[str](maxlen=5)
        self._running: Call | None = None
        self._progress: dict[str, float] = {}
        self._best = Best(0, 0)
        self._where = "before the first step"

    def read(self, entry: ev.Entry) -> None:
        handover, step = self._handover, entry.step
        match event := entry.event:
            case ev.RunStarted() | ev.Replanned():
                self._version(entry.version, event)
            case ev.OperatorEdited():
                handover.operator_edits += [f.path for f in event.files if f.path not in handover.operator_edits]
            case ev.Reserved():
                self._where = f"in step {step}, waiting for the {event.role}"
            case ev.Replied():
                self._where = f"in step {step}, after the worker's reply"
                handover.worker_said = event.text or handover.worker_said
            case ev.ToolCalled(call=call):
                self._running, self._where = call, f"in step {step}, during `{call.tool}`, whose outcome is unknown"
                handover.worker_said = (
                    str(call.args.get("summary", "")) if call.tool == "finish" else handover.worker_said
                )
            case ev.ToolReturned() if self._running:
                self._returned(self._running, event, step)
            case ev.CheckBegan():
                self._where = f"{f'in step {step}' if step else 'at the baseline'}, while checking {event.evidence}"
            case ev.Checked():
                self._progress[event.evidence] = event.progress
                self._where = f"after step {step}" if step else "before the first step"
                handover.check_output[event.evidence] = (
                    "" if event.state == "met" else clip(event.output.strip(), 3_000)
                )
            case ev.Judged():
                self._progress[event.question] = float(event.met)
                self._where = f"after step {step}"
                if not event.met:
                    self._attempt(f"the evaluator on {event.question.lstrip('@')}", f"no: {event.explanation}", step)
            case ev.StepEnded():
                self._step_ended(event, step)
            case ev.Escalated(request=request) if request and request.call:
                self._calls.append(f"step {step}: {request.call.tool} {brief(request.call.subject, 80)} → held for you")

    def finish(self) -> Handover:
        handover = self._handover
        if self._running:
            self._calls.append(f"{self._running.tool} {brief(self._running.subject, 80)} → outcome unknown")
        handover.attempted, handover.last_calls = list(self._attempts.values()), list(self._calls)
        handover.stopped_at = self._where
        handover.check_output = {
            k: v for k, v in handover.check_output.items() if v and k in self._run.summary.evidence
        }
        handover.best = self._best if self._best.step and self._best.progress > self._score() else None
        return handover

    def _version(self, number: int, event: ev.RunStarted | ev.Replanned) -> None:
        goal = event.goal
        evidence = {item.id: describe(item, reveal=True) for item in goal.success_evidence}
        version = Version(number, goal.objective, goal.constraints, evidence)
        if isinstance(event, ev.Replanned):
            version.author, version.reason, version.weakenings = event.author, event.reason, event.weakenings
        self._handover.asked.append(version)

    def _returned(self, call: Call, result: ev.ToolReturned, step: int) -> None:
        what, self._running = f"{call.tool} {brief(call.subject, 80)}", None
        self._calls.append(
            f"step {step}: {what} → {'outcome unknown' if result.unknown else 'ok' if result.ok else 'failed'}"
        )
        if not result.unknown:
            self._where = f"in step {step}, after `{call.tool}`"
        if not result.ok:
            lines = result.text.strip().splitlines() or [""]
            self._attempt(
                what, " ".join(lines[-2:]) if call.tool == "shell" and lines[0][:8] != "Refused." else lines[0], step
            )

    def _step_ended(self, event: ev.StepEnded, step: int) -> None:
        self._where = f"after step {step}"
        if event.refuted:
            self._attempt("a claim that it was done", "refuted by the evidence", step)
        if self._score() > self._best.progress:
            self._best = Best(step, self._score())

    def _score(self) -> float:
        required = self._run.summary.goal.required
        return sum(self._progress.get(item.id, 0) for item in required) / len(required)

    def _attempt(self, what: str, outcome: str, step: int) -> None:
        earlier = self._attempts.pop(what, None)
        first_step, times = (earlier.first_step, earlier.times + 1) if earlier else (step, 1)
        self._attempts[what] = Attempt(what, brief(outcome, 160), first_step, step, times)
        if len(self._attempts) > MOST_ATTEMPTS:
            del self._attempts[next(iter(self._attempts))]


def _ways_on(run: Run, handover: Handover) -> list[Way]:
    ending, pending = run.summary.ending, run.summary.pending
    reason = ending.reason if ending else None

    def way(words: str, purpose: str) -> Way:
        verb, _, options = words.partition(" ")
        return Way(f"goalkeep {verb} {run.id} {options}".strip(), purpose)

    replan = way(
        'replan --reason "…"', f"raise the {reason} cap and go on" if run.status == "budget" else "change the goal"
    )
    if run.status == "running":
        return [way("wait", "wait for its ending"), way("stop", "stop it")]
    if run.status == "success":
        return [way("diff", "review the change"), way("rewind --to 0", "undo it")] if handover.done else []
    if pending:
        grant = {"approval": "run it once and go on", "refusal": "allow it and go on", "signoff": "sign it off"}[
            pending.kind
        ]
        return [
            way(f"approve --request {pending.id}", grant),
            way('deny --note "…"', "refuse, and say what to do instead"),
        ]
    best = [way(f"rewind --to {handover.best.step}", "go back to the best attempt")] if handover.best else []
    if why_not_resume(run):
        return [replan, *best]
    if reason in ("provider", "environment", "daily_usd") or run.status in ("stopped", "crashed"):
        return [way("resume", "go on" if reason is None else "go on, once that is put right"), *best]
    resume = way('resume --note "…"', "answer it" if reason == "question" else "go on under the same goal, with a hint")
    return [replan, resume, *best] if reason == "replan" or run.status == "impossible" else [resume, replan, *best]
