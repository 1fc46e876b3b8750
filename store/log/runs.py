"""Runs as people and programs see them: a cached summary, and whether a runner is alive."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from ..errors import UserError
from ..probes import Review
from ..records import Ending, Json, Request
from ..state.summary import Spent, Summary
from ..text import some
from .database import Log, decode_summary
from .landings import Landings, Standing, result_of

Status = Ending | Literal["queued", "running", "crashed"]
_NOT_FROM_HOOK = "json_extract(summary, '$.change.session') is null"  # nobody typed such a run, so it is never `last`


@dataclass(frozen=True)
class Run:
    summary: Summary
    runner_pid: int | None
    copy_folder: Path | None = None  # where a run on a branch keeps its copy, while it has one
    landings: Landings | None = field(default=None, compare=False)  # shared by the runs of one list

    @property
    def id(self) -> str:
        return self.summary.id

    @property
    def status(self) -> Status:
        if self.summary.ending:
            return self.summary.ending.status
        if self.summary.queued:
            return "queued"
        return "running" if self.runner_pid else "crashed"

    @property
    def is_under_way(self) -> bool:
        return self.status in ("running", "queued")

    @property
    def branch(self) -> str | None:
        return self.summary.result.branch if self.summary.result else None

    @property
    def copy(self) -> Path | None:
        if self.copy_folder and self.status != "success" and self.copy_folder.is_dir():
            return self.copy_folder
        return None

    @property
    def standing(self) -> Standing | None:
        """What has become of a success on a branch. It asks git, once for all the runs of a repository in one list."""
        result = result_of(self.summary)
        return (self.landings or Landings([result])).standing(result)

    @property
    def landed(self) -> bool:
        return self.standing == "landed"

    @property
    def is_idle_cycle(self) -> bool:
        """Whether it is a watch's cycle that found nothing to do."""
        return self.summary.cycle is not None and self.status == "success" and not self.summary.spent.steps

    @property
    def spent(self) -> Spent:
        """Its spend, with the clock brought up to now. A reservation that no runner will settle counts as spent."""
        spent = msgspec.structs.replace(self.summary.spent)
        reserved = self.summary.reserved
        if self.status == "running":
            is_free = self.summary.waits_for_api and self.summary.batch is not None
            spent.minutes += 0 if is_free else max(0, (datetime.now(UTC) - self.summary.updated).total_seconds()) / 60
        elif reserved:
            spent.usd += reserved.usd
            spent.tokens += reserved.tokens
        return spent

    def as_json(self) -> Json:
        summary = self.summary
        spent = self.spent
        ending = summary.ending
        budget = summary.goal.budget
        return {
            "id": self.id,
            "objective": summary.goal.objective,
            "status": self.status,
            "reason": ending and ending.reason,
            "stamp": ending and ending.stamp,
            "message": ending and ending.message,
            "goal_version": summary.version,
            "weakened": summary.weakened,
            "runner_pid": self.runner_pid if self.status == "running" else None,
            "sandbox": summary.sandbox,
            "agent": summary.goal.agent,
            "workspace": summary.goal.workspace,
            "branch": self.branch,
            "copy": self.copy and str(self.copy),
            "landed": self.landed,
            "batch": summary.batch,
            "after": list(summary.after),
            "fits": summary.fits,
            "replaced_by": summary.replaced_by,
            "started": summary.started.isoformat(),
            "simulated": summary.simulated,
            "watch": summary.cycle and summary.cycle.watch,
            "evidence": [
                {"id": name, "state": status.state, "progress": status.progress, "summary": status.summary}
                for name, status in summary.evidence.items()
            ],
            "review": summary.review and _review_json(summary.review),
            "new_tests": summary.new_tests and msgspec.structs.asdict(summary.new_tests),
            "budget": msgspec.structs.asdict(budget) | {"usd": float(budget.usd)},
            "spent": msgspec.structs.asdict(spent) | {"usd": float(spent.usd), "minutes": round(spent.minutes, 3)},
            "alerts": [{"kind": alert.rule, "step": alert.step, "message": alert.message} for alert in summary.alerts],
            "pending": summary.pending and _request_json(summary.pending),
        }


