"""A batch's own events and its runs, as the log has them, and the lock that its dispatcher holds."""

from decimal import Decimal

from .. import events as ev
from ..state.summary import Summary
from .database import Log, decode_summary
from .spend import spent_in_batch

BATCH_PREFIX = "q"  # of a batch's id


def runs_of_batch(log: Log, batch: str) -> list[Summary]:
    """Oldest first."""
    sql = "select summary from batched join runs on id = run where batch = ? order by first_event"
    return [decode_summary(text) for (text,) in log.query(sql, batch)]


def other_jobs(log: Log, run: Summary) -> list[Summary]:
    """The runs whose results this one could ask to start from: those of its batch and its repository, but no redo."""
    runs = runs_of_batch(log, run.batch) if run.batch else []
    itself = (run.id, run.retry_of, run.redo and run.redo.of)
    return [other for other in runs if other.project == run.project and other.id not in itself and not other.redo]


def all_batches(log: Log) -> list[str]:
    """Those that still have a run, oldest first."""
    sql = "select batch from batched join runs on id = run group by batch order by min(first_event)"
    return [batch for (batch,) in log.query(sql)]


def batches_waiting_for(log: Log, run: str) -> list[str]:
    """Those in which a run with no ending needs this one's result."""
    sql = """select distinct json_extract(summary, '$.batch') from runs indexed by runs_not_ended
             where json_extract(summary, '$.ending') is null and instr(json_extract(summary, '$.needs'), ?)"""
    return [batch for (batch,) in log.query(sql, run)]


def has_dispatcher(log: Log, batch: str | None) -> bool:
    return batch is not None and log.lock_of(batch).holder() is not None


def total_cap(log: Log, batch: str) -> Decimal | None:
    caps = [event.usd for event in log.events(batch, ev.TotalCapSet)]
    return caps[-1] if caps else None


def room_in_batch(log: Log, batch: str) -> Decimal | None:
    """What is neither spent nor reserved under the total cap, if there is one."""
    cap = total_cap(log, batch)
    return None if cap is None else cap - spent_in_batch(log.query, batch)
