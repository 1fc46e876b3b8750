"""The queue, as the log has it: which runs wait, which may start next, and which need a person first."""

from __future__ import annotations

from functools import cache, partial
from typing import NamedTuple

from .database import Log
from .locks import Lock


class Unended(NamedTuple):
    """A run that is queued, live or crashed."""

    id: str
    batch: str | None
    after: str | None
    queued: bool
    lock_name: str


def has_dispatcher(log: Log, batch: str | None) -> bool:
    """Whether the process that starts a batch's runs is alive."""
    return batch is not None and Lock(log.home.lock_file(batch)).holder() is not None


class Queue:
    """The runs that have no ending, at one moment. It reads none of the others, however many the log holds."""

    def __init__(self, log: Log) -> None:
        self._log = log
        sql = """select id, json_extract(summary, '$.batch'), json_extract(summary, '$.after'),
                        json_extract(summary, '$.queued'),
                        iif(json_extract(summary, '$.goal.branch'), id, json_extract(summary, '$.goal.workspace'))
                 from runs where json_extract(summary, '$.ending') is null order by first_event"""
        self._runs = {row[0]: Unended(*row) for row in log.query(sql)}
        self.waiting = [run for run in self._runs.values() if run.queued]  # oldest first
        self.batches = list(dict.fromkeys(run.batch for run in self.waiting if run.batch))
        self.live = [run for run in self._runs.values() if not run.queued and self._holder(run.lock_name) == run.id]
        self.has_dispatcher = cache(partial(has_dispatcher, log))
        self._status = cache(self._status_of_ended)

    def next_to_start(self, parallel: int) -> list[Unended]:
        """The oldest runs that are ready, as many as there are free places."""
        ready = [run for run in self.waiting if self.has_dispatcher(run.batch) and self._may_follow(run.after)]
        return ready[: max(parallel - sum(run.batch is not None for run in self.live), 0)]

    def why_held(self, run_id: str) -> str | None:
        """What a person must do before this run can start. None if it is not queued, or will start by itself."""
        run = self._runs.get(run_id)
        while run and run.queued:
            if not self.has_dispatcher(run.batch):
                return "The queue was halted, or its process is gone. `goalkeep queue` takes over what is waiting."
            if run.after is None or self._may_follow(run.after):
                return None
            earlier = self._runs.get(run.after)
            if earlier is None or not (earlier.queued or earlier in self.live):
                return f"It waits for run {run.after} to succeed. `goalkeep show {run.after}` says what that needs."
            run = earlier
        return None

    @property
    def is_moving(self) -> bool:
        """Whether any run is live, or will start by itself."""
        return bool(self.live) or any(self.why_held(run.id) is None for run in self.waiting)

    def _may_follow(self, after: str | None) -> bool:
        """Whether the run to be followed has succeeded, or was forgotten, which the follower's ending will then say."""
        return after is None or (after not in self._runs and self._status(after) in ("success", None))

    def _status_of_ended(self, run: str) -> str | None:
        sql = "select coalesce(json_extract(summary, '$.ending.status'), 'running') from runs where id = ?"
        return next((status for (status,) in self._log.query(sql, run)), None)

    def _holder(self, lock_name: str) -> str | None:
        holder = Lock(self._log.home.lock_file(lock_name)).holder()
        return holder.run if holder else None
