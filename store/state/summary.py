"""The part of a run's state that people look at. It stays small, so the log caches it beside the events."""

from datetime import datetime
from decimal import Decimal
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from .. import events as ev
from ..goal.contract import Evidence, Goal
from ..probes import Review, after_rerun
from ..records import (
    OTHERS,
    CheckState,
    Cost,
    Cycle,
    FinishedChange,
    NewTests,
    Redo,
    Request,
    SandboxKind,
    StartingPoint,
)
from .tool_record import ToolRecord

HISTORY = 40  # results whose progress is kept, for each piece of evidence


class Spent(Struct):
    usd: Decimal = Decimal(0)
    tokens: int = 0
    minutes: float = 0
    steps: int = 0
    tool_calls: int = 0
    iterations: int = 0


class EvidenceStatus(Struct):
    """Where one piece of evidence stands."""

    state: CheckState = "unchecked"
    progress: float = 0
    summary: str = ""
    seq: int = 0  # of the event that holds the latest result
    history: list[float] = []
    first: CheckState = "unchecked"  # its first result
    first_timed_out: bool = False
    moved_step: int = 0
    moved_usd: Decimal = Decimal(0)  # the run's spend when it last moved
    met_step: int | None = None
    new_tests: NewTests | None = None


class Summary(Struct, kw_only=True):
    id: str
    goal: Goal  # the latest version, without the guards that were left out
    started: datetime
    updated: datetime
    seq: int = 0
    version: int = 1
    weakened: bool = False
    simulated: bool = False
    cycle: Cycle | None = None
    batch: str | None = None  # the `queue` command that made it
    needs: tuple[str, ...] = ()  # the runs whose results it starts from, and cannot land without
    retry_of: str | None = None  # the run whose goal a person had it try again
    redo: Redo | None = None
    fits: bool | None = None  # with the rest of its batch
    why_unfit: str = ""
    replaced_by: str | None = None  # its redo
    waits_for_api: bool = False  # from a failed call until an answered one
    queued: bool = False  # it waits for its turn
    starting_point: StartingPoint | None = None  # of a run on a branch
    change: FinishedChange | None = None
    result: ev.BranchWritten | None = None
    later_branch: str | None = None  # has the files that the run went back from
    left_out: ev.LeftOut | None = None  # of the latest landing
    dismissed: bool = False
    sandbox: SandboxKind = "off"
    start: str = ""  # the snapshot of the workspace as it was found
    tree: str = ""  # the latest snapshot
    baselined: bool = False
    activity: str = "starting"
    activity_since: datetime
    stop: str | None = None  # why it has been asked to stop
    ending: ev.Ended | None = None
    evidence: dict[str, EvidenceStatus] = {}
    guards_left_out: list[Evidence] = []
    review: Review | None = None  # as of the latest verdict
    spent: Spent = field(default_factory=Spent)
    estimated: bool = False  # some of the spend is a reservation that was never settled
    reserved: ev.Reserved | None = None
    alerts: list[ev.Alerted] = []
    tools: dict[str, ToolRecord] = {}
    claimed: bool = False  # the latest reply called finish, or an outside agent exited 0 after it
    refuted: bool = False  # and the evidence disagreed
    call_approved: bool = False  # a person approved the latest call

    @property
    def pending(self) -> Request | None:
        return self.ending.request if self.ending else None

    @property
    def after(self) -> tuple[str, ...]:
        """The runs that go before it in a train. A redo can land without those that it only started on."""
        return *(self.redo.on if self.redo else ()), *self.needs

    @property
    def has_succeeded(self) -> bool:
        return self.ending is not None and self.ending.status == "success"

    @property
    def is_finished(self) -> bool:
        """Whether it is a success, or waits only for a sign-off. Other runs can then build on its result."""
        is_objected = self.review is not None and bool(self.review.objections)
        return self.has_succeeded or (self.ending is not None and self.ending.reason == "signoff" and not is_objected)

    @property
    def judges_users_files(self) -> bool:
        """Whether it verifies the files in the user's folder, and so has no result of its own."""
        return self.change is not None and not self.change.commit

    @property
    def is_from_hook(self) -> bool:
        return self.change is not None and bool(self.change.session)

    @property
    def lock_name(self) -> str:
        """Names the lock that its runner holds. Runs in place take turns at their folder."""
        return self.id if self.goal.branch else self.goal.workspace

    @property
    def project(self) -> str:
        """The folder whose runs share their snapshots."""
        return self.starting_point.checkout if self.starting_point else self.goal.workspace

    @property
    def trees_owner(self) -> str:
        """Names the folder of its private trees. The cycles of a watch share them."""
        return self.cycle.watch if self.cycle else self.id

    @property
    def new_tests(self) -> NewTests | None:
        """Over all the checks. None if no test was added."""
        counts = [status.new_tests for status in self.evidence.values() if status.new_tests]
        if not counts:
            return None
        return NewTests(sum(each.added for each in counts), sum(each.failing_on_start for each in counts))

    def position_of(self, event: ev.Event) -> tuple[int, int]:
        """The goal version and the step to which the run's next event belongs."""
        match event:
            case ev.Replanned():
                return self.version + 1, self.spent.steps
            case ev.Replied() | ev.Reserved(role="worker") | ev.Restored(purpose="hand_in"):
                return self.version, self.spent.steps + 1
        return self.version, self.spent.steps

    def apply(self, entry: ev.Entry) -> None:
        self.seq = entry.seq
        if not isinstance(entry.event, ev.Landed | ev.LeftOut | ev.Dismissed | ev.Fitted):  # the run has not moved
            self.updated = entry.at
        self.spent.minutes = entry.worked / 60
        if activity := _activity(entry.event):
            self.activity = activity
            self.activity_since = entry.at
        self._follow_status(entry.event)
        self._follow_batch(entry.event)
        self._follow_work(entry.event)

    def _follow_status(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.simulated = event.script is not None
                self.cycle = event.cycle
                self.sandbox = event.sandbox
                self.starting_point = event.starting_point
                self.change = event.change
                self.evidence = {item.id: EvidenceStatus() for item in event.goal.success_evidence}
            case ev.Launched():
                self.sandbox = event.sandbox
                self.dismissed = False
                self._set_ending(None)
            case ev.StopRequested():
                self.stop = event.why
            case ev.Approved(request=Request(kind="signoff")):
                for item in self.goal.success_evidence:
                    is_overruled = item in self.goal.objective_evidence and self.evidence[item.id].state != "met"
                    if item.human or is_overruled:
                        self._note_evidence(item.id, "met", 1, f"signed off by {event.author}", moved=True)
            case ev.Replanned():
                self._replan(event)
            case ev.BranchWritten(later=True):
                self.later_branch = event.branch
            case ev.BranchWritten():
                self.result = event
            case ev.Ended():
                self._set_ending(event)
            case ev.LeftOut():
                self.left_out = event
            case ev.Dismissed():
                self.dismissed = True
            case ev.Landed():
                self.left_out = None
                self.dismissed = False

    def _set_ending(self, ending: ev.Ended | None) -> None:
        self.ending = ending
        self.stop = None
        self.queued = False
        self.waits_for_api = False

    def _follow_batch(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.batch = event.batch
                self.queued = event.batch is not None
                self.needs = (event.after,) if event.after else ()
                self.redo = event.redo
                if event.redo:
                    self.weakened = event.redo.weakened
                elif event.earlier:
                    self.retry_of = event.earlier.run
            case ev.Escalated(after=str(other)):
                self.needs = (*self.needs, other)
            case ev.Requeued():
                self._set_ending(None)
                self.queued = True
                self.needs = event.needs or self.needs
                if event.afresh:
                    self._start_afresh()
            case ev.Fitted():
                self.fits = event.fits
                self.why_unfit = event.why
                self.replaced_by = event.replaced_by
            case ev.ModelFailed():
                self.waits_for_api = event.retry_in is not None
            case paid if isinstance(paid, ev.Paid):
                self.waits_for_api = False

    def _start_afresh(self) -> None:
        self.start = self.tree = ""
        self.baselined = self.claimed = self.refuted = False
        self.result = None
        self.evidence = {name: EvidenceStatus() for name in self.evidence}

    def _follow_work(self, event: ev.Event) -> None:
        match event:
            case ev.Reserved():
                self.reserved = event
            case ev.Replied():
                self._settle(event.cost)
                self.spent.steps += 1
                self.claimed = self.refuted = False
            case ev.ModelFailed() | ev.SideCallAnswered():
                self._settle(event.cost)
            case ev.Judged():
                self._settle(event.cost)
                if event.version == self.version:
                    self._note_answer(event)
            case ev.Probed() if self.review:
                self.review = replace(self.review, probes=after_rerun(self.review.probes, event.probe.id, event.kind))
            case ev.Checked() if event.version == self.version and event.evidence != OTHERS:
                status = self.evidence[event.evidence]
                status.new_tests = event.new_tests
                if status.first == "unchecked":
                    status.first_timed_out = event.timed_out
                self._note_evidence(event.evidence, event.state, event.progress, event.summary, moved=event.moved)
            case ev.ToolCalled():
                self.spent.tool_calls += 1
                self.call_approved = event.approved
                self.tools.setdefault(event.call.tool, ToolRecord()).calls += 1
            case ev.ToolReturned():
                self._note_result(event)
            case ev.Surveyed():
                self.start = event.start
                self.tree = event.tree
            case ev.OperatorEdited() | ev.CheckRewrote() | ev.AuthorUnknown(taken_in=True):
                self.tree = event.move.after
            case ev.AgentExited(claims=True):
                self.tree = event.tree
                self.claimed = True
                self.spent.iterations += 1
            case ev.Restored(purpose="hand_in"):
                self.tree = event.tree
                self.claimed = not self.goal.has_worker  # a worker is handed a change only to mend it
                self.spent.steps += 1
                self.spent.iterations += self.claimed
            case ev.Restored(purpose="trial"):
                pass  # an older release swapped files for a trial, and they were never the run's
            case ev.Restored() | ev.AgentFrozen() | ev.AgentExited():
                self.tree = event.tree
            case ev.GuardLeftOut():
                self.guards_left_out += [item for item in self.goal.guards if item.id == event.evidence]
                self.goal = self.goal.without(self.guards_left_out)
                del self.evidence[event.evidence]
            case ev.BaselineTaken():
                self.baselined = True
            case ev.StepEnded():
                self.refuted = event.refuted
            case ev.Alerted():
                self.alerts.append(event)

    def _settle(self, cost: Cost) -> None:
        self.reserved = None
        self.spent.usd += cost.usd
        self.spent.tokens += cost.tokens
        self.estimated |= cost.estimated

    def _note_answer(self, answer: ev.Judged) -> None:
        state = "met" if answer.met else "missing"
        if answer.question in self.evidence:
            self._note_evidence(answer.question, state, float(answer.met), answer.explanation, moved=answer.moved)
        if answer.review:
            self.review = answer.review
            for item in self.goal.objective_evidence:
                summary = f"the review {'agrees' if answer.met else 'objects'}"
                self._note_evidence(item.id, state, float(answer.met), summary, moved=answer.met)

    def _note_evidence(self, evidence: str, state: CheckState, progress: float, summary: str, *, moved: bool) -> None:
        status = self.evidence[evidence]
        if status.first == "unchecked":
            status.first = state
        if moved:
            status.moved_step = self.spent.steps
            status.moved_usd = self.spent.usd
        if state != status.state:
            status.met_step = self.spent.steps if state == "met" else None
        status.state = state
        status.progress = progress
        status.summary = summary
        status.seq = self.seq
        status.history = [*status.history[1 - HISTORY :], progress]

    def _note_result(self, result: ev.ToolReturned) -> None:
        self.tree = result.tree
        if result.tool == "finish" and result.ok and not self.claimed:
            self.claimed = True
            self.spent.iterations += 1
        is_declared = self.goal.tool(result.tool) is not None
        has_run = result.effect if is_declared else result.seconds
        record = self.tools.get(result.tool)
        if has_run and record:
            record.note_result(result, approved=self.call_approved)

    def _replan(self, event: ev.Replanned) -> None:
        goal = event.goal.without(self.guards_left_out)
        evidence: dict[str, EvidenceStatus] = {}
        for item in goal.success_evidence:
            evidence[item.id] = EvidenceStatus()
            if item in self.goal.success_evidence:  # it keeps its history, and is checked again
                evidence[item.id] = replace(self.evidence[item.id], state="unchecked", met_step=None)
        for name, record in self.tools.items():
            record.note_replan(changed=goal.tool(name) != self.goal.tool(name))
        if goal.objective != self.goal.objective:
            self.review = None
        self.evidence = evidence
        self.goal = goal
        self.version += 1
        self.weakened |= event.weakened


S = TypeVar("S", bound=Summary)


def begin(entry: ev.Entry, shape: type[S]) -> S:
    """The state before a run's first event is applied."""
    assert isinstance(entry.event, ev.RunStarted)
    return shape(id=entry.run, goal=entry.event.goal, started=entry.at, updated=entry.at, activity_since=entry.at)


def _activity(event: ev.Event) -> str | None:
    match event:
        case ev.Launched():
            return "starting"
        case ev.Reserved():
            return f"asking the {event.role}"
        case ev.ToolCalled(call=call):
            return f"{call.tool} {call.subject}"
        case ev.ReviewerCalled(call=call):
            return f"reviewing: {call.tool} {call.subject}"
        case ev.Judged(review=Review()):
            return "reviewed"
        case ev.AgentStarted():
            return "starting the agent"
        case ev.AgentReleased():
            return "waiting for the agent"
        case ev.SetupBegan():
            return "running setup"
        case ev.CheckBegan():
            return f"checking {event.evidence}"
        case ev.ModelFailed(retry_in=float(seconds)):
            return f"waiting {seconds:g} s to retry"
        case ev.RoomAwaited():
            return f"waiting for room under {event.cap}"
        case ev.StopRequested():
            return "stopping"
    return None
