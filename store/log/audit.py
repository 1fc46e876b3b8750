"""Checks that the log is as it was written."""

from ..state.run import fold
from ..state.summary import Summary
from .database import PAGE, Log
from .rows import COLUMNS, Row


def audit(log: Log) -> tuple[int, str | None]:
    """How many events are sound, and the first fault if there is one."""
    log.query("begin")  # one view of the log, though runs go on
    try:
        (verdict,) = log.query("pragma quick_check(1)")[0]
        if verdict != "ok":
            return 0, f"SQLite finds the file damaged: {verdict}"
        sound = 0
        for (run,) in log.query("select run from events union select id from runs"):
            events, fault = _audit_run(log, run)
            sound += events
            if fault:
                return sound, f"Run {run}, {fault}"
        return sound, None
    finally:
        log.query("rollback")


def _audit_run(log: Log, run: str) -> tuple[int, str | None]:
    seq = 0
    chain = ""
    sql = f"select {COLUMNS}, hash from events where run = ? and seq > ? order by seq limit {PAGE}"
    while page := log.query(sql, run, seq):
        for *columns, recorded in page:
            row = Row(*columns)
            if row.seq != seq + 1:
                return seq, f"event {seq + 1}: it is missing."
            chain = row.chained_to(chain)
            if chain != recorded:
                return seq, f"event {row.seq} ({row.kind}): it was changed after it was written."
            seq = row.seq
    head = log.query("select hash from runs where id = ?", run)
    if head and head[0][0] != chain:
        return seq, f"event {seq + 1}: it is missing, with any that came after it."
    is_run = bool(log.rows(run, limit=1, kinds=["run_started"]))
    if is_run and log.summary(run) != fold(log.read(run), Summary):
        return seq, f"event {seq}: the cached summary is not what the events add up to."
    return seq, None
