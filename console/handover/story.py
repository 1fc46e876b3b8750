"""A run's story, read from its events: what was asked, done and attempted, and the exact point it has come to."""

from statistics import fmean

from msgspec import Struct, field

from ...agent.workers.prompts.goal_text import describe
from ...store import events as ev
from ...store.log.batches import total_cap
from ...store.log.database import Log
from ...store.log.queue import Queue
from ...store.records import ESCALATE_AT, OTHERS, REVIEW, Call
from ...store.state.run import RunState
from ...store.state.summary import Summary, begin
from ...store.text import clip, shorten, some
from ..listing.rows import is_unclaimed

LAST_CALLS = 5
OUTPUT_LIMIT = 3_000
_EFFECTS = {"verified": "took effect", "unchecked": "reported success", "false_report": "reported success falsely"}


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


class Story(Struct, rename={"outside_effects": "actions"}):
    """Each field is a key of the handover's JSON."""

    asked: list[Version] = []
    progress: list[Moment] = []  # each time that evidence came nearer
    outside_effects: list[Moment] = []  # calls that may have acted outside the workspace, where no rewind reaches
    unknown: list[Moment] = []  # calls that were cut off
    refused_hosts: list[str] = []  # those that the proxy turned commands away from
    operator: list[Moment] = []  # a person's answers, edits and rewinds
    attempted: list[Attempt] = []
    last_calls: list[Moment] = []
    stopped_at: str = "before the first step"
    worker_said: Moment | None = None  # its own words, which nothing has verified
    check_output: dict[str, str] = {}  # of the checks that are not met
    stale: list[str] = []  # evidence that was last checked on other files than the latest
    veto: str = ""  # the review's objection to the latest files
    unclaimed: bool = False  # the evidence was accepted, though the worker never claimed success
    put_back: tuple[int, int] | None = None  # the files went back to the first step's state, from the second's
    unread: bool = False  # the worker has not read the latest message or replan
    held: str = ""  # what a person must do before this queued run can start
    total_usd: float | None = None  # the cap over the runs that were queued with it
    best: Best = field(default_factory=Best)


def read_story(log: Log, summary: Summary) -> Story:
    reader = None
    for entry in log.read(summary.id):
        if entry.seq > summary.seq:  # a live run goes on meanwhile
            break
        reader = reader or _Reader(begin(entry, RunState))
        reader.read(entry)
    story = reader.finish() if reader else Story()
    story.unclaimed = is_unclaimed(log, summary)
    if summary.queued:
        held = Queue(log).why_held(summary.id)
        story.held = held.why if held else ""
    cap = total_cap(log, summary.batch) if summary.batch else None
    story.total_usd = float(cap) if cap else None
    return story


