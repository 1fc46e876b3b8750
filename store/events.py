"""Everything that can happen. An event's kind in the log is its class name in snake case."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import zip_longest
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from .goal.contract import Goal
from .prices import Price
from .probes import Probe, ProbeKind, ProbeRun, Review, kind_of
from .records import (
    NATURAL_STOPS,
    Call,
    Cause,
    CheckState,
    Cost,
    Cycle,
    EarlierAttempt,
    Effect,
    Ending,
    FileChange,
    FinishedChange,
    Json,
    Layout,
    Misfit,
    NewTests,
    NoteKind,
    Purpose,
    Record,
    Redo,
    Relay,
    Request,
    RiskKind,
    Role,
    SandboxKind,
    SharedCause,
    SnapshotId,
    Stamp,
    StartingPoint,
    TestChanges,
    TestOutcome,
    TreeDiff,
    Wanted,
)

# What a person does


class RunStarted(Record, frozen=True):
    """The goal is frozen as version 1, with the environment that every runner will give to commands."""

    goal: Goal
    env: dict[str, str]
    goal_file: str | None = None
    script: Json | None = None  # a demo's scripted models
    cycle: Cycle | None = None
    printed_to: tuple[str, ...] = ()  # files in the workspace that take goalkeep's own output
    sandbox: SandboxKind = "off"  # the one that it is expected to get
    batch: str | None = None  # the `queue` command that made it
    after: str | None = None  # the run whose result it starts from
    earlier: EarlierAttempt | None = None  # the run that this one retries
    starting_point: StartingPoint | None = None  # of a run on a branch
    probes: tuple[Probe, ...] = ()  # another run's, which stand from the start
    change: FinishedChange | None = None
    redo: Redo | None = None


class Launched(Record, frozen=True):
    """A runner is given the run, at its start or to continue it."""

    sandbox: SandboxKind
    prices: dict[str, Price]
    format: int = 1  # of the release that this runner belongs to


class StopRequested(Record, frozen=True):
    """The run must stop now."""

    why: str


class Approved(Record, frozen=True):
    """A person granted the pending request."""

    request: Request
    author: str
    note: str = ""


class Denied(Record, frozen=True):
    """A person refused the pending request."""

    request: Request
    author: str
    note: str = ""


class Resumed(Record, frozen=True):
    """A person continued an ended or crashed run."""

    author: str
    note: str = ""


class Messaged(Record, frozen=True):
    """A person sent the worker a message. It changes no goal."""

    author: str
    text: str


class Replanned(Record, frozen=True):
    """A person changed the goal. No other event changes it."""

    goal: Goal
    author: str
    reason: str
    diff: str
    weakened: bool
    weakenings: tuple[str, ...]
    prices: dict[str, Price]


class OperatorEdited(Record, frozen=True):
    """The operator's saves came into the run's files. At the `conflicts`, their version replaced the worker's."""

    move: TreeDiff
    files: tuple[FileChange, ...]
    conflicts: tuple[str, ...] = ()


class AuthorUnknown(Record, frozen=True):
    """Under an older release, a command or the operator changed these files. No rewind takes them back."""

    move: TreeDiff
    files: tuple[FileChange, ...]
    taken_in: bool = False  # they join the run's files now, and not with the command's result


# The models


class ConversationOpened(Record, frozen=True):
    """The worker starts a conversation. Its exact parts are kept, since the API binds each reply to them."""

    model: str
    system: str
    tools: tuple[Json, ...]
    why: str


class Told(Record, frozen=True):
    """The runner's next words to the worker."""

    text: str


class Reserved(Record, frozen=True):
    """The worst case of a model call is set aside before it is sent."""

    role: Role
    model: str
    usd: Decimal
    tokens: int
    max_tokens: int


