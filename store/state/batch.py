"""A batch is the runs of one `queue` command. Here are the fold of its own events, and what its runs add up to."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from hashlib import sha256

from .. import events as ev
from .summary import Summary

MOST_RESTARTS = 2  # of one run's runner
LEAST_FOR_A_REDO = Decimal("0.01")
DISK_IS_FULL = ev.BatchHeld("disk", "The disk that holds goalkeep's log is full. Free some space.")


@dataclass
class BatchState:
    has_started: bool = False  # False for an older release's batch, until a person tells it to go on
    is_stopped: bool = False
    total_usd: Decimal | None = None
    held: ev.BatchHeld | None = None  # as it was announced
    requeued: set[str] = field(default_factory=set[str])
    restarts: Counter[str] = field(default_factory=Counter[str])
    announced_crashes: dict[str, int] = field(default_factory=dict[str, int])  # the seq at which each run stood
    train: ev.TrainBuilt | None = None
    redone: set[str] = field(default_factory=set[str])
    ended: ev.BatchEnded | None = None

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.BatchStarted():
                self.has_started = True
                self.held = None
                self.requeued.update(event.requeued)
                if self.train and self.train.fault:
                    self.train = None
            case ev.TotalCapSet():
                self.total_usd = event.usd
            case ev.BatchHeld():
                self.held = event
                self.ended = None
            case ev.HoldLifted():
                self.held = None
            case ev.RunnerRestarted():
                self.restarts[event.run] += 1
            case ev.CrashAnnounced():
                self.announced_crashes[event.run] = event.seq
            case ev.TrainBuilt():
                self.train = event
            case ev.RedoQueued():
                self.redone.add(event.run)
            case ev.BatchStopped():
                self.is_stopped = True
            case ev.BatchEnded():
                self.ended = event


@dataclass(frozen=True)
class Batch:
    """A batch at one moment."""

    id: str
    state: BatchState
    runs: Mapping[str, Summary]  # oldest first
    outsiders: Mapping[str, Summary] = field(default_factory=dict[str, Summary])  # other runs that these build on
    live: frozenset[str] = frozenset()  # the runs that have a runner
    disk_is_full: bool = False

    @cached_property
    def queued(self) -> list[Summary]:
        return [run for run in self.runs.values() if run.queued]

    @cached_property
    def crashed(self) -> list[Summary]:
        """A runner that was asked to stop may have been killed for it, which is no crash."""
        unended = [run for run in self.runs.values() if not run.ending and not run.queued]
        return [run for run in unended if run.id not in self.live and not run.stop]

    def may_restart(self, run: Summary) -> bool:
        return self.state.restarts[run.id] < MOST_RESTARTS and not self.is_out_of_disk

    @cached_property
    def retried(self) -> set[str]:
        return {run.retry_of for run in self.runs.values() if run.retry_of}

    # Holds

    @cached_property
    def held_runs(self) -> list[Summary]:
        """The runs that have ended for a cause which the others share."""
        if self.state.is_stopped:
            return []
        wanted = [run for run in self.runs.values() if not run.dismissed and run.id not in self.retried]
        ended = [run for run in wanted if run.ending and run.ending.shared]
        errors = {run.id: _start_error(run) for run in ended}
        # A requeued run does not count again, or an error that a person has accepted would hold the batch for ever.
        times = Counter(error for name, error in errors.items() if name not in self.state.requeued)
        return [run for run in ended if errors[run.id] is None or times[errors[run.id]] > 1]

    @cached_property
    def hold(self) -> ev.BatchHeld | None:
        """The cause for which the batch waits for a person."""
        if self.is_out_of_disk:
            return DISK_IS_FULL
        for run in self.held_runs:
            assert run.ending
            assert run.ending.shared
            return ev.BatchHeld(run.ending.shared, run.ending.message)
        return None

    @property
    def is_out_of_disk(self) -> bool:
        is_full = self.disk_is_full or self.state.held == DISK_IS_FULL
        return is_full and bool(self.queued or self.crashed)

    def is_held(self, run: Summary) -> bool:
        """Whether the hold keeps this queued run back. A retry was asked for by name, as a resume is."""
        return self.hold is not None and (run.retry_of is None or self.is_out_of_disk)

    # Taking turns

    def find(self, name: str) -> Summary | None:
        return self.runs.get(name) or self.outsiders.get(name)

    def needed_by(self, run: Summary) -> list[Summary]:
        """The runs that it builds on, each replaced by its redo. One that was forgotten is left out."""
        needed = [self.find(name) for name in run.needs]
        return [self.find(other.replaced_by or other.id) or other for other in needed if other]

    def awaited_by(self, run: Summary) -> list[Summary]:
        """The runs whose results this one cannot yet start from."""
        if run.start:
            return []
        return [other for other in self.needed_by(run) if not other.is_finished]

    @cached_property
    def ready(self) -> list[Summary]:
        """The queued runs that lack only a free place, oldest first."""
        if any(self.runs[name].waits_for_api for name in self.live):
            return []
        return [run for run in self.queued if not self.is_held(run) and not self.awaited_by(run)]

    # Fitting

    @cached_property
    def results(self) -> list[Summary]:
        """The runs to fit together. A retry started from other files, and so did all that build on it."""
        apart: set[str] = set()
        more = {run.id for run in self.runs.values() if run.retry_of}
        while more:
            apart |= more
            more = {run.id for run in self.runs.values() if more.intersection(run.needs)} - apart
        return [run for run in self.runs.values() if run.is_finished and run.id not in apart]

    @cached_property
    def results_digest(self) -> str:
        results = [(run.id, run.has_succeeded, run.dismissed, run.result and run.result.commit) for run in self.results]
        return sha256(repr(results).encode()).hexdigest()[:16]

    @property
    def needs_fitting(self) -> bool:
        if self.state.is_stopped:
            return False
        if self.state.train is None:
            return bool(self.results)
        is_left_provisional = self.state.train.provisional and not self.redoes_a_success_next
        return is_left_provisional or self.state.train.results != self.results_digest

    @property
    def redoes_a_success_next(self) -> bool:
        return bool(self.to_redo) and self.hold is None and self.can_land(self.to_redo[0])

    def can_land(self, run: Summary) -> bool:
        """Whether it is a success, and builds only on successes."""
        chain = [run]
        seen = {run.id}
        for each in chain:
            earlier = [other for other in self.needed_by(each) if other.id not in seen]
            chain += earlier
            seen.update(other.id for other in earlier)
        return all(each.has_succeeded for each in chain)

    @cached_property
    def to_redo(self) -> list[Summary]:
        """The runs that did not fit, have had no second try, and have money left for one. Successes lead."""
        state = self.state
        if state.train is None or state.is_stopped or not state.has_started:
            return []
        unfit = set(state.train.to_redo) - state.redone - self.retried
        runs = [run for run in self.results if run.id in unfit and not run.redo and not run.dismissed]
        runs.sort(key=lambda run: not run.has_succeeded)
        return [run for run in runs if run.goal.budget.usd - run.spent.usd >= LEAST_FOR_A_REDO]


def _start_error(run: Summary) -> str | None:
    """What kept a run from starting, in a form that another run's can equal."""
    if run.ending and run.ending.shared == "start":
        return run.ending.message.replace(run.id, "")
    return None
