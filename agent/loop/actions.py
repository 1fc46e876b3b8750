"""What `decide` can ask of the runner."""

from __future__ import annotations

from dataclasses import dataclass

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.records import Call, Ending, Purpose, Request, TreeDiff
from ...store.state.files import Checkpoint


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


@dataclass(frozen=True)
class OpenConversation:
    why: str


@dataclass(frozen=True)
class AskWorker:
    pass


@dataclass(frozen=True)
class StartAgent:
    """Starts an outside agent, and lets it move until its first request."""


@dataclass(frozen=True)
class AskForAgent:
    """Sends the request that an outside agent waits on."""


@dataclass(frozen=True)
class ReleaseAgent:
    """Gives an outside agent its reply, and lets it move until its next request or its exit."""


@dataclass(frozen=True)
class RecoverAgent:
    pass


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


AgentAction = StartAgent | AskForAgent | ReleaseAgent | RecoverAgent
Action = (
    Append | Survey | TakeBaseline | OpenConversation | AskWorker | BackOff | RunCall | RunCheck | Judge
    | RecoverCall | RecoverCheck | Restore | FinishRestore | FallBack | End | Succeed | AgentAction
)  # fmt: skip
