"""The event log: append-only, hash-chained, and safe for many writers."""

import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from .. import events as ev
from ..errors import LogError
from ..home import Home
from ..state.run import fold
from ..state.summary import Summary, begin
from ..text import some
from .locks import Lock, live_processes, wait_until
from .reserve import keep_reserve
from .rows import COLUMNS, Row, encode, unreadable
from .spend import record_spend, spent_today

LOG_FORMAT = 3  # the number of migrations in schema.py
PAGE = 500
SYNCHRONOUS = "full"  # an intent is on the disk before its effect begins
WRITE_TIMEOUT = 30
EXIT_SECONDS = 1  # a runner holds its lock for a moment after it has logged its ending
_REMEDIES = {
    ("locked",): "Close the program that holds a transaction on it.",
    ("full", "space", "quota", "disk i/o"): "The disk may be full: free some space. What was logged is safe.",
    ("readonly", "read-only", "permission", "unable to open"): "Make its folder writable, or set GOALKEEP_HOME.",
    ("malformed", "not a database"): "It is damaged: restore a copy, or move it aside to start a new one.",
}

E = TypeVar("E", bound=ev.Event)


class Log:
    """One connection, for one thread at a time."""

    def __init__(self, home: Home, *, migrate: bool = True) -> None:
        """Opens the log, or creates it. Without `migrate`, one of an older format is left as it is."""
        self.home = home
        self._lock = Lock(home.state / "events.lock")
        with self.explaining_faults():
            home.state.mkdir(mode=0o700, parents=True, exist_ok=True)
            keep_reserve(home.reserve_file)
            self._db = sqlite3.connect(home.log_file, timeout=5, isolation_level=None, check_same_thread=False)
            self._db.execute(f"pragma synchronous = {SYNCHRONOUS}")
            # On macOS only this empties the drive's cache, also of the snapshots that an event is about to name.
            self._db.execute("pragma fullfsync = on")
            self.file_id = home.log_file.stat().st_ino
        if migrate or self._stored_format() == 0:
            self.migrate()

    @property
    def is_outdated(self) -> bool:
        return self._stored_format() < LOG_FORMAT

    def migrate(self) -> None:
        """Brings the log to this format, wholly or not at all. It refuses while an older goalkeep is writing to it."""
        if not self.is_outdated:
            return
        from .schema import migrating  # sqlite-utils takes a quarter of a command's start to import

        wait_until(lambda: not self._older_processes(), EXIT_SECONDS)
        with self._locked(WRITE_TIMEOUT), self.explaining_faults():
            if not self.is_outdated:  # another command has done it meanwhile
                return
            if older := self._older_processes():
                raise LogError(
                    f"An older goalkeep is still at work ({some(older)}), so the event log cannot be upgraded yet. "
                    "Wait for it to finish, or stop it with `goalkeep halt`."
                )
            self.home.state.chmod(0o700)
            with migrating(self._db):
                self._rebuild_summaries()

    def close(self) -> None:
        self._db.close()

    def lock_of(self, name: str) -> Lock:
        """The lock of a workspace, by its path, or of a run, a watch or a batch, by its id."""
        return Lock(self.home.lock_file(name))

    def query(self, sql: str, *parameters: object) -> list[Any]:
        """All the rows at once: a half-read cursor would freeze this connection's view of the log."""
        with self.explaining_faults():
            return self._db.execute(sql, parameters).fetchall()

    def rows(self, run: str, after: int = 0, limit: int = PAGE, kinds: Sequence[str] = ()) -> list[Row]:
        source = "events where"
        if kinds:
            marks = ", ".join("?" * len(kinds))
            source = f"events indexed by events_by_kind where kind in ({marks}) and"
        sql = f"select {COLUMNS} from {source} run = ? and seq > ? order by seq limit ?"
        return [Row(*row) for row in self.query(sql, *kinds, run, after, limit)]

    def read(self, run: str, after: int = 0, only: Sequence[type[ev.Event]] = ()) -> Iterator[ev.Entry]:
        """A run's events in order, a page in memory at a time."""
        while rows := self.rows(run, after, kinds=[ev.KIND_OF[kind] for kind in only]):
            yield from (row.entry() for row in rows)
            if len(rows) < PAGE:
                return
            after = rows[-1].seq

    def events(self, run: str, kind: type[E], after: int = 0) -> Iterator[E]:
        """A run's events of one kind, in order."""
        return (entry.event for entry in self.read(run, after, [kind]) if isinstance(entry.event, kind))

    def last(self, run: str) -> ev.Entry | None:
        rows = self.query(f"select {COLUMNS} from events where run = ? order by seq desc limit 1", run)
        return Row(*rows[0]).entry() if rows else None

    def summary(self, run: str) -> Summary | None:
        rows = self.query("select summary from runs where id = ?", run)
        return decode_summary(rows[0][0]) if rows else None

    def append(self, run: str, *events: ev.Event, worked: float = 0, state: Summary | None = None) -> None:
        """Appends all the events or none. `run` is the id of a run, a watch or a batch, or the halt switch's name.

        A caller that has the run's up-to-date `state` passes it, and the events are applied to that.
        """
        with self.transaction():
            head = self.query("select seq, hash, worked from events where run = ? order by seq desc limit 1", run)
            seq, chain, worked_before = head[0] if head else (0, "", 0.0)
            if not head and not isinstance(events[0], ev.FirstEvent):
                raise LogError(f"Run {run} is no longer in the log.")
            if state and state.seq != seq:
                raise LogError(f"An event of run {run} could not be logged. `goalkeep resume {run}` goes on.")
            state = state or self.summary(run)
            worked = round(max(worked, worked_before), 3)
            for event in events:
                seq += 1
                row = _row(run, seq, worked, event, state)
                chain = row.chained_to(chain)
                self.query(f"insert into events ({COLUMNS}, hash) values (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row, chain)
                entry = row.entry()  # as every reader will find it, with its secrets redacted
                if isinstance(event, ev.RunStarted):
                    state = begin(entry, Summary)
                if state:
                    state.apply(entry)
                    record_spend(self.query, entry, state)
            if state:
                self._cache(state, chain)

    def new_id(self, prefix: str = "") -> str:
        """An id that nothing in the log has, or had before it was forgotten."""
        sql = "select 1 from events where run = ?1 union select 1 from forgotten where run = ?1"
        while True:
            name = prefix + secrets.token_hex(3)
            if not self.query(sql, name):
                return name

    def forget(self, run: str) -> None:
        """Deletes a run's events. Its rows in `spend` stay, so the daily cap still counts them."""
        has_room = shutil.disk_usage(self.home.state).free > self.home.log_file.stat().st_size
        self.query(f"pragma secure_delete = {'on' if has_room else 'fast'}")  # to wipe a page, it is first written anew
        with self.transaction():
            self.query("insert into forgotten values (?, ?)", run, datetime.now(UTC).isoformat())
            self.query("delete from events where run = ?", run)
            self.query("delete from runs where id = ?", run)
        with suppress(LogError), self._locked(WRITE_TIMEOUT):  # on a full disk the pages are only used again
            self._shrink()

    def _shrink(self) -> None:
        """Gives free pages back to the disk. The first time rewrites the file, and later times move only those."""
        if self.query("pragma auto_vacuum") == [(0,)]:
            self.query("pragma auto_vacuum = incremental")
            self.query("vacuum")
        with self.explaining_faults():
            self._db.executescript("pragma incremental_vacuum")  # `execute` would stop after the first page
        self.query("pragma wal_checkpoint(truncate)")

    def spent_today(self, watch: str | None = None) -> Decimal:
        return spent_today(self.query, watch)

    @contextmanager
    def transaction(self, timeout: float = WRITE_TIMEOUT) -> Generator[None]:
        """What is read inside stays true until the appends inside are committed."""
        if self._db.in_transaction:
            yield
            return
        self._check_in_place()
        with self._locked(timeout):
            keep_reserve(self.home.reserve_file)
            self.query("begin immediate")
            try:
                yield
                self.query("commit")
            finally:
                self._db.rollback()
        with suppress(OSError):  # a tail also looks by itself now and then
            self.home.doorbell.touch()
            now = time.time_ns()  # the kernel's own stamp is too coarse to tell two quick rings apart
            os.utime(self.home.doorbell, ns=(now, now))

    def _stored_format(self) -> int:
        if not self.query("select 1 from sqlite_master where name = '_sqlite_migrations'"):
            return 0
        (applied,) = self.query("select count(*) from _sqlite_migrations where migration_set = 'goalkeep'")[0]
        if applied > LOG_FORMAT:
            raise LogError("The event log was written by a newer goalkeep. Upgrade goalkeep to open it.")
        return applied

    def _older_processes(self) -> list[str]:
        """The runs, batches and watches with a live process. While the log is outdated, each is an older goalkeep."""
        if self._stored_format() in (0, LOG_FORMAT):
            return []
        return [holder.run for holder in live_processes(self.home).values()]

    def _rebuild_summaries(self) -> None:
        for (run,) in self.query("select id from runs"):
            try:
                summary = fold(self.read(run), Summary)
            except (LogError, LookupError, AssertionError, StopIteration):
                continue  # one damaged run must not lock the others away, and `audit` names it
            self.query("update runs set summary = ? where id = ?", _encode_summary(summary), run)

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a deleted file, where no console could see the run and no stop reach it."""
        with self.explaining_faults():
            if self.home.log_file.stat().st_ino != self.file_id:
                raise LogError(f"The event log {self.home.log_file} was replaced while it was open.")

    @contextmanager
    def _locked(self, timeout: float) -> Generator[None]:
        # SQLite's own locking starves some of many writers, and older versions can lose a commit to a checkpoint.
        with self.explaining_faults():
            acquired = self._lock.acquire(timeout)
        if not acquired:
            raise LogError(f"The event log {self.home.log_file} is locked by another goalkeep that is not moving.")
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def explaining_faults(self) -> Generator[None]:
        """Turns a fault of the log or its folder into one message with a remedy."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            message = f"The event log {self.home.log_file} cannot be used: {error}. {_remedy(error)}"
            raise LogError(message.strip()) from error

    def _cache(self, state: Summary, chain: str) -> None:
        (newest,) = self.query("select max(id) from events")[0]
        sql = """insert into runs (id, first_event, last_event, hash, summary) values (?1, ?2, ?2, ?3, ?4)
                 on conflict (id) do update set last_event = ?2, hash = ?3, summary = ?4"""
        self.query(sql, state.id, newest, chain, _encode_summary(state))


def _encode_summary(state: Summary) -> str:
    """Stores only a summary's fields, though `state` may be a whole RunState."""
    fields = {name: getattr(state, name) for name in Summary.__struct_fields__}
    return msgspec.json.encode(Summary(**fields)).decode()


def decode_summary(text: str) -> Summary:
    try:
        return msgspec.json.decode(text, type=Summary)
    except msgspec.DecodeError as error:
        raise unreadable("A run's summary", error) from error


def _row(run: str, seq: int, worked: float, event: ev.Event, before: Summary | None) -> Row:
    version, step = before.position_of(event) if before else (1, 0)
    at = datetime.now(UTC).isoformat(timespec="microseconds")
    return Row(run, seq, at, ev.KIND_OF[type(event)], version, step, worked, encode(event))


def _remedy(error: Exception) -> str:
    said = str(error).lower()
    for signs, remedy in _REMEDIES.items():
        if any(sign in said for sign in signs):
            return remedy
    return ""
