"""A merge train: runs are merged one after another, and a run stays only if all the checks still hold."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from ...store.git import Git
from ...store.log.landings import runs_in
from ...store.records import Misfit
from ...store.text import some
from ..files.branches.commits import commit
from ..files.branches.merging import merge
from .candidates import Candidate


class Fit(NamedTuple):
    """What became of one run in a train. Of a hidden check, `why` gives only the id."""

    id: str
    misfit: Misfit | None = None
    why: str = ""  # if it fits, what the user should know

    @property
    def fits(self) -> bool:
        return self.misfit is None


class TrainCommit(NamedTuple):
    """A run's commit in a train."""

    candidate: Candidate
    parent: str
    commit: str


@dataclass(frozen=True)
class Train:
    git: Git
    base: str
    present: frozenset[str]  # the runs whose work is in it, also those that landed earlier
    commits: tuple[TrainCommit, ...] = ()
    fits: tuple[Fit, ...] = ()  # one for each run that was added

    @classmethod
    def on(cls, git: Git, base: str, candidates: Sequence[Candidate]) -> Train:
        """An empty train, which knows the runs that have landed on its base."""
        oldest = min((candidate.run for candidate in candidates), key=lambda run: run.started, default=None)
        older = [f"^{oldest.starting_point.head}"] if oldest and oldest.starting_point else []
        in_git = runs_in(git, base, *older)
        needed = {earlier for candidate in candidates for earlier in candidate.needs}
        if needed - {candidate.id for candidate in candidates} - in_git.keys():  # it may have landed long before
            in_git = runs_in(git, base)
        return cls(git, base, frozenset(run for run in in_git if in_git[run] == "landed"))

    @property
    def tip(self) -> str:
        return self.commits[-1].commit if self.commits else self.base

    @property
    def runs(self) -> tuple[str, ...]:
        """The runs that have a commit in it."""
        return tuple(each.candidate.id for each in self.commits)

    def with_runs(self, candidates: Iterable[Candidate]) -> Train:
        """The train with each run that merges. It runs no check."""
        train = self
        for candidate in candidates:
            train = train._with_run(candidate)
        return train

    def with_fit(self, fit: Fit) -> Train:
        """The train with the outcome of a run that adds no commit."""
        return replace(self, fits=(*self.fits, fit))

    def _with_run(self, candidate: Candidate) -> Train:
        run = candidate.id
        change = candidate.change
        if run in self.present:
            return self.with_fit(Fit(run, why="It had landed before."))
        if candidate.run.replaced_by in self.present:
            return self.with_fit(Fit(run, why=f"Its redo, run {candidate.run.replaced_by}, has landed in its place."))
        if candidate.obstacle:
            return self.with_fit(Fit(run, "blocked", candidate.obstacle))
        if change is None:
            return self.with_fit(Fit(run, why="It changed nothing."))
        if awaited := [earlier for earlier in candidate.needs if earlier not in self.present]:
            return self.with_fit(Fit(run, "waits", f"It builds on run {some(awaited)}, which has to land first."))
        onto = "HEAD and the runs before it" if self.commits else "HEAD"
        stands_for = candidate.run.redo.of if candidate.run.redo else run  # what needs that run can follow this
        if stands_for in self.present:
            return self.with_fit(Fit(run, "empty", f"It does run {stands_for} again, whose work is in {onto}."))
        merged = merge(self.git, change.base, self.tip, change.tip)
        if merged.conflicts:
            return self.with_fit(Fit(run, "conflicts", f"It conflicts with {onto} in {some(merged.conflicts)}."))
        train = replace(self, present=self.present | {run, stands_for})
        if merged.tree == self.git.tree_of(self.tip):
            why = " ".join([f"Its change comes to nothing on {onto}: no file would differ.", *candidate.notes])
            return train.with_fit(Fit(run, "empty", why))
        added = TrainCommit(candidate, self.tip, commit(self.git, merged.tree, [self.tip], change.message))
        return replace(train, commits=(*self.commits, added)).with_fit(Fit(run))


class Failure(NamedTuple):
    check: Hashable  # it is the same for all the runs that share the check
    owners: tuple[str, ...]  # the runs that require it
    why: str


class Checker(Protocol):
    def failures(self, runs: tuple[str, ...], tip: str, only: Collection[Hashable] | None = None) -> Iterator[Failure]:
        """Runs the checks of these runs, or `only` some, on a commit that has their changes. None runs twice."""
        ...

    def notes(self, runs: tuple[str, ...]) -> dict[str, list[str]]:
        """What the user should know of each run, although the checks hold."""
        ...

    def uncommitted(self, run: str) -> list[str]:
        """The files that a run began with, and that the checks do not see since they are still uncommitted."""
        ...


def build_train(empty: Train, candidates: Sequence[Candidate], checker: Checker) -> Train:
    """A train at whose tip the checks of all its runs hold. An earlier run goes before a later one.

    The runs are tried together first. If some checks fail there, a search with only those finds the runs to leave out.
    """
    train = empty.with_runs(candidates)
    suspects: set[Hashable] = set()
    while failing := {failure.check for failure in checker.failures(train.runs, train.tip)}:
        suspects |= failing
        train = _search(empty, candidates, checker, suspects)
    notes = checker.notes(train.runs)
    for each in train.commits:
        notes[each.candidate.id] += each.candidate.notes
    return replace(train, fits=tuple(_explained(fit, notes, checker) for fit in train.fits))


def _search(empty: Train, candidates: Sequence[Candidate], checker: Checker, suspects: set[Hashable]) -> Train:
    """Adds the runs in groups, which double while the suspect checks hold. A group that fails is bisected."""
    train = empty
    size = 1
    failing = 0  # so many of the next runs are known to fail together
    while group := candidates[len(train.fits) :][:size]:
        longer = train.with_runs(group)
        failure = next(checker.failures(longer.runs, longer.tip, suspects), None)
        if failure is None:
            train = longer
            failing = max(failing - len(group), 0)
            size = max(failing // 2, 1) if failing else 2 * size
        elif len(group) > 1:
            failing = len(group)
            size = failing // 2
        else:
            train = train.with_fit(_why_left_out(empty, longer, failure, checker))
            failing = 0
            size = 1
    return train


def _why_left_out(empty: Train, train: Train, failure: Failure, checker: Checker) -> Fit:
    """Why the train's last run is left out, and whether it would fail without the others too."""
    last = train.commits[-1].candidate
    if last.id not in failure.owners:
        return Fit(last.id, "clashes", f"It breaks run {failure.owners[0]}. {failure.why}")
    needed = {last.id}
    for each in reversed(train.commits):
        if each.candidate.id in needed:
            needed.update(each.candidate.needs)
    alone = empty.with_runs(each.candidate for each in train.commits if each.candidate.id in needed)
    if last.id in alone.runs and any(checker.failures(alone.runs, alone.tip, {failure.check})):
        return Fit(last.id, "fails", failure.why)
    return Fit(last.id, "clashes", f"It fails beside the runs before it. {failure.why}")


def _explained(fit: Fit, notes: dict[str, list[str]], checker: Checker) -> Fit:
    if fit.id in notes:
        return fit._replace(why=" ".join(dict.fromkeys(notes[fit.id])))
    if fit.misfit in ("fails", "conflicts") and (files := checker.uncommitted(fit.id)):
        return fit._replace(why=f"{fit.why} It began with {some(files, 20)}, which you have not committed.")
    return fit
