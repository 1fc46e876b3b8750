"""A run's whole state: a pure fold of its events. The runner keeps nothing else.

Each subject has a part of its own, in a file beside this one. Only what joins them is here.
"""

from collections.abc import Iterable

from msgspec import field

from .. import events as ev
from ..goal.contract import Goal
from ..prices import Price
from ..records import EarlierAttempt, Json
from .agent import AgentState
from .checks import ChecksState
from .conversation import Conversation
from .files import Checkpoint, FilesState, ignored_files
from .met import MetStates
from .milestones import Milestones
from .operator import OperatorState
from .reviews import ReviewsState
from .step import Observation, Step
from .summary import S, Summary, begin
from .worker import WorkerState


class RunState(Summary, kw_only=True):
    env: dict[str, str] = {}
    goal_file: str | None = None
    script: Json | None = None
    printed_to: tuple[str, ...] = ()
    earlier: EarlierAttempt | None = None
    prices: dict[str, Price] = {}
    registries: ev.RegistriesResolved | None = None

    conversation: Conversation | None = None
    step: Step | None = None
    setup: ev.SetupRan | None = None  # the latest; None while it runs, or if it was cut off
    worker: WorkerState = field(default_factory=WorkerState)
    agent: AgentState = field(default_factory=AgentState)
    files: FilesState = field(default_factory=FilesState)
    checks: ChecksState = field(default_factory=ChecksState)
    reviews: ReviewsState = field(default_factory=ReviewsState)
    met: MetStates = field(default_factory=MetStates)
    operator: OperatorState = field(default_factory=OperatorState)
    last: Milestones = field(default_factory=Milestones)

    @property
    def checkpoint(self) -> Checkpoint:
        return self.files.checkpoint(self.tree)

    @property
    def worker_name(self) -> str:
        """The goal's agent. A move that a crash left open stays with the agent that made it, even after a replan."""
        if self.conversation and self.agent.phase == "moving":
            return self.conversation.goal.agent
        return self.goal.agent

    @property
    def briefed(self) -> bool:
        """Whether the worker has been told all that it needs for its next step."""
        return self.last.told > max(self.last.launched, self.last.replied, self.last.news)

    @property
    def unread(self) -> bool:
        """Whether a person has given a direction that no answered request has held yet."""
        return self.last.directed > self.last.read

    @property
    def claim_open(self) -> bool:
        """Whether the worker has claimed success, and has not been told the outcome."""
        return not self.unread and self.last.claimed > max(self.last.told, self.last.rewound)

    @property
    def is_signed(self) -> bool:
        """Whether a person has signed off the files as they are now."""
        return self.operator.signed == self.tree

    @property
    def turned_met(self) -> bool:
        """Whether the required checks came to pass in this step, on files that nobody has refused."""
        return self.last.turned_met > max(self.last.told, self.last.replied) and self.tree not in self.met.refused

    @property
    def is_trying_earlier_files(self) -> bool:
        """Whether the run has gone back to a state that met the evidence, and has yet to end on it or leave it."""
        return self.files.gone_back is not None and self.last.went_back > max(self.last.ended, self.last.told)

    @property
    def judged_in_step(self) -> list[ev.Judged]:
        answers = [finding.event for finding in self.checks.findings.values() if finding.seq > self.last.replied]
        return [answer for answer in answers if isinstance(answer, ev.Judged)]

    def apply(self, entry: ev.Entry) -> None:
        event = entry.event
        were_met = self._checks_met()
        was_signed = self.is_signed
        goal_before = self.goal
        tree_before = self.tree
        super().apply(entry)
        if isinstance(event, ev.Requeued) and event.afresh:
            self._forget_work()
        self.last.apply(event, self.seq)
        self._follow_news(event, goal_before)
        self._follow_start(event)
        self._follow_step(event)
        if isinstance(event, ev.Restored) and event.purpose == "hand_in" and self.claimed:
            self.last.claimed = self.seq
        if self.conversation:
            self.conversation.apply(event)
        self.worker.apply(event)
        self.agent.apply(event, self.seq)
        self.files.apply(event, self, self.last, tree_before)
        self.checks.apply(event, self)
        self.reviews.apply(event, self, goal_before.objective)
        self.met.apply(event, self, self.checkpoint, unread=self.unread, claim_open=self.claim_open)
        self.operator.apply(event, self)
        if was_signed and isinstance(event, ev.Surveyed):  # the same files, with fewer of them in the snapshot
            self.operator.signed = self.tree
        if self.baselined and not were_met and self._checks_met():
            self.last.turned_met = self.seq

    def _forget_work(self) -> None:
        """The operator's notes stay, as do the probes and the record of what declared tools have done."""
        self.conversation = None
        self.step = None
        self.worker = WorkerState(attempted=self.worker.attempted)
        self.agent = AgentState()
        self.files = FilesState()
        self.setup = None
        self.checks = ChecksState()
        self.met = MetStates()
        self.operator = OperatorState(notes=self.operator.notes)
        self.last = Milestones()

    def _checks_met(self) -> bool:
        return all(self.evidence and self.evidence[item.id].state == "met" for item in self.goal.proving_checks)

    def _follow_news(self, event: ev.Event, goal_before: Goal) -> None:
        if self._is_news(event):
            self.worker.news.append(event)
            self.last.news = self.seq
        if self.goal.has_worker and _gives_direction(event, goal_before):
            self.last.directed = self.seq
            if not isinstance(event, ev.Messaged):
                self.met.refuse(self.tree)

    def _is_news(self, event: ev.Event) -> bool:
        match event:
            case ev.Checked() | ev.Judged():
                return event.version == self.version and self.checks.is_news(event)
            case ev.Replied():
                return event.is_silent
            case ev.AgentExited() if event.exceeded:
                return True
            case ev.Refused():  # a program that runs its own tools gets no result that could say so
                return self.agent.session.has_started
            case ev.ToolReturned() | ev.AgentFrozen() | ev.AgentExited():
                return not self.files.ignored.issuperset(ignored_files(event))
            case ev.GoalMet():
                return self.met.latest is None
            case ev.Restored():
                return event.purpose in ("rewind", "bring_back", "wrap_up")
        by_a_person = ev.Approved | ev.Denied | ev.Resumed | ev.Replanned | ev.Messaged | ev.OperatorEdited
        return isinstance(event, by_a_person | ev.Alerted)

    def _follow_start(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.env = event.env
                self.goal_file = event.goal_file
                self.script = event.script
                self.printed_to = event.printed_to
                self.earlier = event.earlier
            case ev.Launched() | ev.Replanned():
                self.prices = self.prices | event.prices
            case ev.RegistriesResolved():
                self.registries = event
            case ev.SetupBegan():
                self.setup = None
            case ev.SetupRan():
                self.setup = event
            case ev.ConversationOpened():
                self.conversation = Conversation(event, self.goal)

    def _follow_step(self, event: ev.Event) -> None:
        if isinstance(event, ev.Replied):
            is_cut_by_cap = self.step is not None and _was_cut_by_a_cap(event, self.step.reply)
            is_stalling = event.is_silent and not is_cut_by_cap
            seen = Observation(self.tree, self.tree, silent=is_stalling, flaw=event.flaw)
            self.step = Step(event, self.seq, seen, event.calls)
        elif step := self.step:
            step.apply(event, self)
            if isinstance(event, ev.ToolReturned):
                self.worker.note_call(self.spent.steps, step.answer(event), event)
                self.agent.note_call(self.worker.recent[-1])
            elif isinstance(event, ev.StepEnded):
                self._observe(step.seen, refuted=event.refuted)

    def _observe(self, seen: Observation, *, refuted: bool) -> None:
        """Shows a finished step to the stuck rules."""
        seen.after = self.tree
        seen.check_missing = not self._checks_met()
        # "Done." with no call is a claim too, once a model has been paid to refute it.
        seen.refuted = refuted or (seen.silent and not all(answer.met for answer in self.judged_in_step))
        self.worker.streaks.observe(seen)


def _was_cut_by_a_cap(reply: ev.Replied, previous: ev.Replied) -> bool:
    """Whether a cap lowered this reply's limit. After a cut reply the limit rises, unless a cap holds it down."""
    are_cut = reply.stop_reason == previous.stop_reason == "max_tokens"
    return are_cut and reply.cost.usage.output < previous.cost.usage.output


def _gives_direction(event: ev.Event, before: Goal) -> bool:
    match event:
        case ev.Replanned(goal=goal):
            return (goal.objective, goal.constraints) != (before.objective, before.constraints)
        case ev.Resumed():
            return bool(event.note)
    return isinstance(event, ev.Denied | ev.Messaged)


def fold(entries: Iterable[ev.Entry], shape: type[S] = RunState) -> S:
    rest = iter(entries)
    first = next(rest)
    state = begin(first, shape)
    state.apply(first)
    for entry in rest:
        state.apply(entry)
    return state