class _Reader:
    """Notes what each event adds to the story. All that is known of the present comes from the run's own fold."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._story = Story()
        self._step = 0
        self._met_in_step = 0
        self._failed: Attempt | None = None  # the call that has just failed
        self._attempts: dict[str, Attempt] = {}

    def read(self, entry: ev.Entry) -> None:
        self._step = entry.step
        self._story.stopped_at = _position(entry) or self._story.stopped_at
        self._follow_goal(entry.event, entry.version)
        self._follow_operator(entry.event)
        self._follow_worker(entry.event)
        self._follow_evidence(entry.event)
        self._state.apply(entry)  # last, so that the methods above see the state before the event

    def finish(self) -> Story:
        story = self._story
        state = self._state
        if call := self._running():
            story.last_calls.append(self._now(f"{_label(call)} → no result"))
        del story.last_calls[:-LAST_CALLS]
        story.attempted = list(self._attempts.values())
        story.best.progress_now = self._score()
        story.unread = state.unread
        if state.files.gone_back:
            story.put_back = self._met_in_step, state.spent.steps
        for name, (met, _, result) in state.checks.findings.items():
            if name in state.evidence and result.tree != state.tree:
                story.stale.append(name)
            if isinstance(result, ev.Checked) and not met and result.output.strip():
                story.check_output[name] = clip(result.output.strip(), OUTPUT_LIMIT)
            if isinstance(result, ev.Judged) and name == REVIEW and not met and result.tree == state.tree:
                story.veto = result.explanation
        return story

    def _follow_goal(self, event: ev.Event, version: int) -> None:
        if isinstance(event, ev.RunStarted | ev.Replanned):
            self._story.asked.append(_version(version, event))
            old = self._state.goal
            new = event.goal
            if (old.success_evidence, old.done_condition) != (new.success_evidence, new.done_condition):
                self._story.best = Best(self._step)

    def _follow_operator(self, event: ev.Event) -> None:
        match event:
            case ev.Approved() | ev.Denied():
                verb = "approved" if isinstance(event, ev.Approved) else "denied"
                self._by_operator(f"{event.author} {verb}: {event.request.summary}", event.note)
            case ev.Resumed():
                self._by_operator(f"{event.author} resumed it", event.note)
            case ev.Messaged():
                self._by_operator(f"{event.author} told the worker", event.text)
            case ev.OperatorEdited():
                self._by_operator(f"edited outside the run: {some([file.path for file in event.files])}")
            case ev.AuthorUnknown():
                files = some([file.path for file in event.files])
                self._by_operator(f"perhaps you, and perhaps a command, changed {files}; a rewind leaves that alone")
            case ev.Restored(purpose="rewind" | "bring_back", paths=paths) if paths:
                self._by_operator(f"rewound: {some(paths)}")

    def _follow_worker(self, event: ev.Event) -> None:
        match event:
            case ev.Replied() if event.text:
                self._story.worker_said = self._now(clip(event.text, OUTPUT_LIMIT))
            case ev.HostRefused(host=host) if host not in self._story.refused_hosts:
                self._story.refused_hosts.append(host)
            case ev.ToolCalled(call=call):
                if event.approved:
                    del self._story.last_calls[-1:]  # it was listed as held
                if call.tool == "finish":
                    self._story.worker_said = self._now(clip(str(call.args.get("summary", "")), OUTPUT_LIMIT))
            case ev.ToolReturned() if call := self._running():
                self._returned(call, event)
            case ev.Escalated(request=request) if request and request.call:
                self._story.last_calls.append(self._now(f"{_label(request.call)} → held for you"))
            case ev.Refused() if self._failed:  # it is logged after the call's result
                self._failed.outcome = shorten(f"Refused. {event.reason}", 160)
                self._failed = None
            case ev.CheckBegan() | ev.Reserved():
                self._failed = None
            case ev.StepEnded(refuted=True):
                self._attempt("a claim that it was done", "refuted by the evidence")

    def _follow_evidence(self, event: ev.Event) -> None:
        match event:
            case ev.Checked() if event.evidence != OTHERS:
                self._note_progress(event.evidence, event.progress, event.summary, first=event.progress)
            case ev.Judged(question=question) if question != ESCALATE_AT:
                self._note_progress(question, float(event.met), event.explanation, first=0)
                if not event.met:
                    who = "the review" if question == REVIEW else f"the evaluator on {question}"
                    self._attempt(who, f"no: {event.explanation}")
            case ev.GoalMet():
                self._met_in_step = self._step
            case ev.BaselineTaken() | ev.StepEnded() if self._score() > self._story.best.progress:
                self._story.best = Best(self._step, self._score())

    def _running(self) -> Call | None:
        step = self._state.step
        return step.queue[0] if step and step.running else None

    def _returned(self, call: Call, result: ev.ToolReturned) -> None:
        story = self._story
        what = _label(call)
        outcome = "ok" if result.ok else "failed"
        if result.unknown:
            outcome = "outcome unknown"
        self._failed = None
        story.last_calls.append(self._now(f"{what} → {outcome}"))
        if result.unknown and not result.ok:  # else an outside agent only never reported the result
            story.unknown.append(self._now(what))
        elif not result.ok:
            self._attempt(what, _gist(result))
            self._failed = self._attempts[what]
        tool = self._state.goal.tool(result.tool)
        may_act_outside = tool and (tool.effect or tool.irreversible or tool.writes or tool.network)
        if self._state.call_approved or (may_act_outside and result.effect not in (None, "already")):
            story.outside_effects.append(self._now(f"{what} → {_EFFECTS.get(result.effect or '', outcome)}"))

    def _note_progress(self, name: str, progress: float, summary: str, *, first: float) -> None:
        """`first` is what a first result is compared with."""
        if progress > self._state.checks.best.get(name, first) and name != REVIEW:
            label = f"{name} met" if progress == 1 else name
            self._story.progress.append(self._now(f"{label}: {shorten(summary, 160)}"))

    def _score(self) -> float:
        return fmean(self._state.evidence[item.id].progress for item in self._state.goal.required)

    def _attempt(self, what: str, outcome: str) -> None:
        attempt = Attempt(what, shorten(outcome, 160), self._step, self._step)
        earlier = self._attempts.pop(what, None)
        if earlier:
            attempt.first_step = earlier.first_step
            attempt.times += earlier.times
        self._attempts[what] = attempt

    def _by_operator(self, what: str, note: str = "") -> None:
        self._story.operator.append(self._now(f"{what} · “{note}”" if note else what))

    def _now(self, what: str) -> Moment:
        return Moment(self._step, what)


def _position(entry: ev.Entry) -> str | None:
    """Where a run is, if this is the last event that it has logged."""
    step = entry.step
    between_steps = f"after step {step}" if step else "before the first step"
    match event := entry.event:
        case ev.Reserved():
            return f"in step {step}, waiting for the {event.role}"
        case ev.ModelFailed():
            return f"waiting for the {event.role}, {between_steps}"
        case ev.Replied():
            return f"in step {step}, after the worker's reply"
        case ev.ToolCalled(call=call):
            return f"in step {step}, during `{_label(call)}`"
        case ev.ToolReturned(unknown=False) if event.seconds:
            return f"in step {step}, after its `{event.tool}` call"
        case ev.CheckBegan():
            when = f"in step {step}" if step else "at the baseline"
            return f"{when}, while checking {event.evidence}"
        case ev.ReviewerCalled(call=call):
            return f"in the review of step {step}, during `{_label(call)}`"
        case ev.Checked() | ev.Judged() | ev.StepEnded():
            return between_steps
    return None


def _version(number: int, event: ev.RunStarted | ev.Replanned) -> Version:
    goal = event.goal
    evidence = {item.id: describe(item, reveal=True) for item in goal.success_evidence}
    for item in goal.success_evidence:
        if item.hidden:
            evidence[item.id] += " (hidden)"
        if item not in goal.required:
            evidence[item.id] += " (optional)"
    contract = number, goal.objective, goal.constraints, goal.escalate_at, evidence
    if isinstance(event, ev.RunStarted):
        return Version(*contract)
    return Version(*contract, event.author, event.reason, event.diff, event.weakenings)


def _label(call: Call) -> str:
    return f"{call.tool} {shorten(call.subject, 80)}".strip()


def _gist(result: ev.ToolReturned) -> str:
    """The line that says why a call failed: the end of a command's output, or the start of any other result."""
    lines = result.text.strip().splitlines() or [""]
    return " ".join(lines[-2:]) if result.tool == "shell" else lines[0]
