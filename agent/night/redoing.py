"""Makes the run that does an unfit one again, on top of the train and within the money that it had left."""

from msgspec.structs import replace

from ...store import events as ev
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.records import EarlierAttempt, Redo
from ...store.state.batch import Batch
from ..control.retrying import patch_of
from .fitting import start_of, train_under

AUTHOR = "goalkeep"


def redo_of(log: Log, batch: Batch, name: str) -> list[ev.Event]:
    """The first events of the redo."""
    journal = Journal(log, name)
    first = journal.state
    budget = replace(first.goal.budget, usd=first.goal.budget.usd - first.spent.usd)
    why = f"It passed its checks, but does not fit with those results. {first.why_unfit}"
    started = replace(
        next(log.events(name, ev.RunStarted)),
        goal=replace(first.goal, budget=budget),
        after=None,
        probes=first.reviews.for_a_redo,
        earlier=EarlierAttempt(name, why, patch_of(journal)),
        starting_point=start_of(batch, first.project),
        redo=Redo(name, train_under(batch, first), first.weakened, first.spent.usd),
    )
    return [started, *(ev.Messaged(AUTHOR, note) for note in first.operator.notes)]
