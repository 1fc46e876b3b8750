"""The budget pane: a bar for each cap."""

from __future__ import annotations

from textual.content import Content

from ....agent.models.metering.budget import is_near, shares_used
from ....store.goal.contract import Cap
from ....store.log.runs import Run
from ...format.labels import budget_use
from ..styled import BAD, HEADING, LIVE, MUTED, WARNING, bar, line
from ..widgets.canvas import Canvas

_LABELS: dict[Cap, str] = {
    "usd": "usd",
    "tokens": "tokens",
    "minutes": "min",
    "steps": "steps",
    "tool_calls": "calls",
    "iterations": "tries",
}


class BudgetBars(Canvas):
    run: Run | None = None
    _minutes = ""  # as last drawn

    def show(self, run: Run) -> None:
        self.run = run
        self.redraw()

    def tick(self) -> None:
        if self.run and _minutes(self.run) != self._minutes:
            self.redraw()

    def natural_height(self, width: int) -> int:
        return 1 + len(budget_use(self.run)) if self.run else 0

    def paint(self, width: int, height: int) -> list[Content]:
        if self.run is None:
            return []
        use, shares, held = budget_use(self.run), shares_used(self.run.summary, self.run.spent), _reserved(self.run)
        self._minutes = _minutes(self.run)
        use["minutes"] = self._minutes, use["minutes"][1]
        left, right = (max(len(pair[side]) for pair in use.values()) for side in (0, 1))
        rows = [line(("Budget", HEADING), "  ", _outlook(self.run, shares))]
        for cap, (spent, allowed) in use.items():
            share = shares.get(cap, 1)
            mark, style = ("!", BAD) if share >= 1 else ("▲", WARNING) if is_near(share) else (" ", "")
            figures = line((f"{mark + spent:>{left + 1}}", style), (f" / {allowed:<{right}}", MUTED))
            length = max(width - figures.cell_length - 7, 1)
            rows.append(
                line((f"{_LABELS[cap]:<7}", MUTED), bar(share, length, style or LIVE, held.get(cap, 0)), figures)
            )
        return rows


def _minutes(run: Run) -> str:
    return f"{run.spent.minutes:.1f}"


def _reserved(run: Run) -> dict[Cap, float]:
    """The share of each cap that is set aside for the call in flight."""
    reserved, budget = run.summary.reserved, run.summary.goal.budget
    if reserved is None or run.status != "running":
        return {}
    return {
        "usd": float(reserved.usd / budget.usd) if budget.usd else 0,
        "tokens": reserved.tokens / budget.tokens if budget.tokens else 0,
    }


def _outlook(run: Run, shares: dict[Cap, float]) -> tuple[str, str]:
    """Names the cap that ran out, or else the one with the largest share spent, which will run out first."""
    ending = run.summary.ending
    if ending and ending.status == "budget":
        return f"{ending.reason} ran out", BAD
    if run.status == "success" or (ending and ending.reason == "signoff") or not run.summary.spent.steps:
        return "", ""
    cap = max(shares, key=shares.__getitem__)
    return f"binds first: {_LABELS[cap]}", WARNING if is_near(shares[cap]) else MUTED
