"""What the log holds outside any run: the watches and the halt switch."""

from dataclasses import dataclass

from .. import events as ev
from ..errors import UserError
from ..text import some
from .database import Log

HALT = "halt"
HALTED = "Stopped by `goalkeep halt`."


@dataclass(frozen=True)
class Watch:
    id: str
    started: ev.WatchStarted
    latest: ev.Event  # a WatchTicked or WatchEnded, except in the moments around its start and stop
    pid: int | None  # None once it has ended or died


def list_watches(log: Log) -> list[Watch]:
    """Newest first."""
    return [get_watch(log, watch) for watch in _ids(log)]


def get_watch(log: Log, watch: str) -> Watch:
    holder = log.lock_of(watch).holder()  # read first: a watch logs its end before it lets go
    first = log.rows(watch, limit=1)[0].entry()
    assert isinstance(first.event, ev.WatchStarted)
    latest = (log.last(watch) or first).event
    if holder is None or isinstance(latest, ev.WatchEnded):
        return Watch(watch, first.event, latest, pid=None)
    return Watch(watch, first.event, latest, holder.pid)


def names_a_watch(log: Log, name: str) -> bool:
    """Whether the log has a watch with this id or prefix of one."""
    return bool(_ids_starting(log, name))


def find_watch(log: Log, name: str) -> Watch:
    """The watch with this id or prefix of one. Among several, the only live one."""
    found = [get_watch(log, watch) for watch in _ids_starting(log, name)]
    found = [watch for watch in found if watch.pid] or found
    if not found:
        raise UserError(f"There is no watch {name}. `goalkeep ls` lists the live ones.")
    if len(found) > 1:
        raise UserError(f"`{name}` could be {some([watch.id for watch in found])}. Give more of the id.")
    return found[0]


def is_halted(log: Log) -> bool:
    last = log.last(HALT)
    return last is not None and isinstance(last.event, ev.HaltSet) and last.event.on


def _ids_starting(log: Log, prefix: str) -> list[str]:
    prefix = prefix.strip().lower()
    return [watch for watch in _ids(log) if prefix and watch.startswith(prefix)]


def _ids(log: Log) -> list[str]:
    return [row[0] for row in log.query("select run from events where kind = 'watch_started' order by id desc")]
