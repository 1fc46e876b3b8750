"""The part of a run's state that follows the evidence: the latest answer of each check and of the evaluator."""

from collections import Counter
from types import UnionType
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from .. import events as ev
from ..goal.contract import Evidence
from ..records import OTHERS, TestOutcome, TreeDiff
from .summary import Summary


class Finding(NamedTuple):
    """The latest answer to one check or question."""

    met: bool
    seq: int
    event: ev.Checked | ev.Judged


class ChecksState(Struct):
    findings: dict[str, Finding] = {}
    baselines: dict[str, dict[str, TestOutcome]] = {}
    hanging: set[str] = set()  # the test commands that time out only on the starting files
    best: dict[str, float] = {}  # the most progress that each has shown
    failures_seen: set[str] = set()
    flaky: set[str] = set()
    rewrites: Counter[str] = field(default_factory=Counter[str])  # how often each check changed files in this step
    checking: str | None = None
    check_seconds: float = 0
    stale_before: int = 0  # the seq at which the world outside the workspace may last have changed
    refuted_claims: int = 0

    @property
    def results(self) -> dict[str, ev.Checked]:
        """The latest result of each code check, by its id."""
        return {
            key: found.event
            for key, found in self.findings.items()
            if isinstance(found.event, ev.Checked) and key != OTHERS
        }

    def latest_tests(self, item: Evidence) -> dict[str, TestOutcome]:
        """Each test's outcome in a check's latest result, which logs only how it differs from the baseline."""
        result = self.results.get(item.id)
        return self.baselines.get(item.subject, {}) | (result.tests if result else {})

    def is_news(self, result: ev.Checked | ev.Judged) -> bool:
        """Whether a result that is not yet applied shows progress, or a failure where there was none."""
        key, met, _ = _outcome(result)
        previous = self.findings.get(key)
        return result.moved or (not met and (previous.met if previous else isinstance(result, ev.Judged)))

    def apply(self, event: ev.Event, run: Summary) -> None:
        match event:
            case ev.Launched() | ev.Replied():
                self.rewrites.clear()
            case ev.Replanned():
                self.findings = {}
                self.best = {}
                self.rewrites.clear()
            case ev.Approved():  # what a check saw outside the workspace may have changed during the wait
                self.findings = {key: f for key, f in self.findings.items() if isinstance(f.event, ev.Judged)}
            case ev.Resumed() | ev.Requeued() | ev.ToolReturned(effect=str()):
                self.stale_before = run.seq
            case ev.SetupBegan():
                self.checking = "setup"  # after a crash it is cleaned up as a check is
            case ev.SetupRan():
                self.checking = None
                self.stale_before = run.seq
            case ev.CheckBegan():
                self.checking = event.evidence
            case ev.CheckRewrote(reports=True):
                self._carry_over(event.move, ev.Checked | ev.Judged)
            case ev.CheckRewrote():
                self.rewrites[event.evidence] += 1
            case ev.OperatorEdited():  # a save runs the checks again, and not the review
                self._carry_over(event.move, ev.Judged)
            case ev.CheckInterrupted():
                self.checking = None
            case ev.GuardLeftOut():
                self.checking = None
                self.findings.pop(event.evidence, None)
            case ev.TestsBaselined():
                self.baselines[event.command] = event.tests
                self.hanging.update([event.command] if event.timed_out else [])
            case ev.Checked():
                self.checking = None
                self.check_seconds += event.seconds
                self.failures_seen.add(event.failure)
                self.flaky.update(event.flaky)
                self._record(event, run)
            case ev.Judged():
                self._record(event, run)
            case ev.StepEnded():
                self.refuted_claims += event.refuted

    def _carry_over(self, diff: TreeDiff, kinds: type | UnionType) -> None:
        """Keeps the results of these kinds valid after a change to the files. A model's no is not kept."""
        for key, finding in self.findings.items():
            is_veto = isinstance(finding.event, ev.Judged) and not finding.met
            if finding.event.tree == diff.before and not is_veto and isinstance(finding.event, kinds):
                self.findings[key] = finding._replace(event=replace(finding.event, tree=diff.after))

    def _record(self, result: ev.Checked | ev.Judged, run: Summary) -> None:
        if result.version == run.version:
            key, met, progress = _outcome(result)
            self.findings[key] = Finding(met, run.seq, result)
            self.best[key] = max(progress, self.best.get(key, 0))


def _outcome(result: ev.Checked | ev.Judged) -> tuple[str, bool, float]:
    """What was asked, whether it is met, and its progress."""
    if isinstance(result, ev.Checked):
        return result.evidence, result.state == "met", result.progress
    return result.question, result.met, float(result.met)
