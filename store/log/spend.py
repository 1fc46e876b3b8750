"""The `spend` table: a row for each paid request, which the caps over several runs add up. It outlasts `forget`."""

from collections.abc import Callable
from datetime import UTC, datetime
from decimal import ROUND_CEILING, Decimal
from typing import Any

from .. import events as ev
from ..probes import Review
from ..state.summary import Summary

NANO = 10**9

Query = Callable[..., list[Any]]  # `Log.query`


def record_spend(query: Query, entry: ev.Entry, run: Summary) -> None:
    """Adds a row for a reservation, and corrects it once the cost is known."""
    match entry.event:
        case ev.RunStarted(batch=str(batch)):
            query("insert into batched values (?, ?)", entry.run, batch)
        case _ if run.simulated:
            pass
        case ev.Reserved(usd=usd):
            watch = run.cycle and run.cycle.watch
            query("insert into spend values (?, ?, ?, ?, ?)", entry.run, entry.seq, _day(entry.at), watch, _nano(usd))
        case ev.Judged(review=Review()):
            pass  # the reviewer's calls are settled one by one
        case paid if isinstance(paid, ev.Paid):
            sql = "update spend set nano_usd = ?1 where run = ?2 and seq = (select max(seq) from spend where run = ?2)"
            query(sql, _nano(paid.cost.usd), entry.run)


def spent_today(query: Query, watch: str | None = None) -> Decimal:
    """Settled and reserved spend since local midnight, over all runs or over one watch's."""
    sql = "select coalesce(sum(nano_usd), 0) from spend where day = ?1 and (?2 is null or watch = ?2)"
    return Decimal(query(sql, _day(datetime.now(UTC)), watch)[0][0]) / NANO


def spent_in_batch(query: Query, batch: str) -> Decimal:
    """Settled and reserved spend over the runs of one `queue` command."""
    sql = "select coalesce(sum(nano_usd), 0) from batched join spend using (run) where batch = ?"
    return Decimal(query(sql, batch)[0][0]) / NANO


def _day(at: datetime) -> str:
    return at.astimezone().date().isoformat()


def _nano(usd: Decimal) -> int:
    return int((usd * NANO).to_integral_value(ROUND_CEILING))
