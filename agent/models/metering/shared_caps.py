"""The caps that a run shares with others: the daily one, a watch's, and the total of a `queue` command."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from ....store.log.batches import room_in_batch
from ....store.log.runs import runs_in_a_call
from ....store.state.summary import Summary
from ...runtime import Runtime
from .budget import SharedRoom


def room_now(runtime: Runtime) -> SharedRoom:
    """What is neither spent nor reserved."""
    return _room(runtime, ())


def room_once_calls_end(runtime: Runtime) -> SharedRoom:
    """The most that could be left once live runs have settled their calls. A dead runner's reservation is spent."""
    return _room(runtime, runs_in_a_call(runtime.journal.log)) if room_now(runtime) else {}


def _room(runtime: Runtime, settling: Sequence[Summary]) -> SharedRoom:
    log, state, daily_usd = runtime.journal.log, runtime.state, runtime.settings.daily_usd
    if state.simulated:
        return {}
    daily: list[Decimal] = []
    if daily_usd is not None:
        daily.append(daily_usd - log.spent_today() + _reserved(settling))
    if cycle := state.cycle:
        of_the_watch = [run for run in settling if run.cycle and run.cycle.watch == cycle.watch]
        daily.append(cycle.daily_usd - log.spent_today(cycle.watch) + _reserved(of_the_watch))
    room = {"daily_usd": min(daily)} if daily else {}
    if state.batch and (total := room_in_batch(log, state.batch)) is not None:
        room["total_usd"] = total + _reserved([run for run in settling if run.batch == state.batch])
    return room


def _reserved(runs: Sequence[Summary]) -> Decimal:
    return sum((run.reserved.usd for run in runs if run.reserved and not run.simulated), Decimal(0))
