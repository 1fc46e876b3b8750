"""One run of one check: what it is compared with, how its commands are run, and what it found."""

import re
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.records import CheckState, Json, NewTests, TestChanges
from ...store.text import clip, shorten, without_escapes
from ..ecosystems.runners.ids import Tests, broken_tests, exactly
from ..ecosystems.table import ECOSYSTEMS, any_of
from ..files.check_tree import CheckTree
from ..files.policy.rules import Policy
from ..files.snapshots import Change
from ..files.unsigned import Unsigned
from ..sandbox.process import Finished
from ..sandbox.sandbox import SHELL, Sandbox
from .written import Written, sort_writes

OUTPUT_LIMIT = 12_000
_NOT_FOUND = re.compile(rf"({any_of(each.missing_program_endings for each in ECOSYSTEMS)})\Z")


@dataclass(frozen=True)
class Reference:
    """What a check's result is compared with. With only the first four given, the files are judged on their own."""

    policy: Policy
    trail: Sequence[Json]  # the worker's calls
    start: str  # the starting files, as the baseline's formatters left them
    original: str  # those, with the changes that a person made or allowed
    is_baseline: bool = True  # what the tests give now is their baseline, and whatever a check creates is its output
    baselines: Mapping[str, Tests] = field(default_factory=dict[str, Tests])  # by command
    latest: Mapping[str, Tests] = field(default_factory=dict[str, Tests])  # by the check's id
    unsigned: Unsigned = field(default_factory=lambda: Unsigned([], []))
    approved: Sequence[Change] = ()  # changes to protected files that a person approved
    edited: frozenset[str] = frozenset()  # the paths that the operator has changed
    has_result: frozenset[str] = frozenset()  # the checks that have run before
    counts_new_tests: bool = False  # even where the check asks for none
    excused: Collection[str] = ()  # the checks whose failures at the baseline need not be mended

    def excusing(self, item: Evidence) -> Evidence:
        """The check as it is run, with the baseline's failures under `may_fail` if those are excused."""
        if item.id not in self.excused:
            return item
        failed = broken_tests(self.baselines.get(item.subject, {}))
        return replace(item, may_fail=(*item.may_fail, *map(exactly, failed)))


@dataclass
class CheckResult:
    state: CheckState
    summary: str
    progress: float = 0
    output: str = ""
    failure: str = ""  # the way it failed; a way not seen before is movement
    tests: Tests = field(default_factory=Tests)  # the outcomes that differ from the baseline's
    flaky: tuple[str, ...] = ()
    caveat: str = ""
    skip_reasons: Mapping[str, str] = field(default_factory=dict[str, str])  # by test
    unusable: str | None = None  # why this check could never be met, which at the baseline is a start error
    test_changes: TestChanges = field(default_factory=TestChanges)
    new_tests: NewTests | None = None
    timed_out: bool = False
    keeps_rewriting: bool = False
    baseline: ev.TestsBaselined | None = None  # if it took one
    changes: list[Change] = field(default_factory=list[Change])  # its own, as a formatter's. The result is with them.
    only_reports: bool = False  # those changes all lie under its `writes`, and git tracks none
    seconds: float = 0

    def as_event(self, evidence: str, tree: str, version: int = 1) -> ev.Checked:
        return ev.Checked(
            evidence=evidence,
            state=self.state,
            progress=1.0 if self.state == "met" else min(self.progress, 0.999),
            summary=self.summary,
            output=output_to_log(self.output),
            tree=tree,
            version=version,
            seconds=self.seconds,
            tests=self.tests,
            flaky=self.flaky,
            caveat=self.caveat,
            test_changes=self.test_changes,
            new_tests=self.new_tests,
            timed_out=self.timed_out,
            keeps_rewriting=self.keeps_rewriting,
        )

    def why_unusable(self, item: Evidence) -> str:
        return f"The check `{item.id}` ({item.subject}) cannot be used: {self.unusable}."


def output_to_log(output: str) -> str:
    return clip(without_escapes(output), OUTPUT_LIMIT)


class CheckRun:
    def __init__(self, item: Evidence, tree: CheckTree, snapshot: str, sandbox: Sandbox, reference: Reference) -> None:
        self.item = item
        self.tree = tree
        self.sandbox = sandbox
        self.reference = reference
        self.snapshots = tree.project.snapshots
        self.snapshot = snapshot  # the files that are being judged
        self.shown = snapshot  # the files that commands see, which differ from those in a trial
        self.written = Written()  # by the latest command outside a trial
        self.refused_hosts: tuple[str, ...] = ()

    def changes_to(self, snapshot: str) -> list[Change]:
        """The changes that lead from the files being judged to other ones."""
        return self.snapshots.changes(self.snapshot, snapshot)

    @contextmanager
    def trial(self, changes: Sequence[Change]) -> Generator[None]:
        """During the block, commands see the files with these changes. Neither those nor what they write will stay."""
        self.shown = self.snapshots.patched(self.snapshot, changes)
        try:
            yield
        finally:
            self.shown = self.snapshot

    def run(self, command: str, scratch: Path | None = None, env: Mapping[str, str] = {}) -> Finished:
        item = self.item
        trail = str(self.sandbox.write_trail(self.reference.trail))
        discard_writes = item.hidden or self.shown != self.snapshot
        self.tree.sync(self.shown)
        finished = self.sandbox.run(
            self.tree,
            [*SHELL, command],
            item.timeout,
            role="check",
            permissions=replace(item, reads=(*item.reads, trail)),
            scratch=scratch,
            env={"GOALKEEP_TRAIL": trail, **env},
            discard_writes=discard_writes,
        )
        self.refused_hosts += finished.refused_hosts
        if item.hidden:  # the worker's code ran in it, and must leave nothing for another check to print
            return finished
        reference = self.reference
        written = sort_writes(self.tree, item, reference.policy, reference.original, is_baseline=reference.is_baseline)
        self.tree.keep_outputs(written.rewritten_outputs)
        if not discard_writes:
            self.tree.keep_outputs(written.new_outputs)
            self.tree.spare(written.scratch)
            self.written = written
        return finished

    def timed_out(self, output: str = "") -> CheckResult:
        return CheckResult("error", f"timed out after {self.item.timeout:g} s", output=output, timed_out=True)

    def broken(self, finished: Finished) -> CheckResult | None:
        """The result of a command that did not get as far as an answer."""
        if finished.code is None:
            return self.timed_out(finished.output)
        if finished.was_killed:
            return CheckResult("error", finished.ending, output=finished.output)
        lines = [shorten(line, 200) for line in finished.output.rstrip()[-2_000:].splitlines()[-2:]] or [""]
        relayed = _NOT_FOUND.search("\n".join(lines)) if finished.code else None
        if not relayed and finished.code != 127:
            return None
        said = shorten(relayed[0], 400) if relayed else lines[-1]
        unusable = f"its command was not found ({said}). Install it, or start goalkeep where it is on PATH"
        return CheckResult("missing", f"not found: {said}", output=finished.output, failure=said, unusable=unusable)
