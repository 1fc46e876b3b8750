"""What `decide` can ask of the runner."""

from msgspec import Struct

from ..store import events as ev
from ..store.goal.contract import Evidence
from ..store.probes import Probe
from ..store.records import Call, Ending, Purpose, Request, TreeDiff
from ..store.state.files import Checkpoint


class Append:
    """Events that follow from the state alone."""

    def __init__(self, *events: ev.Event) -> None:
        self.events = events


class Survey(Struct, frozen=True):
    pass


class TakeBaseline(Struct, frozen=True):
    pass


class HandIn(Struct, frozen=True):
    move: TreeDiff


class WorkerAction(Struct, frozen=True):
    """An action that the run's worker performs itself. Each kind of worker defines its own."""


class BackOff(Struct, frozen=True):
    seconds: float


class RunCall(Struct, frozen=True):
    call: Call
    approved: bool


class RunCheck(Struct, frozen=True):
    evidence: Evidence
    closing: bool = False  # the run may end on its result


class CheckOthers(Struct, frozen=True):
    """Runs the checks of the runs that a redo started on."""


class Judge(Struct, frozen=True):
    question: str


class BeginReview(Struct, frozen=True):
    pass


class AskReviewer(Struct, frozen=True):
    pass


class RunReviewersCall(Struct, frozen=True):
    call: Call


class RerunProbe(Struct, frozen=True):
    probe: Probe


class TakeOver(Struct, frozen=True):
    """Takes up a run that an older release ran in the user's folder itself."""


class RecoverCall(Struct, frozen=True):
    call: Call


class RecoverCheck(Struct, frozen=True):
    evidence: str


class Restore(Struct, frozen=True):
    purpose: Purpose
    move: TreeDiff


class FinishRestore(Struct, frozen=True):
    intent: ev.Restoring


class FallBack(Struct, frozen=True):
    """Takes the files back to the last state that met the evidence."""

    checkpoint: Checkpoint


class Requeue(Struct, frozen=True):
    """Puts the run back in the queue, to start afresh from another's result."""


class End(Struct, frozen=True):
    status: Ending
    message: str
    reason: str | None = None
    request: Request | None = None


class Succeed(Struct, frozen=True):
    """Ends the run as a success, or asks for the sign-off if that is all that is left."""

    message: str


Action = (
    Append | Survey | TakeBaseline | HandIn | WorkerAction | BackOff | RunCall | RunCheck | CheckOthers | Judge
    | BeginReview | AskReviewer | RunReviewersCall | RerunProbe
    | TakeOver | RecoverCall | RecoverCheck | Restore | FinishRestore | FallBack | Requeue | End | Succeed
)  # fmt: skip
