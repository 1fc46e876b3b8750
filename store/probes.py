"""Probes: commands that a reviewer writes and goalkeep runs, on the starting files and on the result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from .records import Record

ProbeKind = Literal["proof", "regression", "gap", "kept"]

# By whether it passes on the start, and on the result.
_KINDS: dict[tuple[bool, bool], ProbeKind] = {
    (False, True): "proof",
    (True, False): "regression",
    (False, False): "gap",
    (True, True): "kept",
}
FAILING: tuple[ProbeKind, ...] = ("regression", "gap")


class Probe(Record, frozen=True):
    id: str
    claim: str
    command: str
    files: dict[str, str] = {}  # laid over both sides


class ProbeRun(Record, frozen=True):
    """How a probe fared on one side."""

    passed: bool
    ending: str
    output: str = ""
    flaky: bool = False  # it failed, and then passed on the same files


def kind_of(start: ProbeRun, result: ProbeRun) -> ProbeKind | None:
    """None if the probe counts for nothing."""
    if start.flaky or result.flaky:
        return None
    return _KINDS[start.passed, result.passed]


class StandingProbe(Record, frozen=True):
    """A probe that a verdict stood by, with its latest kind."""

    id: str
    claim: str
    command: str
    kind: ProbeKind
    late: bool = False  # it is a gap that only a later review found, and has never passed
    has_objected: bool = False

    @property
    def is_objection(self) -> bool:
        return self.kind in FAILING and not self.late

    @property
    def is_mended(self) -> bool:
        return self.has_objected and self.kind not in FAILING

    def as_now(self, kind: ProbeKind) -> StandingProbe:
        now = replace(self, kind=kind, late=self.late and kind == "gap")
        return replace(now, has_objected=self.has_objected or now.is_objection)


def after_rerun(standing: Iterable[StandingProbe], probe: str, kind: ProbeKind | None) -> tuple[StandingProbe, ...]:
    """The probes that stand once one has run again. If that was flaky it proves nothing, and mends nothing."""
    left: list[StandingProbe] = []
    for each in standing:
        if each.id == probe and kind:
            left.append(each.as_now(kind))
        elif each.id != probe or each.kind in FAILING:
            left.append(each)
    return tuple(left)


class Review(Record, frozen=True):
    """Where a run's reviews stand after a verdict."""

    explanation: str = ""
    probes: tuple[StandingProbe, ...] = ()
    withdrawn: tuple[str, ...] = ()  # the claim of each objection that any verdict has taken back
    commit: str = ""

    @property
    def proofs(self) -> list[StandingProbe]:
        return [probe for probe in self.probes if probe.kind == "proof"]

    @property
    def objections(self) -> list[StandingProbe]:
        return [probe for probe in self.probes if probe.is_objection]
