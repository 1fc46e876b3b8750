"""A run's whole state: a pure fold of its events. The runner keeps nothing else."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from msgspec import Struct, field

from . import events as ev
from .conversation import Conversation
from .observation import Observation
from .prices import Price
from .records import REVIEW, Call, Json, Layout, Move, Request, Role, TestOutcome
from .step import Step
from .stuck import Streaks
from .summary import Summary
from .text import brief

TIDY_STEPS = 3
RECENT_CALLS = 40


class Finding(NamedTuple):
    """The latest answer to one check or question."""

    met: bool
    seq: int
    event: ev.Checked | ev.Judged


class Checkpoint(NamedTuple):
    """A workspace state to go back to, and how many of the operator's edits it already holds."""

    tree: str
    edits: int


class WrapUp(Struct):
    """The evidence was met with no claim: the worker may tidy up until `last_step`."""

    good: Checkpoint
    last_step: int
    restored: bool = False


class PastCall(NamedTuple):
    step: int
    call: Call
    ok: bool
    text: str


class RunState(Summary, kw_only=True):
    env: dict[str, str] = {}
    goal_file: str | None = None
    script: Json | None = None
    prices: dict[str, Price] = {}

    # The worker
    conversation: Conversation | None = None
    step: Step | None = None
    news: list[ev.Event] = []  # what the worker has yet to be told
    notes: list[str] = []
    briefed: bool = False
    failures: int = 0  # model calls in a row that gave no reply
    retry_in: float | None = None
    cut_replies: int = 0
    unaffordable: dict[Role, str] = {}
    recent: deque[PastCall] = field(default_factory=lambda: deque[PastCall](maxlen=RECENT_CALLS))
    trail: list[Json] = []
    attempted: dict[str, bool] = {}  # calls of declared tools, and whether their outcome is known

    # The files
    layout: Layout | None = None
    checkpoints: dict[int, Checkpoint] = {}
    operator_edits: list[Move] = []
    accepted: list[Move] = []  # changes that a person made or allowed: the tests to hold the worker to
    restoring: ev.Restoring | None = None
    displaced: Move | None = None  # other files stand in for the worker's, for a trial run of the tests
    changed_lines: int = 0
    refusals: int = 0

    # The evidence
    findings: dict[str, Finding] = {}
    baselines: dict[str, dict[str, TestOutcome]] = {}
    best: dict[str, float] = {}
    failures_seen: set[str] = set()
    flaky: set[str] = set()
    rewrites: Counter[str] = field(default_factory=Counter[str])
    checking: str | None = None
    check_seconds: float = 0
    disturbed: int = 0  # the seq after which the world outside the workspace may have changed
    claim_seq: int = 0  # the latest claim, or reply with no call
    claim_open: bool = False
    refuted_claims: int = 0
    turned_met: bool = False
    wrap_up: WrapUp | None = None
    signed: str | None = None  # the snapshot that a person signed off

    # The monitor and the operator
    streaks: Streaks = field(default_factory=Streaks)
    escalation: ev.Escalated | None = None
    answer: ev.Approved | ev.Denied | None = None  # not yet carried out

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.tree, len(self.operator_edits))

    def apply(self, entry: ev.Entry) -> None:
        event, were_met, pending = entry.event, self._checks_met(), self.pending
        super().apply(entry)
        if self.conversation:
            self.conversation.apply(event)
        self._follow_operator(event, pending)
        self._follow_models(event)
        self._follow_calls(event)
        self._follow_files(event)
        self._follow_evidence(event)
        self._follow_monitor(event)
        self.turned_met |= self.baselined and not were_met and self._checks_met()

    def _checks_met(self) -> bool:
        return all(
            self.evidence and self.evidence[item.id].state == "met" for item in self.goal.required if item.is_code
        )

    def _follow_operator(self, event: ev.Event, pending: Request | None) -> None:
        match event:
            case ev.RunStarted():
                self.env, self.goal_file, self.script = event.env, event.goal_file, event.script
            case ev.Launched():
                self.prices, self.failures, self.retry_in, self.refusals = self.prices | event.prices, 0, None, 0
                self._start_afresh()
            case ev.Approved(request=request):
                if request.kind == "signoff":
                    self.signed = self.tree
                else:
                    self.answer = event
                self._hear(event, redirects=False)
            case ev.Denied(request=request):
                self.answer = event if request.in_place else None
                self._abandon("the operator denied this call or an earlier one in the same reply")
                self._hear(event, redirects=True)
            case ev.Resumed():
                self.disturbed = self.seq
                self._hear(event, redirects=bool(event.note))
            case ev.Replanned():
                self.prices, self.findings, self.best = self.prices | event.prices, {}, {}
                self.wrap_up = self.signed = self.escalation = self.answer = None
                self.news.append(event)
                self._abandon("the goal was replanned")
                self._start_afresh()
        if pending and isinstance(event, ev.Resumed):
            self._abandon("the operator did not approve it")

    def _start_afresh(self) -> None:
        self.streaks, self.unaffordable, self.briefed = Streaks(), {}, False
        self.rewrites.clear()

    def _hear(self, event: ev.Approved | ev.Denied | ev.Resumed, *, redirects: bool) -> None:
        self.news.append(event)
        if event.note:
            asked = f" (in answer to: {brief(self.ending.message, 300)})" if self.ending else ""
            self.notes.append(event.note + asked)
        if redirects:  # the worker must hear this before the run can end well
            self.claim_open, self.turned_met, self.wrap_up = False, False, None

    def _abandon(self, why: str) -> None:
        if self.step:
            self.step.abandoned = why

    def _follow_models(self, event: ev.Event) -> None:
        match event:
            case ev.ConversationOpened():
                self.conversation = Conversation(event, self.goal)
                self.streaks.forget_output()
            case ev.Told():
                if self.wrap_up and (self.claim_open or self.spent.steps >= self.wrap_up.last_step):
                    self.wrap_up = None  # the state that it fell back on no longer holds
                self.news, self.briefed, self.claim_open, self.turned_met = [], True, False, False
            case ev.Replied():
                self._begin_step(event)
            case ev.Judged():
                self.failures = 0
            case ev.ModelFailed():
                self.failures, self.retry_in = self.failures + 1, event.retry_in
            case ev.BackedOff():
                self.retry_in = None
            case ev.CapReached():
                self.unaffordable[event.role] = event.cap

    def _begin_step(self, reply: ev.Replied) -> None:
        calls = reply.calls
        self.step = Step(reply, self.seq, Observation(self.tree, self.tree, silent=not calls), calls)
        self.failures, self.briefed, self.turned_met = 0, False, False
        self.cut_replies += reply.stop_reason == "max_tokens"
        self.rewrites.clear()
        if not calls:
            self.news.append(reply)
        if not calls and reply.stop_reason in ("end_turn", "stop_sequence"):
            self.claim_seq, self.claim_open = self.seq, True

    def _follow_calls(self, event: ev.Event) -> None:
        match event:
            case ev.ToolCalled() if self.step:
                self.step.running, self.answer = True, None
            case ev.ToolReturned() if self.step:
                call = self.step.answer(event)
                self.answer = None
                self.recent.append(PastCall(self.spent.steps, call, event.ok, event.text))
                self.trail.append({"tool": call.tool, "args": call.args, "ok": event.ok})
                if event.effect:
                    self.disturbed, self.attempted[call.signature] = self.seq, event.effect != "unknown"
                if call.tool == "finish" and event.ok:
                    self.claim_seq, self.claim_open = self.seq, True
            case ev.Refused():
                self.refusals += 1
                self._abandon("this call or an earlier one in the same reply was refused")

    def _follow_files(self, event: ev.Event) -> None:
        match event:
            case ev.Surveyed():
                self.layout = event.layout
                self.checkpoints[0] = Checkpoint(event.start, 0)
            case ev.ToolReturned():
                self.changed_lines += sum(file.added + file.removed + 8 for file in event.files)
                self.accepted += [event.sanctioned] if event.sanctioned else []
                self.checkpoints[self.spent.steps] = self.checkpoint
            case ev.OperatorEdited():
                self.operator_edits.append(event.move)
                self.accepted.append(event.move)
                self._report(event)
            case ev.CheckRewrote():
                self.rewrites[event.evidence] += 1
                self.accepted += [] if self.baselined else [event.move]
            case ev.Restoring():
                self.restoring = event
                self.displaced = event.move if event.purpose == "trial" else self.displaced
            case ev.Restored():
                self._restored(event)

    def _restored(self, event: ev.Restored) -> None:
        self.restoring = None
        if event.purpose == "put_back":
            self.displaced = None
        elif event.purpose == "wrap_up" and self.wrap_up:
            self.wrap_up.restored = True
        elif event.purpose == "rewind":
            self.wrap_up, self.claim_open = None, False
        elif event.purpose == "approval" and self.answer and self.answer.request.change:
            self.accepted.append(self.answer.request.change)
        if event.purpose in ("approval", "undo"):
            self.answer = None
            self.checkpoints[self.spent.steps] = self.checkpoint
        if event.purpose in ("rewind", "wrap_up"):
            self._report(event)

    def _report(self, event: ev.Event) -> None:
        self.news.append(event)
        self.briefed = False

    def _follow_evidence(self, event: ev.Event) -> None:
        match event:
            case ev.CheckBegan():
                self.checking = event.evidence
            case ev.CheckRewrote() | ev.CheckInterrupted():
                self.checking = None
            case ev.TestsBaselined():
                self.baselines[event.command] = event.tests
            case ev.Checked():
                self.checking = None
                self.check_seconds += event.seconds
                self.failures_seen.add(event.failure)
                self.flaky.update(event.flaky)
                self._find(event.evidence, event.state == "met", event.progress, event)
            case ev.Judged():
                self._find(event.question, event.met, float(event.met), event)
                if event.question == REVIEW and not event.met:
                    self.wrap_up, self.turned_met = None, False
            case ev.GoalMet() if self.wrap_up:
                self.wrap_up.good = self.checkpoint
            case ev.GoalMet():
                self.wrap_up = WrapUp(self.checkpoint, self.spent.steps + TIDY_STEPS)
                self._report(event)

    def _find(self, key: str, met: bool, progress: float, event: ev.Checked | ev.Judged) -> None:
        if event.version != self.version:
            return
        previous = self.findings.get(key)
        self.findings[key] = Finding(met, self.seq, event)
        self.best[key] = max(progress, self.best.get(key, 0))
        if event.moved or (not met and (previous.met if previous else isinstance(event, ev.Judged))):
            self._report(event)
        if event.moved and self.step:
            self.step.seen.evidence_moved = True

    def _follow_monitor(self, event: ev.Event) -> None:
        match event:
            case ev.StepEnded() if self.step:
                seen, self.step.phase = self.step.seen, "ended"
                seen.after, seen.refuted, seen.check_missing = self.tree, event.refuted, not self._checks_met()
                self.streaks.observe(seen)
                self.refuted_claims += event.refuted
                self.checkpoints[self.spent.steps] = self.checkpoint
            case ev.Alerted():
                self._report(event)
            case ev.VerdictGiven() if self.step:
                self.step.phase = "judged"
            case ev.Escalated():
                self.escalation = self.escalation or event
            case ev.Ended() if event.status != "stopped":
                self.escalation = None


S = TypeVar("S", bound=Summary)


def begin(entry: ev.Entry, shape: type[S]) -> S:
    """The state before a run's first event is applied."""
    assert isinstance(entry.event, ev.RunStarted)
    return shape(id=entry.run, goal=entry.event.goal, started=entry.at, updated=entry.at, activity_since=entry.at)


def fold(entries: Iterable[ev.Entry], shape: type[S] = RunState) -> S:
    rest = iter(entries)
    first = next(rest)
    state = begin(first, shape)
    state.apply(first)
    for entry in rest:
        state.apply(entry)
    return state
