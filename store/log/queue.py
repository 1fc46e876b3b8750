"""All the batches together: which runs may start next, and which need a person first."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from heapq import merge
from itertools import islice
from typing import NamedTuple

from ..goal.hosts import local_ports
from ..state.batch import Batch, BatchState
from ..state.summary import Summary
from .batches import has_dispatcher
from .database import Log, decode_summary
from .runs import newest_event, runner_of

GO_ON = "`goalkeep queue` goes on with all that was held."
_NO_DISPATCHER = "The queue was halted, or its process is gone. `goalkeep queue` takes over what is waiting."


class Held(NamedTuple):
    """What a person must do before a queued run can start."""

    why: str
    awaited: str | None = None  # the run that waits for the person. With none, `goalkeep queue` is enough


class _Liveness(NamedTuple):
    """What only the locks and the disk can tell, and the log cannot."""

    live: frozenset[str]  # the runs that have a runner
    dispatched: frozenset[str]  # the unfinished batches that have a dispatcher
    disk_is_full: bool


class Queue:
    """The batches as of the last `refresh`, which reads only what has changed. So a long wait costs next to nothing."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._seen = newest_event(log)
        self._forgotten = self._count_forgotten()
        self._read_unended()
        self._liveness = self._read_liveness()
        self.refresh()

    def refresh(self) -> bool:
        """Returns whether anything has changed. A process that dies logs nothing, so the locks are looked at too."""
        has_changed = self._catch_up()
        liveness = self._read_liveness()
        while self._catch_up():  # a runner that has just ended its run and exited would look like a crash
            has_changed = True
            liveness = self._read_liveness()
        if not has_changed and liveness == self._liveness:
            return False
        self._liveness = liveness
        self._batches.clear()
        return True

    @property
    def waiting(self) -> list[Summary]:
        """The queued runs."""
        return [run for runs in self._queued.values() for run in runs.values()]

    @property
    def live(self) -> list[Summary]:
        return [self._launched[name] for name in self._liveness.live]

    def batch(self, name: str) -> Batch:
        if name not in self._batches:
            if name not in self._runs:
                self._runs[name] = self._read_runs(name)
            runs = dict(self._runs[name])
            live = self._liveness.live.intersection(runs)
            state = self._state_of(name)
            self._batches[name] = Batch(name, state, runs, self._outsiders(runs), live, self._liveness.disk_is_full)
        return self._batches[name]

    def next_to_start(self, parallel: int) -> list[Summary]:
        """The oldest runs that are ready, as many as there are free places."""
        places = parallel - sum(run.batch is not None for run in self.live)
        if places <= 0:
            return []
        ready = [self.batch(name).ready for name in self._liveness.dispatched]
        oldest_first = merge(*ready, key=lambda run: run.started)
        return list(islice(taking_turns(oldest_first, self.ports_in_use()), places))

    def ports_in_use(self, besides: str | None = None) -> set[int]:
        """The local ports that the live runs name, and the crashed ones that will get a new runner."""
        working = [run for run in self._launched.values() if run.id != besides and self.will_move(run.id)]
        return {port for run in working for port in local_ports(run.goal.allow.hosts)}

    def will_move(self, run_id: str) -> bool:
        """Whether the run is live, or will get a runner with no help from a person."""
        if run_id in self._liveness.live:
            return True
        run = self._launched.get(run_id)
        if run is None:
            return self._find_queued(run_id) is not None and self.why_held(run_id) is None
        if run.batch is None or run.stop:
            return False
        return run.batch in self._liveness.dispatched and self.batch(run.batch).may_restart(run)

    def why_held(self, run_id: str) -> Held | None:
        """None if the run is not queued, or will start by itself."""
        chain = [run_id]
        seen = {run_id}
        for name in chain:
            run = self._find_queued(name)
            if run is None or run.batch is None:
                continue
            batch = self.batch(run.batch)
            if batch.hold and batch.is_held(run):
                return Held(f"Its batch is held. {batch.hold.message} {GO_ON}")
            awaited = batch.awaited_by(run)
            for other in awaited:
                if not other.queued and not self.will_move(other.id):
                    why = f"It waits for run {other.id} to succeed. `goalkeep show {other.id}` says what that needs."
                    return Held(why, other.id)
            # A runner that ends starts a dispatcher, for its own batch and for those that await it.
            if not (awaited or batch.live or run.batch in self._liveness.dispatched):
                return Held(_NO_DISPATCHER)
            chain += [other.id for other in awaited if other.id not in seen]
            seen.update(other.id for other in awaited)
        return None

    def _read_runs(self, batch: str) -> dict[str, Summary]:
        """Oldest first. The queued ones, which may be thousands, have been read already."""
        queued = self._queued.get(batch, {})
        sql = "select id from batched join runs on id = run where batch = ? order by first_event"
        runs = [queued.get(name) or self._log.summary(name) for (name,) in self._log.query(sql, batch)]
        return {run.id: run for run in runs if run}

    def _state_of(self, batch: str) -> BatchState:
        """Folds only the events that are new, into a copy, since an earlier `Batch` has the last state."""
        seq, state = self._states.get(batch, (0, BatchState()))
        if entries := list(self._log.read(batch, after=seq)):
            state = deepcopy(state)
            for entry in entries:
                state.apply(entry.event)
            self._states[batch] = (entries[-1].seq, state)
        return state

    def _find_queued(self, run_id: str) -> Summary | None:
        return next((runs[run_id] for runs in self._queued.values() if run_id in runs), None)

    def _outsiders(self, runs: dict[str, Summary]) -> dict[str, Summary]:
        """The runs outside a batch that its runs build on, however remotely, with their redos."""
        found: dict[str, Summary] = {}
        names = [name for run in runs.values() for name in run.needs]
        for name in names:
            other = None if name in runs or name in found else self._log.summary(name)
            if other:
                found[name] = other
                names += [*other.after, other.replaced_by or name]
        return found

    def _read_liveness(self) -> _Liveness:
        live = [run.id for run in self._launched.values() if runner_of(self._log, run)]
        unfinished = {name for name, runs in self._queued.items() if runs}
        unfinished.update(run.batch for run in self._launched.values() if run.batch)
        dispatched = [name for name in unfinished if has_dispatcher(self._log, name)]
        return _Liveness(frozenset(live), frozenset(dispatched), self._log.home.is_disk_full)

    def _catch_up(self) -> bool:
        newest = newest_event(self._log)
        forgotten = self._count_forgotten()
        if (newest, forgotten) == (self._seen, self._forgotten):
            return False
        if forgotten == self._forgotten:
            sql = "select summary, first_event from runs where last_event > ?"
            self._take_in(text for text, _ in sorted(self._log.query(sql, self._seen), key=lambda row: row[1]))
        else:
            self._read_unended()
        self._seen = newest
        self._forgotten = forgotten
        return True

    def _read_unended(self) -> None:
        self._queued: dict[str, dict[str, Summary]] = {}  # by batch
        self._launched: dict[str, Summary] = {}  # live or crashed
        self._runs: dict[str, dict[str, Summary]] = {}  # all the runs of each batch that was asked for
        self._states: dict[str, tuple[int, BatchState]] = {}  # each with the seq of its last event
        self._batches: dict[str, Batch] = {}
        sql = "select summary from runs where json_extract(summary, '$.ending') is null order by first_event"
        self._take_in(text for (text,) in self._log.query(sql))

    def _take_in(self, summaries: Iterable[str]) -> None:
        for run in map(decode_summary, summaries):
            self._launched.pop(run.id, None)
            if not run.ending and not run.queued:
                self._launched[run.id] = run
            if run.batch is None:
                continue
            queued = self._queued.setdefault(run.batch, {})
            queued.pop(run.id, None)
            if run.queued:
                queued[run.id] = run
            if run.batch in self._runs:
                self._runs[run.batch][run.id] = run

    def _count_forgotten(self) -> int:
        return self._log.query("select coalesce(max(rowid), 0) from forgotten")[0][0]


def taking_turns(runs: Iterable[Summary], ports_in_use: Iterable[int]) -> Iterator[Summary]:
    """The runs that can start together. Two that used one local database at once would spoil each other's tests."""
    taken = set(ports_in_use)
    for run in runs:
        ports = local_ports(run.goal.allow.hosts)
        if taken.isdisjoint(ports):
            taken |= ports
            yield run
