"""What a person should know of a goal's baseline before they walk away."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...store import events as ev
from ...store.records import FinishedChange, NoteKind
from ...store.text import shorten, some
from ..ecosystems.runners.ids import Tests, broken_tests, excuses
from ..ecosystems.suites import names_its_tests
from ..files.check_tree import CheckTree
from ..files.policy.rules import Policy
from ..paths import PathPatterns
from ..sandbox.obstacles import confinement_notes, reach_notes
from ..sandbox.sandbox import Sandbox
from .suites.check import HOW_TO_NAME
from .suites.compare import without

MOST_LISTED = 1000
_COMPLAINT = re.compile(r"error: (?!usage)(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Baseline:
    """Every check's first result, on the untouched files."""

    sandbox: Sandbox
    tree: CheckTree
    snapshot: str
    policy: Policy
    results: Mapping[str, ev.Checked]  # by the check's id
    tests: Mapping[str, Tests]  # by command
    change: FinishedChange | None = None  # that is about to be handed in

    def as_event(self, more_notes: Mapping[NoteKind, list[str]] = {}, *, is_cycle: bool = False) -> ev.BaselineTaken:
        paths = self.sandbox.project.snapshots.paths(self.snapshot)
        protected = tuple(path for path in paths if self.policy.protection(path, existed=True))
        notes: dict[NoteKind, list[str]] = {
            "evidence": [*self._about_the_evidence(is_cycle), *self._about_each_check()],
            "pattern": list(self._about_patterns(paths)),
            "sandbox": list(confinement_notes(self.sandbox)),
            "reach": list(reach_notes(self.sandbox, self.tree, self.results)),
            **more_notes,
        }
        return ev.BaselineTaken(protected[:MOST_LISTED], len(protected)).with_notes(notes)

    def _about_the_evidence(self, is_cycle: bool) -> Iterator[str]:
        goal = self.sandbox.goal
        unexcused = [without(self.tests.get(item.subject, {}), excuses(item.may_fail).search) for item in goal.checks]
        is_excused = self.change is not None and bool(self.change.excused)
        if not is_excused and any(map(broken_tests, unexcused)):
            yield "Every test must pass. Exempt a failure that is not part of the job with may_fail (--may-fail)."
        if any(result.timed_out for result in self.results.values()):
            yield "A check timed out. If it needs longer, raise its timeout (--timeout)."
        if any(result.keeps_rewriting for result in self.results.values()):
            yield "A check that keeps rewriting a file cannot be met. If that is output, delete it and start again."
        checks_hold = all(self.results[item.id].state == "met" for item in goal.required_checks)
        is_judged = any(item.judge for item in goal.required) and not goal.needs_signoff
        if checks_hold and is_judged and not is_cycle and not (goal.review and "shell" in goal.allow.tools):
            yield "The checks pass already and no review can run the code, so this run can end no better than JUDGED."

    def _about_each_check(self) -> Iterator[str]:
        """Warns of each check that proves less than it seems to."""
        goal = self.sandbox.goal
        for item in goal.checks:
            tests = self.tests.get(item.tests or "")
            result = self.results[item.id]
            if self.change and not tests:
                continue  # the change may bring the first tests
            if item.or_exit_code and not tests:
                yield f"`{item.id}` named no test, so its exit code decides until it does."
            elif item.tests and not tests and not names_its_tests(item.tests, self.tree.root):
                yield f"`{item.id}` named no test, and cannot be met until it does. {HOW_TO_NAME}."
            elif item.tests and not tests and result.state == "missing":
                complaint = _COMPLAINT.search(result.output)
                said = f" ({shorten(complaint[1], 200)})" if complaint else ""
                yield (
                    f"`{item.id}` found no test in {goal.workspace}{said}. "
                    "Unless the worker is to write them all, stop the run and mend the command or the folder."
                )
            unused = [given for given in item.may_fail if not any(map(excuses([given]).search, tests or ()))]
            if tests and unused:
                example = next(iter(tests))
                yield f"In `{item.id}`, may_fail matches no test with {some(unused)}. An id looks like {example}."
            if result.caveat:
                yield f"In `{item.id}`, {result.caveat}."

    def _about_patterns(self, files: list[str]) -> Iterator[str]:
        """Warns of patterns that match no file, since a misspelt one would quietly do nothing."""
        goal = self.sandbox.goal
        layout = self.sandbox.project.layout_inside
        paths = [*files, *layout.secrets, *(f"{name}/" for name in (*layout.dependencies, *layout.large_ignored))]

        def matches_nothing(*patterns: str) -> bool:
            return not any(map(PathPatterns(patterns).matches, paths))

        for item in goal.checks:
            if item.paths and matches_nothing(*item.paths):
                yield f"In `{item.id}`, paths matches no file, so nothing was searched."
        for key, patterns in (("protect.add", goal.protect.add), ("protect.except", goal.protect.lifted)):
            unused = [pattern for pattern in patterns if matches_nothing(pattern.removeprefix("!"))]
            if unused:
                yield f"In {key}, {some(unused)} matches no file yet."
        if files and goal.allow.write and matches_nothing(*goal.allow.write):
            yield f"In allow.write, {some(goal.allow.write)} matches no file yet, so the worker can only add new ones."
