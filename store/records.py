"""The values that events are made of."""

import json
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, get_type_hints

from msgspec import Struct, field

from .prices import Usage
from .text import shorten

Json = dict[str, Any]
Role = Literal["worker", "evaluator", "reviewer"]
SandboxKind = Literal["bubblewrap", "landlock", "seatbelt", "off"]
Ending = Literal["success", "impossible", "budget", "needs_human", "stopped"]
# Why a run calls for a person. `impossible` and `start` end it as impossible, `after` puts it back in the queue,
# and the others end it as needs_human.
Cause = Literal[
    "approval", "refusal", "stuck", "question", "replan", "escalate_at", "signoff", "provider", "environment",
    "impossible", "start", "after",
]  # fmt: skip
# A cause that would end every run of a batch in turn. `start` counts only once two runs have met the same error.
SharedCause = Literal["api", "total_usd", "daily_usd", "disk", "start"]
Stamp = Literal["REAL", "JUDGED", "CHECKED", "CLAIMED", "HANDED OFF"]
CheckState = Literal["met", "missing", "error", "unchecked"]
TestOutcome = Literal["passed", "failed", "skipped", "uncollected", "absent"]
Effect = Literal["verified", "already", "unchecked", "false_report", "failed", "unknown"]
Purpose = Literal["undo", "approval", "wrap_up", "go_on", "rewind", "bring_back", "trial", "put_back", "hand_in"]
# What a baseline note or a residual risk is about. Logs of formats 1 and 2 hold only its text.
NoteKind = Literal["evidence", "pattern", "sandbox", "reach", "agent_version"]
RiskKind = Literal["code", "protection", "review", "check", "hidden_check", "run"]
# Why a run is left out of a merge train. It `fails` with no other run, and `clashes` if it fails only beside them.
Misfit = Literal["conflicts", "clashes", "fails", "waits", "empty", "blocked"]

NATURAL_STOPS = ("end_turn", "stop_sequence")  # the stop reasons of a model that had said all it meant to

# The two questions to a model that are not evidence.
REVIEW = "@review"
ESCALATE_AT = "@escalate_at"

REFUTED = "refuted"  # the reason for which a finished change ends as impossible
# The checks of the runs that a redo started on. They must pass on its claims, and are no part of its goal.
OTHERS = "@others"


SnapshotId = Annotated[str, "a snapshot"]  # `forget` keeps what a field of this type names


class Record(Struct, frozen=True, omit_defaults=True):
    """The base of events and their parts. A field at its default is not stored."""


class Call(Record, frozen=True):
    """One tool call, as the worker made it."""

    id: str
    tool: str
    args: Json

    @property
    def signature(self) -> str:
        return json.dumps([self.tool, self.args], sort_keys=True, ensure_ascii=False)

    @property
    def subject(self) -> str:
        """The argument that tells a person most, on one line."""
        for name in ("claim", "command", "path", "pattern", "url", "summary", "message", "input"):
            if isinstance(self.args.get(name), str):
                return shorten(self.args[name], 200)
        return shorten(" ".join(f"{name}={value}" for name, value in self.args.items()), 200)


class Cost(Record, frozen=True):
    """What one model call cost. When the usage never arrived, the reservation stands and is `estimated`."""

    usd: Decimal
    tokens: int
    usage: Usage = Usage()
    estimated: bool = False


class Relay(Record, frozen=True):
    """What the gateway must know of an outside agent's request, to pass on the ones that follow it."""

    digest: str  # of the prompt, so that a later one which extends it has a known size
    words_after: str | None = None  # the place in the history at which the runner's latest words were added
    aside: bool = False  # it was no part of the agent's work, so those words wait for the next one


class FileChange(Record, frozen=True):
    path: str
    added: int
    removed: int
    created: bool = False
    ignored: bool = False  # by git, so the run's branch will not have it


class TreeDiff(Record, frozen=True):
    """From one workspace state to another, each the id of a snapshot."""

    before: SnapshotId
    after: SnapshotId


class Patch(Record, frozen=True):
    """Some of a run's changes, for a person to read."""

    files: tuple[FileChange, ...] = ()
    diff: str = ""
    cut: bool = False  # the diff leaves out some lines


