"""Counts, step by step, how long each sign of being stuck has lasted."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from .goal import Rule

_NOISE = re.compile(
    r"""\b\d+(\.\d+)?\ ?(ns|µs|us|ms|s|secs?|seconds?|min|minutes?)\b   # durations
      | \b\d+m\ ?\d+(\.\d+)?s\b
      | (\d{4}-\d\d-\d\d[T\ ])?\b\d{1,2}:\d\d:\d\d([.,]\d+)?            # clock times
      | \b0x[0-9a-fA-F]{6,}\b                                           # addresses
      | \btmp[.\w-]{6,} | \bpytest-\d+\b | \boutput-\d+\.txt            # temporary names
    """,
    re.VERBOSE,
)


def normalise(output: str) -> str:
    """The output without what differs between two runs of the same thing. Other numbers count."""
    return _NOISE.sub("~", output)


@dataclass
class Observation:
    """One step, as the stuck rules see it. Waiting and `finish` are left out of `calls`."""

    before: str
    after: str
    calls: list[tuple[str, int]] = field(default_factory=list[tuple[str, int]])  # a label, a hash of call and result
    new_lines: bool = False
    silent: bool = False
    refuted: bool = False
    evidence_moved: bool = False
    check_missing: bool = False


@dataclass
class Streaks:
    counts: dict[Rule, int] = field(default_factory=dict[Rule, int])  # only the rules that the latest step advanced
    repeated: str = ""  # the call behind the repetition count
    _runs: Counter[Rule] = field(default_factory=Counter[Rule])
    _results: Counter[int] = field(default_factory=Counter[int])
    _moves: Counter[tuple[str, str]] = field(default_factory=Counter[tuple[str, str]])
    _states: set[str] = field(default_factory=set[str])

    def observe(self, step: Observation) -> None:
        changed = step.before != step.after
        self._states.add(step.before)
        learnt = step.new_lines or step.after not in self._states or step.evidence_moved
        self.counts = {}
        self._advance("stalling", step.silent, reset=not step.silent)
        self._advance("stagnation", step.refuted, reset=step.evidence_moved)
        self._advance("no_new_information", bool(step.calls) and not learnt, reset=learnt)
        thrashed = changed and bool(step.calls) and step.check_missing and not step.evidence_moved
        self._advance("thrashing", thrashed, reset=step.evidence_moved)
        if changed:
            self._results.clear()
        if changed and step.calls:
            self._moves[step.before, step.after] += 1
            self.counts["oscillation"] = self._moves[step.before, step.after]
        elif step.calls:
            self._results.update({result for _, result in step.calls})
            self.repeated, result = max(step.calls, key=lambda call: self._results[call[1]])
            self.counts["repetition"] = self._results[result]

    def _advance(self, rule: Rule, seen: bool, *, reset: bool) -> None:
        if reset:
            self._runs[rule] = 0
        if seen:
            self._runs[rule] += 1
            self.counts[rule] = self._runs[rule]
