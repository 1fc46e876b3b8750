"""A merge train: each run is merged onto HEAD and the runs accepted before it, and joins them if its checks hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from ...store.git import Git
from ...store.text import some
from .candidates import Candidate, awaited_run, changed_nothing, landed_in_head
from .merging import Conflict, merge_onto


class Landing(NamedTuple):
    """What became of one run. If it landed, `why` is None or something that the user should know."""

    id: str
    landed: bool
    why: str | None = None


class Recheck(NamedTuple):
    failure: str | None = None
    notes: Sequence[str] = ()  # what the user should know even though the checks hold


# Given runs, a commit with all their changes, and whose checks to run, it gives each of those runs' rechecks.
Checker = Callable[[tuple[str, ...], str, Collection[str]], Iterable[tuple[str, Recheck]]]


def build_train(git: Git, head: str, candidates: Sequence[Candidate], check: Checker) -> MergeTrain:
    """A train at whose tip the checks of all the accepted runs hold.

    Running every earlier run's checks for each newcomer would take quadratic time. So they run once, at the tip.
    If some fail there, the train is built again with those at each step, which finds the runs that break them.
    """
    fragile = set[str]()
    while True:
        train = MergeTrain(git, head, candidates, check, fragile)
        for candidate in candidates:
            train.add(candidate)
        broken = train.check_tip()
        if not broken:
            return train
        fragile |= broken


class MergeTrain:
    """Each newcomer must pass its own checks, and those of the `fragile` runs before it."""

    def __init__(
        self,
        git: Git,
        head: str,
        candidates: Sequence[Candidate],
        check: Checker = lambda _runs, _commit, _whose: (),
        fragile: Collection[str] = (),
    ) -> None:
        self.tip = head
        self.accepted: list[str] = []
        self.failures: dict[str, str] = {}  # why each run conflicted or failed
        self._git = git
        self._landed_before = landed_in_head(git, candidates)
        self._check = check
        self._fragile = fragile
        self._landings: list[Landing] = []
        self._notes = defaultdict[str, list[str]](list)

    @property
    def landings(self) -> list[Landing]:
        """What became of each run that was added."""
        return [
            run._replace(why=run.why or " ".join(dict.fromkeys(self._notes[run.id])) or None) for run in self._landings
        ]

    def add(self, candidate: Candidate) -> Landing:
        self._landings.append(self._try(candidate))
        return self._landings[-1]

    def check_tip(self) -> set[str]:
        """Runs the checks of all the accepted runs, and gives the runs whose checks fail."""
        rechecks = dict(self._check(tuple(self.accepted), self.tip, self.accepted)) if self.accepted else {}
        for run, recheck in rechecks.items():
            self._notes[run] += recheck.notes
        return {run for run, recheck in rechecks.items() if recheck.failure}

    def _try(self, candidate: Candidate) -> Landing:
        run = candidate.id
        result = candidate.run.result
        if run in self._landed_before:
            return Landing(run, True, "It had landed before.")
        if result is None or changed_nothing(self._git, candidate.run):
            return Landing(run, True, "It changed nothing.")
        if awaited := awaited_run(self._git, candidate, {*self._landed_before, *self.accepted}):
            return self._leave_out(run, f"It builds on run {awaited}, which has to land first.")
        merged = merge_onto(self._git, self.tip, result)
        if isinstance(merged, Conflict):
            others = "HEAD and the runs before it" if self.accepted else "HEAD"
            return self._leave_out(run, f"It conflicts with {others} in {some(merged.paths) or 'where files lie'}.")
        for whose, (failure, notes) in self._check((*self.accepted, run), merged, {run, *self._fragile}):
            if failure:
                return self._leave_out(run, failure if whose == run else f"It breaks run {whose}. {failure}")
            self._notes[whose] += notes
        self.tip = merged
        self.accepted.append(run)
        return Landing(run, True)

    def _leave_out(self, run: str, cause: str) -> Landing:
        self.failures[run] = cause
        return Landing(run, False, f"{cause} To do it again on today's files: `goalkeep retry {run}`")
