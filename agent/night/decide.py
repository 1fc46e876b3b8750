"""Names a dispatcher's next action from its batch alone, so one that replaces a dead one is the same code."""

from collections.abc import Collection
from dataclasses import dataclass

from ...store import events as ev
from ...store.state.batch import Batch


@dataclass(frozen=True)
class Start:
    run: str


@dataclass(frozen=True)
class Restart:
    run: str


@dataclass(frozen=True)
class Announce:
    """Tells the notifier, and logs that."""

    news: ev.BatchHeld | ev.CrashAnnounced | ev.BatchEnded


@dataclass(frozen=True)
class LiftHold:
    pass


@dataclass(frozen=True)
class Fit:
    pass


@dataclass(frozen=True)
class Redo:
    run: str


@dataclass(frozen=True)
class Wait:
    pass


@dataclass(frozen=True)
class Exit:
    """Only a person can move the batch."""


Action = Start | Restart | Announce | LiftHold | Fit | Redo | Wait | Exit


def decide(batch: Batch, have_a_place: Collection[str], moving_outsiders: Collection[str] = ()) -> Action:
    """`have_a_place` are the runs whose turn it is, of all batches. `moving_outsiders` will go on with no person."""
    return (
        _handle_crashes(batch)
        or _follow_hold(batch)
        or next((Start(run.id) for run in batch.ready if run.id in have_a_place), None)
        or (Wait() if _is_moving(batch, moving_outsiders) else None)
        or _fit_or_redo(batch)
        or _announce_end(batch)
        or Exit()
    )


def _handle_crashes(batch: Batch) -> Action | None:
    if batch.is_out_of_disk:
        return None
    for run in batch.crashed:
        if batch.may_restart(run):
            return Restart(run.id)
        if batch.state.announced_crashes.get(run.id) != run.seq:
            return Announce(ev.CrashAnnounced(run.id, run.seq))
    return None


def _follow_hold(batch: Batch) -> Action | None:
    announced = batch.state.held
    if batch.hold is None:
        return LiftHold() if announced else None
    if announced is None or announced.cause != batch.hold.cause:
        return Announce(batch.hold)
    return None


def _is_moving(batch: Batch, moving_outsiders: Collection[str]) -> bool:
    if batch.live or batch.ready:
        return True
    followers = [run for run in batch.queued if not batch.is_held(run)]
    return any(other.id in moving_outsiders for run in followers for other in batch.awaited_by(run))


def _fit_or_redo(batch: Batch) -> Action | None:
    """Nothing else moves by now, so the redos come one at a time, each on a train that has the last one in it."""
    if batch.disk_is_full:
        return None
    if batch.needs_fitting:
        return Fit()
    if batch.to_redo and not batch.hold:
        return Redo(batch.to_redo[0].id)
    return None


def _announce_end(batch: Batch) -> Action | None:
    """The end is announced again only if more runs have begun since, and not after each answer."""
    ended = ev.BatchEnded(begun=len(batch.runs) - len(batch.queued))
    announced = batch.state.ended
    if batch.hold or batch.state.is_stopped or not batch.runs or (announced and announced.begun >= ended.begun):
        return None
    return Announce(ended)
