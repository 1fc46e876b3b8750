"""A batch is the runs of one `queue` command. Its own events set the cap over all of them."""

from __future__ import annotations

from decimal import Decimal

from .. import events as ev
from .database import Log
from .spend import spent_in_batch


def total_cap(log: Log, batch: str) -> Decimal | None:
    latest = log.last(batch)
    if latest and isinstance(latest.event, ev.TotalCapSet):
        return latest.event.usd
    return None


def room_in_batch(log: Log, batch: str) -> Decimal | None:
    """What is neither spent nor reserved under the total cap, if there is one."""
    cap = total_cap(log, batch)
    return None if cap is None else cap - spent_in_batch(log.query, batch)
