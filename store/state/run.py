"""A run's whole state: a pure fold of its events. The runner keeps nothing else."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from msgspec import Struct, field

from .. import events as ev
from ..goal.contract import Goal
from ..prices import Price
from ..records import REVIEW, Call, Json, Layout, Move, Request, Role, TestOutcome
from ..text import shorten
from .conversation import Conversation
from .observation import Observation
from .step import Step
from .stuck import Streaks
from .summary import Summary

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
    printed_to: tuple[str, ...] = ()
    prices: dict[str, Price] = {}

    # The worker
    conversation: Conversation | None = None
    step: Step | None = None
    redirected: bool = False  # a person has given a new direction, and the worker has not replied to it yet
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
    rewound: bool = False  # since the latest reply, whose checkpoint must then stay as it is
    operator_edits: list[Move] = []
    edits_in_step: int = 0
    accepted: list[Move] = []  # changes that a person made or allowed: the tests to hold the worker to
    restoring: ev.Restoring | None = None
    trial_swap: Move | None = None  # other files stand in for the worker's, for a trial run of the tests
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
    stale_before: int = 0  # the seq after which the world outside the workspace may have changed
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

    @property
    def is_deciding(self) -> bool:
        """The worker has claimed success, or its time to tidy up is over."""
        return self.claim_open or (self.wrap_up is not None and self.spent.steps >= self.wrap_up.last_step)

    @property
    def judged_in_step(self) -> list[ev.Judged]:
        since = self.step.seq if self.step else 0
        return [f.event for f in self.findings.values() if f.seq > since and isinstance(f.event, ev.Judged)]

    def apply(self, entry: ev.Entry) -> None:
        event, were_met, pending, goal = entry.event, self._checks_met(), self.pending, self.goal
        super().apply(entry)
        if self.conversation:
            self.conversation.apply(event)
        self._follow_operator(event, pending, goal)
        self._follow_models(event)
        self._follow_calls(event)
        self._follow_files(event)
        self._follow_evidence(event)
        self._follow_monitor(event)
        self.turned_met |= self.baselined and not self.redirected and not were_met and self._checks_met()

    def _checks_met(self) -> bool:
        return all(
            self.evidence and self.evidence[item.id].state == "met" for item in self.goal.required if item.is_code
        )

    def _follow_operator(self, event: ev.Event, pending: Request | None, goal_before: Goal) -> None:
        match event:
            case ev.RunStarted():
                self.env, self.goal_file, self.script = event.env, event.goal_file, event.script
                self.printed_to = event.printed_to
            case ev.Launched():
                self.prices, self.failures, self.retry_in, self.refusals = self.prices | event.prices, 0, None, 0
                self._start_afresh()
            case ev.Approved(request=request):
                if request.kind == "signoff":
                    self.signed, self.redirected = self.tree, False
                else:
                    self.answer = event
                # What a check saw outside the workspace may have changed during the wait.
                self.findings = {key: f for key, f in self.findings.items() if isinstance(f.event, ev.Judged)}
                self._hear(event)
            case ev.Denied(request=request):
                self.answer = event if request.in_place else None
                self._abandon("the operator denied this call or an earlier one in the same reply")
                self._hear(event)
                self._redirect()
            case ev.Resumed():
                self.stale_before = self.seq
                self._hear(event)
                if event.note:
                    self._redirect()
                if pending:
                    self._abandon("the operator did not approve it")
            case ev.Replanned():
                self._replanned(event, goal_before)

    def _replanned(self, event: ev.Replanned, before: Goal) -> None:
        self.prices, self.findings, self.best = self.prices | event.prices, {}, {}
        self.wrap_up = self.signed = None
        # A held call lapses. A question or a refused change still waits for its answer.
        if self.escalation and self.escalation.request and self.escalation.request.call:
            self.escalation = None
        self._withdraw_approved_call()
        self.news.append(event)
        self._abandon("the goal was replanned")
        self._start_afresh()
        if (event.goal.objective, event.goal.constraints) != (before.objective, before.constraints):
            self._redirect()

    def _start_afresh(self) -> None:
        self.streaks, self.unaffordable, self.briefed = Streaks(), {}, False
        self.rewrites.clear()

    def _hear(self, event: ev.Approved | ev.Denied | ev.Resumed) -> None:
        self.news.append(event)
        if event.note:
            asked = f" (in answer to: {shorten(self.ending.message, 300)})" if self.ending else ""
            self.notes.append(event.note + asked)

    def _redirect(self) -> None:
        self.redirected, self.claim_open, self.turned_met, self.wrap_up = True, False, False, None

    def _withdraw_approved_call(self) -> None:
        if self.answer and self.answer.request.call:
            self.answer = None

    def _abandon(self, why: str) -> None:
        if self.step:
            self.step.abandoned = why

    def _follow_models(self, event: ev.Event) -> None:
        match event:
            case ev.ConversationOpened():
                self.conversation = Conversation(event, self.goal)
                self.streaks.forget_output()
            case ev.Told():
                if self.is_deciding:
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
        self.failures = self.edits_in_step = 0
        self.briefed = self.turned_met = self.redirected = self.rewound = False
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
                    self.stale_before, self.attempted[call.signature] = self.seq, event.effect != "unknown"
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
                self._mark_checkpoint()
            case ev.OperatorEdited():
                self.operator_edits.append(event.move)
                self.edits_in_step += 1
                self.accepted.append(event.move)
                self._report(event)
            case ev.CheckRewrote():
                self.rewrites[event.evidence] += 1
                self.accepted += [] if self.baselined else [event.move]
            case ev.Restoring():
                self.restoring = event
                self.trial_swap = event.move if event.purpose == "trial" else self.trial_swap
            case ev.Restored():
                self._restored(event)

    def _restored(self, event: ev.Restored) -> None:
        self.restoring = None
        if event.purpose == "put_back":
            self.trial_swap = None
        elif event.purpose == "wrap_up" and self.wrap_up:
            self.wrap_up.restored = True
        elif event.purpose == "rewind":
            self.wrap_up, self.claim_open, self.rewound = None, False, True
        elif event.purpose == "approval" and self.answer and self.answer.request.change:
            self.accepted.append(self.answer.request.change)
        if event.purpose in ("approval", "undo"):
            self.answer = None
            self._mark_checkpoint()
        if event.purpose in ("rewind", "wrap_up"):
            self._report(event)

    def _mark_checkpoint(self) -> None:
        if not self.rewound:
            self.checkpoints[self.spent.steps] = self.checkpoint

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
                seen.after, seen.check_missing = self.tree, not self._checks_met()
                # "Done." with no call is a claim too, once the evaluator has been paid to refute it.
                seen.refuted = event.refuted or (seen.silent and not all(j.met for j in self.judged_in_step))
                self.streaks.observe(seen)
                self.refuted_claims += event.refuted
                self._mark_checkpoint()
            case ev.Alerted():
                self._report(event)
            case ev.VerdictGiven() if self.step:
                self.step.phase = "judged"
            case ev.Escalated(reason="impossible") if self.wrap_up:
                self.wrap_up.last_step = self.spent.steps  # it gave up on tidying: the goal was met before that
            case ev.Escalated() if not self.escalation or (event.request and event.request.in_place):
                self.escalation = event  # the first cause stands, unless a forbidden change is still in the files
            case ev.Ended():
                self.edits_in_step = 0
                if event.status == "stopped":
                    self._withdraw_approved_call()
                else:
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
