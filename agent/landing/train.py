"""A merge train: each run is merged onto HEAD and the runs accepted before it, and joins them if its checks hold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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


class Verdict(NamedTuple):
    failure: str | None = None
    notes: Sequence[str] = ()  # what the user should know even though the checks hold


Check = Callable[[Sequence[str], str], Verdict]  # given runs, the newcomer last, and a commit with all their changes


class MergeTrain:
    def __init__(self, git: Git, head: str, candidates: Sequence[Candidate]) -> None:
        self.tip = head
        self.accepted: list[str] = []
        self.failures: dict[str, str] = {}  # why each run conflicted or failed
        self._git, self._landed_before = git, landed_in_head(git, candidates)

    def add(self, candidate: Candidate, check: Check) -> Landing:
        run, result = candidate.id, candidate.run.result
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
        verdict = check([*self.accepted, run], merged)
        if verdict.failure:
            return self._leave_out(run, verdict.failure)
        self.tip = merged
        self.accepted.append(run)
        return Landing(run, True, " ".join(verdict.notes) or None)

    def _leave_out(self, run: str, cause: str) -> Landing:
        self.failures[run] = cause
        return Landing(run, False, f"{cause} To do it again on today's files: `goalkeep retry {run}`")