class Replied(Record, frozen=True):
    """The worker answered, which begins a step. A reply that is not `usable` is paid for and otherwise dropped."""

    content: tuple[Json, ...]
    stop_reason: str
    usable: bool
    cost: Cost
    relay: Relay | None = None  # set for an outside agent

    @property
    def is_silent(self) -> bool:
        """Whether it has no call to run. An outside agent's whole reply is never silent: it may be a title."""
        return not self.calls and not (self.relay and self.usable)

    @property
    def claims_in_words(self) -> bool:
        """Whether the built-in worker ended its turn with no call, which counts as a claim."""
        return not (self.calls or self.flaw or self.relay) and self.stop_reason in NATURAL_STOPS

    @property
    def calls(self) -> list[Call]:
        uses = [block for block in self.content if self.usable and block["type"] == "tool_use"]
        return [Call(block["id"], block["name"], block["input"]) for block in uses]

    @property
    def text(self) -> str:
        return "\n".join(block["text"] for block in self.content if block["type"] == "text")

    @property
    def narration(self) -> str:
        """The text, or else the summary of the model's thinking, which is where newer models say what they do."""
        thoughts = [block.get("thinking") for block in self.content if block["type"] == "thinking"]
        return self.text or "\n".join(map(str, filter(None, thoughts))).strip()

    @property
    def flaw(self) -> str:
        """Why the reply is not usable. Empty if it is, or if it is whole and says nothing."""
        if self.usable:
            return ""
        if self.stop_reason == "max_tokens":
            return "cut off at max_tokens"
        if any(block["type"] == "tool_use" for block in self.content):
            is_malformed = self.stop_reason == "tool_use"
            return "a malformed tool call" if is_malformed else f"a tool call with the stop reason `{self.stop_reason}`"
        return "" if self.stop_reason in NATURAL_STOPS else f"the stop reason `{self.stop_reason}`"


class Judged(Record, frozen=True):
    """A model answered one question: the evaluator an evidence id or `@escalate_at`, or the reviewer `@review`."""

    question: str
    met: bool
    confidence: float
    explanation: str
    tree: SnapshotId
    version: int
    cost: Cost
    moved: bool = False
    review: Review | None = None  # set for the reviewer's verdict, whose cost is in its side calls


class ModelFailed(Record, frozen=True):
    """A model call gave no reply. It is tried again after `retry_in` seconds, if that is set."""

    role: Role
    message: str
    cost: Cost
    retry_in: float | None = None
    too_long: bool = False
    relayed: bool = False  # the outside agent gets the error as its answer, and may mend its request

    @property
    def lost_a_reply(self) -> bool:
        """Whether more than the prompt may have been billed."""
        return self.cost.estimated or self.cost.usage.output > 0


class BackedOff(Record, frozen=True):
    """The pause before a retry is over."""


class RoomAwaited(Record, frozen=True):
    """A call waits for other runs' calls to end, which hold the room that it needs under a shared cap."""

    role: Role
    cap: str


class CapReached(Record, frozen=True):
    """Too little is left under a cap to reserve a call."""

    role: Role
    cap: str
    why: str = ""  # what is left, and what the call could take


# An outside agent


class AgentStarted(Record, frozen=True):
    """An outside agent's program is about to start, with the words that no answered request has held."""

    program: str
    resumable: bool = False  # it keeps a session that its next start can take up
    compacts: bool = False  # it keeps its own history short


class AgentReleased(Record, frozen=True):
    """The agent is about to get the latest reply, and to go on."""


class AgentFrozen(Record, frozen=True):
    """The agent made a request, and its processes are stopped. `files` has the changes that no call's result has."""

    tree: SnapshotId
    files: tuple[FileChange, ...] = ()
    housekeeping: str = ""  # the request's purpose, if the agent marks it as no step


class AgentExited(Record, frozen=True):
    """The agent's processes are gone. With no `code` they were killed."""

    tree: SnapshotId
    files: tuple[FileChange, ...] = ()
    code: int | None = None
    output: str = ""  # the end of what it printed
    claims: bool = False  # it exited 0 after some work, which says that the goal is met
    exceeded: str = ""  # the limit for which they were killed, in words


class SideCallAnswered(Record, frozen=True):
    """A model answered a request that is no step: the reviewer's (`@review`), or an outside agent's housekeeping."""

    purpose: str
    cost: Cost


# The review


class ReviewBegan(Record, frozen=True):
    """The reviewer starts a conversation about these files."""

    opening: ConversationOpened
    tree: SnapshotId
    version: int
    diff_limit: int | None = None  # the bytes that the diff was cut to, if it was


class ReviewerTold(Record, frozen=True):
    """The runner's next words to the reviewer. If it `hurries`, the next reply has to be the verdict."""

    text: str
    hurries: bool = False


class ReviewerReplied(Record, frozen=True):
    """The reviewer answered. A `side_call_answered` before it has settled the cost."""

    reply: Replied


class ReviewerCalled(Record, frozen=True):
    """A call of the reviewer's is about to run."""

    call: Call


class ReviewerAnswered(Record, frozen=True):
    """A call's result as the reviewer reads it."""

    call_id: str
    tool: str
    ok: bool
    text: str