def _review_json(review: Review) -> Json:
    probes: list[Json] = []
    for probe in review.probes:
        fields: Json = {"id": probe.id, "claim": probe.claim, "command": probe.command, "kind": probe.kind}
        probes.append(fields | {"mended": probe.is_mended})
    return {"explanation": review.explanation, "probes": probes}


def _request_json(request: Request) -> Json:
    return {"id": request.id, "kind": request.kind, "summary": request.summary, "detail": request.detail}


def runner_of(log: Log, summary: Summary) -> int | None:
    """The id of the process that holds this run's lock."""
    holder = log.lock_of(summary.lock_name).holder()
    return holder.pid if holder and holder.run == summary.id else None


def look_up_run(log: Log, run: str) -> Run | None:
    """The run, or None if it is not in the log. It reads only once, since a `forget` could come between two reads."""
    summary = log.summary(run)
    return summary and _observed(log, summary, Landings([result_of(summary)]))


def get_run(log: Log, run: str) -> Run:
    if found := look_up_run(log, run):
        return found
    raise UserError(f"There is no run {run}. `goalkeep ls` lists them.")


def newest_ids(log: Log, limit: int) -> list[str]:
    sql = f"select id from runs where {_NOT_FROM_HOOK} order by first_event desc limit ?"
    return [run for (run,) in log.query(sql, limit)]


def find_run(log: Log, name: str) -> Run:
    """The run with this id, this unique prefix of one, or the newest for `last`."""
    if name == "last":
        ids = newest_ids(log, 1)
        if not ids:
            raise UserError("There are no runs yet. `goalkeep demo` shows some.")
    else:
        prefix = name.strip().lower()
        ids = [run for (run,) in log.query("select id from runs where ?1 != '' and instr(id, ?1) = 1", prefix)]
    if len(ids) > 1:
        raise UserError(f"`{name}` could be {some(ids)}. Give more of the id.")
    return get_run(log, ids[0] if ids else name)


def newest_run_around(log: Log, folder: Path) -> str | None:
    """The id of the newest run whose workspace holds this folder."""
    around = [str(path) for path in (folder, *folder.parents)]
    while around and not log.home.snapshots(around[-1]).exists():  # a run's snapshots are its folder's, or above it
        around.pop()
    sql = f"""select id from runs where json_extract(summary, '$.goal.workspace') = ? and {_NOT_FROM_HOOK}
              order by first_event desc limit 1"""
    for workspace in around:
        if rows := log.query(sql, workspace):
            return rows[0][0]
    return None


def list_runs(log: Log) -> list[Run]:
    """Newest first."""
    rows = log.query("select summary from runs order by first_event desc")
    return observe_runs(log, [decode_summary(text) for (text,) in rows])


def observe_runs(log: Log, summaries: list[Summary]) -> list[Run]:
    landings = Landings(map(result_of, summaries))
    return [_observed(log, summary, landings) for summary in summaries]


def runs_in_a_call(log: Log) -> list[Summary]:
    """The runs whose live runner has reserved a model call and has not yet settled it."""
    sql = """select summary from runs indexed by runs_not_ended
             where json_extract(summary, '$.ending') is null and json_extract(summary, '$.reserved') is not null"""
    summaries = [decode_summary(text) for (text,) in log.query(sql)]
    return [summary for summary in summaries if runner_of(log, summary)]


def newest_event(log: Log) -> int:
    return log.query("select coalesce(max(id), 0) from events")[0][0]


def _observed(log: Log, summary: Summary, landings: Landings) -> Run:
    pid = None
    if not summary.ending and not summary.queued:
        pid = runner_of(log, summary)
        if not pid:  # the runner may have ended the run and exited since the summary was read
            summary = log.summary(summary.id) or summary
            pid = runner_of(log, summary)
    return Run(summary, pid, log.home.copy_of(summary.id) if summary.starting_point else None, landings)
