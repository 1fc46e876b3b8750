"""What `decide` can ask of the runner."""

from __future__ import annotations

from dataclasses import dataclass

from ..store import events as ev
from ..store.goal.contract import Evidence
from ..store.records import Call, Ending, Purpose, Request, TreeDiff
from ..store.state.files import Checkpoint


class Append:
    """Events that follow from the state alone."""

    def __init__(self, *events: ev.Event) -> None:
        self.events = events


@dataclass(frozen=True)
class Survey:
    pass


@dataclass(frozen=True)
class TakeBaseline:
    pass


class WorkerAction:
    """An action that the run's worker performs itself. Each kind of worker defines its own."""


@dataclass(frozen=True)
class BackOff:
    seconds: float


@dataclass(frozen=True)
class RunCall:
    call: Call
    approved: bool


@dataclass(frozen=True)
class RunCheck:
    evidence: Evidence


@dataclass(frozen=True)
class Judge:
    question: str


@dataclass(frozen=True)
class TakeOver:
    """Takes up a run that an older release ran in the user's folder itself."""


@dataclass(frozen=True)
class RecoverCall:
    call: Call


@dataclass(frozen=True)
class RecoverCheck:
    evidence: str


@dataclass(frozen=True)
class Restore:
    purpose: Purpose
    move: TreeDiff


@dataclass(frozen=True)
class FinishRestore:
    intent: ev.Restoring


@dataclass(frozen=True)
class FallBack:
    """Takes the files back to the last state that met the evidence."""

    checkpoint: Checkpoint


@dataclass(frozen=True)
class End:
    status: Ending
    message: str
    reason: str | None = None
    request: Request | None = None


@dataclass(frozen=True)
class Succeed:
    """Ends the run as a success, or asks for the sign-off if that is all that is left."""

    message: str


Action = (
    Append | Survey | TakeBaseline | WorkerAction | BackOff | RunCall | RunCheck | Judge
    | TakeOver | RecoverCall | RecoverCheck | Restore | FinishRestore | FallBack | End | Succeed
)  # fmt: skip