class TestChanges(Record, frozen=True):
    """How the tests differ from those at the start. Each id is of a function, without its parameters."""

    gone: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    outdated: tuple[str, ...] = ()  # starting tests that, as they were written, fail on the new code
    new: tuple[str, ...] = ()

    @property
    def need_signoff(self) -> bool:
        return bool(self.gone or self.skipped or self.outdated)

    @property
    def groups(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each list that is not empty, with its title."""
        titled = {
            "Tests that are gone": self.gone,
            "Tests that are now skipped": self.skipped,
            "Starting tests that fail on the new code, as they were written": self.outdated,
            "New tests": self.new,
        }
        return [(title, tests) for title, tests in titled.items() if tests]


class NewTests(Record, frozen=True):
    """How many test cases the worker has added that pass, and how many of those fail on the starting code."""

    added: int
    failing_on_start: int


class Signoff(Record, frozen=True):
    """What a person is asked to sign."""

    questions: tuple[str, ...] = ()
    protected: Patch = Patch()  # the changes to tests, manifests and configuration
    tests: TestChanges = TestChanges()
    rest: Patch = Patch()
    results: tuple[str, ...] = ()  # a line for each piece of evidence
    objections: tuple[str, ...] = ()  # the ids of the probes that a signature would overrule


class Wanted(Record, frozen=True):
    """The permissions that a worker asks for."""

    unprotect: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()


class Request(Record, frozen=True):
    """What `approve` would grant: a held call, a refused change, or a sign-off on one workspace state."""

    id: str
    kind: Literal["approval", "refusal", "signoff"]
    summary: str
    detail: str
    call: Call | None = None
    change: TreeDiff | None = None
    tree: SnapshotId = ""
    in_place: bool = False  # an older release found the change after a crash, and did not undo it
    signoff: Signoff | None = None  # `detail` has the same as text


class Layout(Record, frozen=True):
    """The paths that are not plain policed files, relative to the workspace."""

    dependencies: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    large_ignored: tuple[str, ...] = field(default=(), name="bulk")
    repositories: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()  # a tree has an empty file for each

    @property
    def left_out(self) -> tuple[str, ...]:
        """The paths that no snapshot holds, besides those that their names give away."""
        return *self.dependencies, *self.caches, *self.large_ignored, *self.secrets


class EarlierAttempt(Record, frozen=True):
    """What the worker of a retry is shown of the run before it."""

    run: str
    why: str  # why its result was not enough
    patch: str
    is_applied: bool = False  # it was a finished change, which the worker's files have


class Redo(Record, frozen=True):
    """Marks a run as doing again one that did not fit with the rest of its batch."""

    of: str
    on: tuple[str, ...]  # the runs on whose results it starts, in the train's order
    weakened: bool = False  # a replan had weakened the goal that it takes over
    spent_usd: Decimal = Decimal(0)  # by the first run, and so taken off its own cap


class StartingPoint(Record, frozen=True):
    """A checkout as it was when a command was typed. Each run on a branch makes its private copy from one."""

    id: str  # names its ref
    checkout: str  # the top of the user's repository
    head: str
    commit: str  # `head`, or a commit on it that holds the uncommitted work
    tree: SnapshotId  # of its files


class FinishedChange(Record, frozen=True):
    """A change that was made elsewhere. It is handed in after the baseline, as the run's first step."""

    move: TreeDiff
    commit: str = ""  # that holds it, unless it is in the user's files
    on_both_sides: tuple[str, ...] = ()  # changed paths that the baseline may see too, so that it proves nothing
    unchecked: tuple[str, ...] = ()  # changed paths that the run's snapshots do not hold, and that a person must see
    excused: tuple[str, ...] = ()  # the checks whose failures at the baseline need not be mended
    session: str = ""  # of the agent whose hook handed it in


class Cycle(Record, frozen=True):
    """Marks a run as one cycle of a watch."""

    watch: str
    daily_usd: Decimal


def snapshots_in(record: Record) -> Iterator[str]:
    """The snapshots that a record and its parts name."""
    for name in record.__struct_fields__:
        value = getattr(record, name)
        if isinstance(value, Record):
            yield from snapshots_in(value)
        elif value and name in _snapshot_fields(type(record)):
            yield value


@cache
def _snapshot_fields(kind: type[Record]) -> set[str]:
    return {name for name, hint in get_type_hints(kind, include_extras=True).items() if hint == SnapshotId}
