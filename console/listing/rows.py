"""What the list shows of each run and watch, and the totals over them."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from enum import IntEnum
from typing import Literal, NamedTuple

from ...store import events as ev
from ...store.log.database import Log
from ...store.log.landings import Result, result_of
from ...store.log.runs import Run, Status
from ...store.log.watches import Watch
from ...store.probes import Review
from ...store.records import SharedCause
from ...store.state.summary import Summary
from ...store.text import shorten
from ..format.labels import agent_name, evidence_count, status_label, watch_label

Subject = Run | Watch
Tag = Literal["", "held", "to land", "left out", "landed", "reverted", "replaced", "dismissed", "retried"]
NIGHT = timedelta(hours=18)  # an evening's queue and the morning's retries, but not the evening before
UNCLAIMED = "The worker never claimed to be done, so it may have meant to do more."
_WINDOW = 50  # how many events are read at a time, from the end


class Group(IntEnum):
    """The sections of the list of runs, from the top."""

    NEEDS_YOU = 0
    TO_LAND = 1
    LIVE = 2
    QUEUED = 3
    OVER = 4


_GROUPS = {"needs_human": Group.NEEDS_YOU, "crashed": Group.NEEDS_YOU, "running": Group.LIVE, "queued": Group.QUEUED}


class RunRow(NamedTuple):
    """A run or a watch. It is far smaller than a summary, so a thousand take little memory."""

    id: str
    group: Group
    started: datetime
    updated: datetime
    seq: int
    glyph: str
    word: str
    objective: str
    status: Status  # a watch is running, stopped or crashed
    reason: str = ""  # of its ending
    met: str = ""
    usd: Decimal = Decimal(0)
    simulated: bool = False
    agent: str = ""  # empty for the built-in worker
    alerted: bool = False  # a stuck rule has just raised an alert
    unclaimed: bool = False  # its work was accepted, though the worker never claimed to be done
    watch: str | None = None  # the watch that it is a cycle of
    idle: bool = False  # it is a cycle that found nothing to do
    batch: str | None = None
    retry_of: str | None = None
    replaced_by: str | None = None
    why_unfit: str = ""
    result: Result | None = None
    left_out: str = ""  # why it was left out of the latest landing
    dismissed: bool = False
    tag: Tag = ""  # where it stands in the queue, or in git
    advice: str = ""  # the same as a sentence, with the key that moves it on
    is_watch: bool = False
    project: str = ""  # the checkout or folder that it works for
    subject: str = ""  # of its commit, if the reviewer wrote one
    objected: bool = False  # an objection of the review stands
    holds_batch: bool = False  # it ended for a cause that the rest of its batch shares

    @property
    def title(self) -> str:
        return self.subject or self.objective

    @property
    def is_result(self) -> bool:
        """Whether its worker is done, and there is work for a person to judge."""
        return self.status == "success" or self.reason in ("signoff", "refuted")

    @property
    def can_land(self) -> bool:
        return self.result is not None and self.tag != "landed"

    @property
    def order(self) -> tuple[Group, str, float]:
        """Results are read project by project, in the order in which they were queued, as the queue is."""
        match self.group:
            case Group.TO_LAND:
                return self.group, self.project, self.started.timestamp()
            case Group.QUEUED:
                return self.group, "", self.started.timestamp()
            case Group.LIVE:
                return self.group, "", -self.started.timestamp()
            case _:
                return self.group, "", -self.updated.timestamp()


class Hold(NamedTuple):
    """A batch that waits for a person."""

    batch: str
    cause: SharedCause
    message: str
    runs: tuple[str, ...]  # those that ended for the cause, and then the queued


class RunTable(NamedTuple):
    """All the rows and the totals over them, at one moment."""

    rows: tuple[RunRow, ...] = ()
    night: tuple[RunRow, ...] = ()  # the runs that started in the hours before the newest one
    total_caps: Mapping[str, Decimal] = {}  # of the night's batches that have one
    stranded: tuple[str, ...] = ()  # the queued runs that no process will start
    today: Decimal = Decimal(0)
    daily_cap: Decimal | None = None
    halted: bool = False
    problem: str = ""
    unreadable: bool = False  # the problem is the log itself, and the rest is as it was last seen
    holds: tuple[Hold, ...] = ()  # the newest first
    dispatching: bool = False  # one of the night's batches has a dispatcher

    def group(self, group: Group) -> list[RunRow]:
        return [row for row in self.rows if row.group == group]


def row_of_run(log: Log, run: Run) -> RunRow:
    summary = run.summary
    review = summary.review or Review()
    is_recent = (alert.step >= summary.spent.steps - 2 for alert in summary.alerts)
    return RunRow(
        run.id,
        _GROUPS.get(run.status, Group.OVER),
        summary.started,
        summary.updated,
        summary.seq,
        *status_label(run),
        objective=shorten(summary.goal.objective, 200),
        status=run.status,
        reason=(summary.ending and summary.ending.reason) or "",
        met=evidence_count(run),
        usd=run.spent.usd,
        simulated=summary.simulated,
        agent=agent_name(run),
        alerted=run.status == "running" and any(is_recent),
        unclaimed=is_unclaimed(log, summary),
        watch=summary.cycle and summary.cycle.watch,
        idle=run.is_idle_cycle,
        project=summary.project,
        batch=summary.batch,
        retry_of=summary.retry_of,
        replaced_by=summary.replaced_by,
        why_unfit=summary.why_unfit,
        result=result_of(summary),
        left_out=summary.left_out.why if summary.left_out else "",
        dismissed=summary.dismissed,
        subject=shorten(review.commit.partition("\n")[0], 200) if summary.ending else "",
        objected=bool(review.objections),
        holds_batch=bool(summary.batch and summary.ending and summary.ending.shared),
    )


def row_of_watch(log: Log, watch: Watch) -> RunRow:
    status = "running"
    if not watch.pid:
        status = "stopped" if isinstance(watch.latest, ev.WatchEnded) else "crashed"
    group = _GROUPS.get(status, Group.OVER)
    first = log.rows(watch.id, limit=1)[0].entry()
    last = log.last(watch.id) or first
    objective = shorten(watch.started.goal.objective, 200)
    return RunRow(watch.id, group, first.at, last.at, last.seq, *watch_label(watch), objective, status, is_watch=True)


def night_of(rows: Iterable[RunRow]) -> tuple[RunRow, ...]:
    """The runs that started in the hours before the newest one. Demos count only while there is no real run."""
    runs = [row for row in rows if not row.is_watch and not row.watch]
    if not runs:
        return ()
    since = max(row.started for row in runs) - NIGHT
    recent = [row for row in runs if row.started >= since]
    return tuple([row for row in recent if not row.simulated] or recent)


def by_project(rows: Iterable[RunRow]) -> dict[str, list[RunRow]]:
    """The runs of each checkout or folder, oldest first."""
    groups: dict[str, list[RunRow]] = {}
    for row in sorted(rows, key=lambda row: row.started):
        groups.setdefault(row.project, []).append(row)
    return groups


def total_usd(rows: Iterable[RunRow]) -> Decimal:
    return sum((row.usd for row in rows), Decimal(0))


def is_unclaimed(log: Log, summary: Summary) -> bool:
    """Whether a run's work was accepted though the worker never claimed to be done."""
    ending = summary.ending
    if summary.claimed or not (ending and (ending.status == "success" or ending.reason == "signoff")):
        return False
    # A reply with no call is a claim too, and the summary does not record that.
    reply = last_reply(log, summary) if summary.spent.steps else None
    return isinstance(reply, ev.Replied) and not reply.claims_in_words


def last_reply(log: Log, summary: Summary) -> ev.Event | None:
    for after in range(summary.seq - _WINDOW, -_WINDOW, -_WINDOW):
        if rows := log.rows(summary.id, after, kinds=[ev.KIND_OF[ev.Replied]]):
            return rows[-1].entry().event
    return None
