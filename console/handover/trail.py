"""Reads a run's events into its trail: what was asked, done and attempted, and the exact point it has come to."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct, field

from ...agent.prompts.goal_text import describe
from ...store import events as ev
from ...store.goal.contract import Goal
from ...store.records import ESCALATE_AT, REVIEW, Call
from ...store.state.summary import Summary
from ...store.text import clip, shorten, some

LAST_CALLS = 5
OUTPUT_LIMIT = 3_000


class Version(Struct):
    version: int
    objective: str
    constraints: tuple[str, ...]
    escalate_at: tuple[str, ...]
    evidence: dict[str, str]
    author: str = ""
    reason: str = ""
    diff: str = ""
    weakenings: tuple[str, ...] = ()


class Moment(Struct):
    step: int
    what: str


class Attempt(Struct):
    """Something that was tried and did not work, however many times."""

    what: str
    outcome: str
    first_step: int
    last_step: int
    times: int = 1


class Best(Struct):
    """The first step that came nearest to the goal, by the mean progress of the required evidence."""

    step: int = 0
    progress: float = 0
    progress_now: float = 0


class Trail(Struct):
    asked: list[Version] = []
    progress: list[Moment] = []  # each time that evidence came nearer
    actions: list[Moment] = []  # calls that may have acted outside the workspace, where no rewind reaches
    unknown: list[Moment] = []  # calls that were cut off
    operator: list[Moment] = []  # a person's answers, edits and rewinds
    attempted: list[Attempt] = []
    last_calls: list[Moment] = []
    stopped_at: str = "before the first step"
    worker_said: Moment | None = None  # its own words, which nothing has verified
    check_output: dict[str, str] = {}  # of the checks that are not met
    stale: list[str] = []  # evidence that was last checked on other files than the latest
    veto: str = ""  # the review's objection to the latest files
    best: Best = field(default_factory=Best)


def read_trail(entries: Iterable[ev.Entry], summary: Summary) -> Trail:
    reader = _Reader(summary)
    for entry in entries:
        if entry.seq > summary.seq:  # a live run goes on meanwhile
            break
        reader.read(entry)
    return reader.finish()


class _Reader:
    def __init__(self, summary: Summary) -> None:
        self._summary, self._trail = summary, Trail()
        self._goal = summary.goal
        self._step = 0
        self._running: ev.ToolCalled | None = None
        self._attempts: dict[str, Attempt] = {}
        self._results: dict[str, ev.Checked | ev.Judged] = {}
        self._nearest: dict[str, float] = {}

    def read(self, entry: ev.Entry) -> None:
        self._step = entry.step
        self._trail.stopped_at = _whereabouts(entry) or self._trail.stopped_at
        self._follow_operator(entry.event, entry.version)
        self._follow_worker(entry.event)
        self._follow_evidence(entry.event)

    def finish(self) -> Trail:
        trail, tree = self._trail, self._summary.tree
        if self._running:
            trail.last_calls.append(self._now(f"{_label(self._running.call)} → no result"))
        del trail.last_calls[:-LAST_CALLS]
        trail.attempted = list(self._attempts.values())
        trail.best.progress_now = self._score()
        for name, result in self._results.items():
            if name in self._summary.evidence and result.tree != tree:
                trail.stale.append(name)
            if isinstance(result, ev.Checked) and result.state != "met" and result.output.strip():
                trail.check_output[name] = clip(result.output.strip(), OUTPUT_LIMIT)
            if isinstance(result, ev.Judged) and name == REVIEW and not result.met and result.tree == tree:
                trail.veto = result.explanation
        return trail

    def _follow_operator(self, event: ev.Event, version: int) -> None:
        match event:
            case ev.RunStarted() | ev.Replanned():
                self._trail.asked.append(_version(version, event))
                if _measure(event.goal) != _measure(self._goal):
                    self._trail.best, self._nearest, self._results = Best(self._step), {}, {}
                self._goal = event.goal
            case ev.Approved() | ev.Denied():
                verb = "approved" if isinstance(event, ev.Approved) else "denied"
                self._by_operator(f"{event.author} {verb}: {event.request.summary}", event.note)
            case ev.Resumed():
                self._by_operator(f"{event.author} resumed it", event.note)
            case ev.OperatorEdited():
                self._by_operator(f"edited outside the run: {some([file.path for file in event.files])}")
            case ev.Restored(purpose="rewind", paths=paths) if paths:
                self._by_operator(f"rewound: {some(paths)}")

    def _follow_worker(self, event: ev.Event) -> None:
        match event:
            case ev.Replied() if event.text:
                self._trail.worker_said = self._now(clip(event.text, OUTPUT_LIMIT))
            case ev.ToolCalled(call=call):
                self._running = event
                if event.approved:
                    del self._trail.last_calls[-1:]  # it was listed as held
                if call.tool == "finish":
                    self._trail.worker_said = self._now(clip(str(call.args.get("summary", "")), OUTPUT_LIMIT))
            case ev.ToolReturned() if self._running:
                self._returned(self._running, event)
                self._running = None
            case ev.Escalated(request=request) if request and request.call:
                self._trail.last_calls.append(self._now(f"{_label(request.call)} → held for you"))
            case ev.StepEnded(refuted=True):
                self._attempt("a claim that it was done", "refuted by the evidence")

    def _follow_evidence(self, event: ev.Event) -> None:
        match event:
            case ev.Checked():
                self._result(event.evidence, event, event.summary)
            case ev.Judged(question=question) if question != ESCALATE_AT:
                self._result(question, event, event.explanation)
                if not event.met:
                    self._attempt(f"the evaluator on {question.lstrip('@')}", f"no: {event.explanation}")
            case ev.BaselineTaken() | ev.StepEnded() if self._score() > self._trail.best.progress:
                self._trail.best = Best(self._step, self._score())

    def _returned(self, called: ev.ToolCalled, result: ev.ToolReturned) -> None:
        trail, what = self._trail, _label(called.call)
        outcome = "outcome unknown" if result.unknown else "ok" if result.ok else "failed"
        trail.last_calls.append(self._now(f"{what} → {outcome}"))
        if result.unknown:
            trail.unknown.append(self._now(what))
        elif not result.ok:
            self._attempt(what, _gist(result))
        tool = self._goal.tool(result.tool)
        may_act_outside = tool and (tool.effect or tool.irreversible or tool.writes or tool.network)
        if called.approved or (may_act_outside and result.effect not in (None, "already")):
            trail.actions.append(self._now(f"{what} → {_EFFECTS.get(result.effect or '', outcome)}"))

    def _result(self, name: str, result: ev.Checked | ev.Judged, summary: str) -> None:
        self._results[name], progress = result, _progress(result)
        before = self._nearest.setdefault(name, progress if isinstance(result, ev.Checked) else 0)
        if progress > before and name != REVIEW:
            self._nearest[name] = progress
            self._trail.progress.append(self._now(f"{name}{' met' * (progress == 1)}: {shorten(summary, 160)}"))

    def _score(self) -> float:
        found = [self._results.get(item.id) for item in self._goal.required]
        return sum(_progress(result) for result in found if result) / len(found)

    def _attempt(self, what: str, outcome: str) -> None:
        earlier = self._attempts.pop(what, None)
        first_step, times = (earlier.first_step, earlier.times + 1) if earlier else (self._step, 1)
        self._attempts[what] = Attempt(what, shorten(outcome, 160), first_step, self._step, times)

    def _by_operator(self, what: str, note: str = "") -> None:
        self._trail.operator.append(self._now(f"{what} · “{note}”" if note else what))

    def _now(self, what: str) -> Moment:
        return Moment(self._step, what)


_EFFECTS = {"verified": "took effect", "unchecked": "reported success", "false_report": "reported success falsely"}


def _whereabouts(entry: ev.Entry) -> str | None:
    """Where a run is, if this is the last event that it has logged."""
    step = entry.step
    match event := entry.event:
        case ev.Reserved():
            return f"in step {step}, waiting for the {event.role}"
        case ev.ModelFailed():
            return f"waiting for the {event.role}, {f'after step {step}' if step else 'before the first step'}"
        case ev.Replied():
            return f"in step {step}, after the worker's reply"
        case ev.ToolCalled(call=call):
            return f"in step {step}, during `{_label(call)}`"
        case ev.ToolReturned(unknown=False) if event.seconds:
            return f"in step {step}, after its `{event.tool}` call"
        case ev.CheckBegan():
            return f"{f'in step {step}' if step else 'at the baseline'}, while checking {event.evidence}"
        case ev.Checked() | ev.Judged() | ev.StepEnded():
            return f"after step {step}" if step else "before the first step"
    return None


def _version(number: int, event: ev.RunStarted | ev.Replanned) -> Version:
    goal = event.goal
    evidence = {
        item.id: describe(item, reveal=True) + " (hidden)" * item.hidden + " (optional)" * (item not in goal.required)
        for item in goal.success_evidence
    }
    contract = number, goal.objective, goal.constraints, goal.escalate_at, evidence
    if isinstance(event, ev.RunStarted):
        return Version(*contract)
    return Version(*contract, event.author, event.reason, event.diff, event.weakenings)


def _measure(goal: Goal) -> object:
    return goal.success_evidence, goal.done_condition


def _progress(result: ev.Checked | ev.Judged) -> float:
    return result.progress if isinstance(result, ev.Checked) else float(result.met)


def _label(call: Call) -> str:
    return f"{call.tool} {shorten(call.subject, 80)}".strip()


def _gist(result: ev.ToolReturned) -> str:
    """A command says last how it failed, and anything else first."""
    lines = result.text.strip().splitlines() or [""]
    return " ".join(lines[-2:]) if result.tool == "shell" and not lines[0].startswith("Refused.") else lines[0]