class Probed(Record, frozen=True):
    """A probe ran on the starting files, and on the result that `tree` names."""

    probe: Probe
    start: ProbeRun
    result: ProbeRun
    tree: SnapshotId

    @property
    def kind(self) -> ProbeKind | None:
        return kind_of(self.start, self.result)


# The tools and the files


class Copied(Record, frozen=True):
    """It is settled what a run on a branch makes its copy from."""

    point: StartingPoint  # with `after`, it holds the earlier run's result
    branch: str  # the name that the result will have
    train: tuple[str, ...] = ()  # the runs whose results were merged to make it


class Syncing(Record, frozen=True):
    """The run's changes are about to be written to the user's folder."""

    move: TreeDiff


class Synced(Record, frozen=True):
    """The user's folder holds this snapshot. What differs from it later was saved by the user."""

    tree: SnapshotId


class BranchWritten(Record, frozen=True):
    """The run's change is one commit on a branch. `left_out` lists the first fifty changed files that stayed off it."""

    branch: str
    commit: str
    parent: str
    tree: SnapshotId  # the snapshot that it was made from
    left_out: tuple[str, ...] = ()
    left_out_count: int = 0
    later: bool = False  # it is not the result, and keeps the files that the run went back from
    carried: tuple[str, ...] = ()  # uncommitted files that the change builds on, and that `parent` holds


class Surveyed(Record, frozen=True):
    """Which paths are dependencies, caches, bulk or repositories, and the snapshots taken under that layout."""

    layout: Layout
    start: SnapshotId
    tree: SnapshotId
    commit: str = ""  # at which a run that is not on a branch found the checkout's HEAD


class ToolCalled(Record, frozen=True):
    """A call is about to run. With no result after it, its outcome is unknown."""

    call: Call
    approved: bool = False


class ToolReturned(Record, frozen=True):
    """A call's result as the worker reads it, and the workspace after it. A call that never ran also has one."""

    call_id: str
    tool: str
    ok: bool
    text: str
    tree: SnapshotId
    files: tuple[FileChange, ...] = ()
    seconds: float = 0
    effect: Effect | None = None
    unknown: bool = False
    sanctioned: TreeDiff | None = None  # changes that a declared tool's `writes` covers


class Refused(Record, frozen=True):
    """Policy forbade what a call or a check did."""

    reason: str
    diff: str = ""


class Restoring(Record, frozen=True):
    """Files are about to be restored. With the purpose `hand_in`, a finished change is put in as step 1."""

    purpose: Purpose
    move: TreeDiff


class Restored(Record, frozen=True):
    """Files were restored. Those that no longer held the expected bytes were `skipped`."""

    purpose: Purpose
    tree: SnapshotId
    paths: tuple[str, ...]
    skipped: tuple[str, ...] = ()


class RegistriesResolved(Record, frozen=True):
    """What `packages` stands for in this run: hosts, variables for commands, and paths that they may read."""

    hosts: tuple[str, ...] = ()
    env: dict[str, str] = {}
    paths: tuple[str, ...] = ()
    files: dict[str, str] = {}  # the package managers' settings, by their path in the commands' configuration folder


class HostRefused(Record, frozen=True):
    """The proxy turned a command away from this host."""

    host: str
    why: str


# The evidence


class SetupBegan(Record, frozen=True):
    """The goal's `setup` is about to run."""

    command: str


class SetupRan(Record, frozen=True):
    """`setup` has ended. `inputs` is a digest of the manifests, or of all files if it installed a copy of the code."""

    inputs: str
    failure: str  # empty if it succeeded
    output: str
    seconds: float
    copied_code: bool = False


class CheckBegan(Record, frozen=True):
    """A check is about to run."""

    evidence: str


class TestsBaselined(Record, frozen=True):
    """The outcome of each test on the starting files."""

    command: str
    tests: dict[str, TestOutcome]
    timed_out: bool = False  # there, although the command ended on the present files


class CheckRewrote(Record, frozen=True):
    """A check's changes came back into the run's files. `reports` leave the other checks' results standing."""

    evidence: str
    move: TreeDiff
    files: tuple[FileChange, ...]
    reports: bool = False  # they all lie under its `writes`, and git tracks none


class CheckInterrupted(Record, frozen=True):
    """A stop or a crash cut a check short."""

    evidence: str


