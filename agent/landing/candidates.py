"""The runs that a `land` command names: whether they may land at all, and which have landed already."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.landings import runs_named_in
from ...store.log.runs import Run, get_run
from ...store.state.summary import Summary


@dataclass(frozen=True)
class Candidate:
    run: Summary
    earlier: tuple[Summary | str, ...]  # the chain of its `--after` runs, nearest first; a forgotten one is only an id

    @property
    def id(self) -> str:
        return self.run.id


def why_not_land(run: Run) -> str | None:
    """Why a run cannot land, as far as the log tells."""
    if not run.summary.starting_point:
        return f"Run {run.id} worked in your folder and not on a branch, so it has nothing to land."
    if run.status != "success":
        return f"Run {run.id} cannot land: its status is {run.status}, and only a success lands."
    return None


def find_candidates(log: Log, run_ids: Sequence[str]) -> tuple[Git, list[Candidate]]:
    """The runs in the order given, each once, and git in the checkout that they share."""
    runs = [get_run(log, run_id) for run_id in dict.fromkeys(run_ids)]
    if why := next(filter(None, map(why_not_land, runs)), None):
        raise UserError(why)
    first = runs[0]
    checkout = first.summary.project
    if other := next((run for run in runs if run.summary.project != checkout), None):
        raise UserError(
            f"Run {first.id} is of {checkout}, and run {other.id} of {other.summary.project}. "
            "Land the runs of one checkout at a time."
        )
    if not Path(checkout, ".git").exists():
        raise UserError(f"The checkout {checkout} was moved or deleted. Put it back to land run {first.id}.")
    git = Git(checkout)
    for run in runs:
        _check_commit_exists(git, run.summary)
    return git, [Candidate(run.summary, _earlier_runs(log, run.summary)) for run in runs]


def landed_in_head(git: Git, candidates: Sequence[Candidate]) -> set[str]:
    """The ids of runs whose commit HEAD has. History from before the oldest of these runs is not searched."""
    runs = [run for candidate in candidates for run in (candidate.run, *candidate.earlier)]
    known = [run for run in runs if isinstance(run, Summary)]
    oldest = min(known, key=lambda run: run.started).starting_point
    return runs_named_in(git, "HEAD", *([f"^{oldest.head}"] if oldest and len(known) == len(runs) else []))


def changed_nothing(git: Git, run: Summary) -> bool:
    return run.result is None or git.ask("diff-tree", "--quiet", run.result.parent, run.result.commit) is not None


def awaited_run(git: Git, candidate: Candidate, landed: Collection[str]) -> str | None:
    """The run that has to land first. One that changed nothing stands for the run that it came after."""
    for earlier in candidate.earlier:
        if isinstance(earlier, str) or not changed_nothing(git, earlier):
            run_id = earlier if isinstance(earlier, str) else earlier.id
            return None if run_id in landed else run_id
    return None


def _earlier_runs(log: Log, run: Summary) -> tuple[Summary | str, ...]:
    if run.after is None:
        return ()
    earlier = log.summary(run.after)
    return (earlier, *_earlier_runs(log, earlier)) if earlier else (run.after,)


def _check_commit_exists(git: Git, run: Summary) -> None:
    if run.result and git.ask("cat-file", "-e", f"{run.result.commit}^{{commit}}") is None:
        raise UserError(
            f"The repository in {git.folder} does not have the commit of run {run.id}. "
            f"`goalkeep diff {run.id}` prints its change as a patch."
        )
