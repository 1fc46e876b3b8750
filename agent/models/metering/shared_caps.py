"""The caps that a run shares with others: the daily one, a watch's, and the total of a `queue` command."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from ....store.log.batches import room_in_batch
from ....store.log.journal import Journal
from ....store.log.runs import runs_in_a_call
from ....store.state.summary import Summary
from .budget import SharedRoom


def room_now(journal: Journal, daily_usd: Decimal | None) -> SharedRoom:
    """What is neither spent nor reserved."""
    return _room(journal, daily_usd, ())


def room_once_calls_end(journal: Journal, daily_usd: Decimal | None) -> SharedRoom:
    """The most that could be left once live runs have settled their calls. A dead runner's reservation is spent."""
    if not room_now(journal, daily_usd):
        return {}
    return _room(journal, daily_usd, runs_in_a_call(journal.log))


def _room(journal: Journal, daily_usd: Decimal | None, settling: Sequence[Summary]) -> SharedRoom:
    log = journal.log
    state = journal.state
    if state.simulated:
        return {}
    daily: list[Decimal] = []
    if daily_usd is not None:
        daily.append(daily_usd - log.spent_today() + _reserved(settling))
    if cycle := state.cycle:
        of_the_watch = [run for run in settling if run.cycle and run.cycle.watch == cycle.watch]
        daily.append(cycle.daily_usd - log.spent_today(cycle.watch) + _reserved(of_the_watch))
    room = {"daily_usd": min(daily)} if daily else {}
    total = room_in_batch(log, state.batch) if state.batch else None
    if total is not None:
        room["total_usd"] = total + _reserved([run for run in settling if run.batch == state.batch])
    return room


def _reserved(runs: Sequence[Summary]) -> Decimal:
    return sum((run.reserved.usd for run in runs if run.reserved and not run.simulated), Decimal(0))