class Checked(Record, frozen=True):
    """A check's result for one workspace state and goal version. `tests` holds the outcomes unlike the baseline's."""

    evidence: str
    state: CheckState
    progress: float
    summary: str
    output: str
    tree: SnapshotId
    version: int
    seconds: float
    moved: bool = False
    failure: str = ""  # a digest of the way it failed
    tests: dict[str, TestOutcome] = {}
    flaky: tuple[str, ...] = ()
    caveat: str = ""
    test_changes: TestChanges = TestChanges()  # what a sign-off would say of this check
    timed_out: bool = False
    keeps_rewriting: bool = False  # it changes a source file each time that it runs
    new_tests: NewTests | None = None  # counted when the run may end on this result


class GuardLeftOut(Record, frozen=True):
    """A guard failed or changed a file at the baseline, so the run goes on without it."""

    evidence: str
    summary: str
    output: str


class BaselineTaken(Record, frozen=True):
    """Every check has run once on the untouched workspace. `protected` lists the first thousand such paths."""

    protected: tuple[str, ...]
    protected_count: int
    notes: tuple[str, ...] = ()
    note_kinds: tuple[NoteKind, ...] = ()  # one for each of `notes`

    def with_notes(self, notes: Mapping[NoteKind, Iterable[str]]) -> BaselineTaken:
        pairs: list[tuple[NoteKind, str]] = [(kind, text) for kind in notes for text in notes[kind]]
        return replace(self, notes=tuple(text for _, text in pairs), note_kinds=tuple(kind for kind, _ in pairs))


class GoalMet(Record, frozen=True):
    """This workspace state meets the evidence with no claim made, so the run can fall back on it."""

    tree: SnapshotId


# The monitor and the ending


class StepEnded(Record, frozen=True):
    """A step's calls and checks are done."""

    refuted: bool = False


class Alerted(Record, frozen=True):
    """A stuck rule reached its alert threshold."""

    rule: str
    step: int
    message: str


class VerdictGiven(Record, frozen=True):
    """The monitor's one verdict on a step."""

    verdict: Literal["continue", "recover", "rethink", "escalate"]
    met: tuple[str, ...]
    missing: tuple[str, ...]
    why: str


class Escalated(Record, frozen=True):
    """Something only a person can settle. The run ends as soon as its step is closed."""

    reason: Cause
    message: str
    request: Request | None = None
    wanted: Wanted | None = None
    shared: SharedCause | None = None
    after: str | None = None  # the run whose result this one needs


class Ended(Record, frozen=True):
    """The runner is done. Every ending but success can be continued."""

    status: Ending
    stamp: Stamp
    message: str
    reason: str | None = None
    request: Request | None = None
    risks: tuple[str, ...] = ()
    wanted: Wanted | None = None
    risk_kinds: tuple[RiskKind, ...] = ()  # one for each of `risks`
    shared: SharedCause | None = None  # it holds the run's batch

    def with_risks(self, risks: Mapping[RiskKind, Iterable[str]]) -> Ended:
        pairs: list[tuple[RiskKind, str]] = [(kind, text) for kind in risks for text in risks[kind]]
        return replace(self, risks=tuple(text for _, text in pairs), risk_kinds=tuple(kind for kind, _ in pairs))

    def risks_except(self, kind: RiskKind) -> list[str]:
        return [text for text, its_kind in zip_longest(self.risks, self.risk_kinds) if its_kind != kind]


# What becomes of a result


class Landed(Record, frozen=True):
    """`land` put the run's change on a branch. Whether it is still there is for git to say."""

    branch: str
    commit: str


class LeftOut(Record, frozen=True):
    """`land` left the run out. Of a hidden check, `why` gives only the id."""

    misfit: Misfit
    why: str


class Dismissed(Record, frozen=True):
    """A person set the run's result aside."""

    author: str


# A run in its batch


class Requeued(Record, frozen=True):
    """The run waits for its turn again. With `afresh` it keeps only its goal, its notes and its spend."""

    afresh: bool = False
    needs: tuple[str, ...] = ()  # the runs that it now starts from, since one of the old ones was retried


class Fitted(Record, frozen=True):
    """Whether the result fits with the rest of its batch, and if not, why. None means that it is no longer tried."""

    fits: bool | None
    why: str = ""
    replaced_by: str | None = None


# A batch


class BatchStarted(Record, frozen=True):
    """A person queued the batch, or told it to go on. The `requeued` runs had ended for the cause that held it."""

    author: str
    requeued: tuple[str, ...] = ()


