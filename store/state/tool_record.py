"""How one tool has behaved in a run, which decides whether it is trusted or quarantined."""

from msgspec import Struct

from .. import events as ev
from ..goal.contract import DeclaredTool

FALSE_REPORTS_TO_QUARANTINE = 2
FAILURES_TO_QUARANTINE = 3


class ToolRecord(Struct):
    calls: int = 0
    failures: int = 0
    false_reports: int = 0
    trusted_calls: int = 0  # approved calls that took effect
    strikes: int = 0  # false reports since the last replan
    failures_in_a_row: int = 0

    @property
    def quarantined(self) -> bool:
        return self.strikes >= FALSE_REPORTS_TO_QUARANTINE or self.failures_in_a_row >= FAILURES_TO_QUARANTINE

    def has_earned_trust(self, tool: DeclaredTool) -> bool:
        """Whether an irreversible tool may now run without an approval."""
        return tool.trust_after is not None and self.trusted_calls >= tool.trust_after

    def note_result(self, result: ev.ToolReturned, *, approved: bool) -> None:
        self.failures += not result.ok
        if not result.effect:  # only a declared tool has one
            return
        if result.effect == "false_report":
            self.false_reports += 1
            self.strikes += 1
        if approved and result.effect == "verified":
            self.trusted_calls += 1
        self.failures_in_a_row = 0 if result.ok else self.failures_in_a_row + 1

    def note_replan(self, *, changed: bool) -> None:
        """Lifts a quarantine. A tool whose declaration has `changed` must earn trust again."""
        self.strikes = 0
        self.failures_in_a_row = 0
        if changed:
            self.trusted_calls = 0
