"""Makes the run that does an unfit one again, on top of the train and within the money that it had left."""

from msgspec.structs import replace

from ...store import events as ev
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.records import EarlierAttempt, Redo
from ...store.state.batch import Batch
from ...store.state.summary import Summary
from ..control.retrying import patch_of
from .fitting import start_of

AUTHOR = "goalkeep"


def redo_of(log: Log, batch: Batch, name: str) -> list[ev.Event]:
    """The first events of the redo."""
    first = Journal(log, name).state
    budget = replace(first.goal.budget, usd=first.goal.budget.usd - first.spent.usd)
    why = f"It passed its checks, but does not fit with those results. {first.why_unfit}"
    started = replace(
        next(log.events(name, ev.RunStarted)),
        goal=replace(first.goal, budget=budget),
        script=first.script and first.script.get("redo", first.script),
        after=None,
        probes=first.reviews.for_a_redo,
        earlier=EarlierAttempt(name, why, patch_of(log, first)),
        starting_point=start_of(batch, first.project),
        redo=Redo(name, _train_under(batch, first), first.weakened),
    )
    return [started, *(ev.Messaged(AUTHOR, note) for note in first.operator.notes)]


def _train_under(batch: Batch, first: Summary) -> tuple[str, ...]:
    """A success must be able to land with nobody's signature, so it is redone only on others that can."""
    assert batch.state.train
    fitted = [batch.runs[name] for name in batch.state.train.fitted if name in batch.runs]
    train = [run for run in fitted if run.project == first.project]
    if _can_land(batch, first):
        train = [run for run in train if _can_land(batch, run)]
    outside = [name for name in first.needs if name not in batch.runs]
    return *outside, *(run.id for run in train)


def _can_land(batch: Batch, run: Summary) -> bool:
    chain = [run]
    for each in chain:
        chain += [other for other in batch.needed_by(each) if other not in chain]
    return all(each.has_succeeded for each in chain)