class TotalCapSet(Record, frozen=True):
    """The runs of one `queue` command may cost this much together."""

    usd: Decimal
    author: str


class BatchHeld(Record, frozen=True):
    """A cause that all its runs share keeps the batch from starting more of them."""

    cause: SharedCause
    message: str


class HoldLifted(Record, frozen=True):
    """The runs that held the batch were resumed, retried or forgotten."""


class RunnerRestarted(Record, frozen=True):
    """The dispatcher gave a crashed run a new runner."""

    run: str


class CrashAnnounced(Record, frozen=True):
    """A run has crashed too often, and is left to a person."""

    run: str
    seq: int  # of the run's last event


class TrainBuilt(Record, frozen=True):
    """The batch's results were fitted together. `results` is a digest of them."""

    results: str
    fitted: tuple[str, ...] = ()  # in the train's order
    to_redo: tuple[str, ...] = ()  # those that conflict, or fail only beside the others
    fault: str = ""  # why no train could be built
    provisional: bool = False  # a redo joined it on the word of its own claim, and more redos follow


class BatchStopped(Record, frozen=True):
    """A person stopped the whole batch. Nothing in it is fitted, redone or taken up again."""

    author: str


class BatchEnded(Record, frozen=True):
    """Only a person can move the batch on."""

    begun: int  # how many of its runs have left the queue


class RedoQueued(Record, frozen=True):
    """A run that did not fit is being done again."""

    run: str
    redo: str


# Outside any run


class HaltSet(Record, frozen=True):
    """The switch that stops every run was turned on or off."""

    on: bool
    author: str


class WatchStarted(Record, frozen=True):
    """A goal is frozen for a loop that starts a cycle every so many seconds, or when matching files change."""

    goal: Goal
    daily_usd: Decimal
    every: float | None = None
    on_change: tuple[str, ...] = ()
    cycles: int | None = None
    goal_file: str | None = None
    printed_to: tuple[str, ...] = ()


class WatchTicked(Record, frozen=True):
    """What a watch is doing now."""

    phase: Literal["running", "waiting", "paused"]
    cycles: int
    run: str | None = None
    next_tick: datetime | None = None
    why: str = ""


class WatchEnded(Record, frozen=True):
    """A watch starts no more cycles."""

    why: str
    cycles: int


BatchEvent = (
    BatchStarted | TotalCapSet | BatchHeld | HoldLifted | RunnerRestarted | CrashAnnounced
    | TrainBuilt | RedoQueued | BatchStopped | BatchEnded
)  # fmt: skip

Event = (
    RunStarted | Launched | StopRequested | Approved | Denied | Resumed | Messaged | Replanned | OperatorEdited
    | ConversationOpened | Told | Reserved | Replied | Judged | ModelFailed | BackedOff | RoomAwaited | CapReached
    | AgentStarted | AgentReleased | AgentFrozen | AgentExited | SideCallAnswered
    | ReviewBegan | ReviewerTold | ReviewerReplied | ReviewerCalled | ReviewerAnswered | Probed
    | Copied | Syncing | Synced
    | BranchWritten | AuthorUnknown | Surveyed | ToolCalled | ToolReturned | Refused | Restoring | Restored
    | RegistriesResolved | HostRefused
    | SetupBegan | SetupRan
    | CheckBegan | TestsBaselined | CheckRewrote | CheckInterrupted | Checked | BaselineTaken | GoalMet
    | GuardLeftOut
    | StepEnded | Alerted | VerdictGiven | Escalated | Ended
    | Landed | LeftOut | Dismissed
    | Requeued | Fitted | BatchEvent
    | HaltSet | WatchStarted | WatchTicked | WatchEnded
)  # fmt: skip

FirstEvent = RunStarted | WatchStarted | HaltSet | BatchEvent  # an older release's batch may have no event yet

Paid = Replied | SideCallAnswered | Judged | ModelFailed  # each settles a reservation

KIND_OF: dict[type[Event], str] = {
    cls: re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower() for cls in get_args(Event)
}
EVENT_OF = {kind: cls for cls, kind in KIND_OF.items()}


class Entry(NamedTuple):
    """An event in its place in the log."""

    run: str
    seq: int
    at: datetime
    version: int  # of the goal in force
    step: int
    worked: float  # seconds for which the run has had a live runner
    event: Event

    @property
    def kind(self) -> str:
        return KIND_OF[type(self.event)]
