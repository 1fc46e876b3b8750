"""The budget pane: a bar for each cap of a run that has not ended."""

from textual.content import Content

from ....agent.models.metering.budget import is_near, shares_used
from ....store.goal.contract import Cap
from ....store.log.runs import Run
from ...format.labels import budget_use
from ..styled import BAD, HEADING, LIVE, MUTED, WARNING, Part, bar, line

_SHORT_NAMES: dict[Cap, str] = {"minutes": "min", "tool_calls": "calls", "iterations": "tries"}


def paint_budget(run: Run, width: int) -> list[Content]:
    use = budget_use(run)
    shares = shares_used(run.summary, run.spent)
    use["minutes"] = f"{run.spent.minutes:.1f}", use["minutes"][1]  # or it would change every second
    spent_width = max(len(spent) for spent, _ in use.values()) + 1
    allowed_width = max(len(allowed) for _, allowed in use.values())
    rows = [line(("Budget", HEADING), "  ", _outlook(run, shares))]
    for cap, (spent, allowed) in use.items():
        share = shares.get(cap, 1)
        mark, style = _mark(share)
        name = line((_SHORT_NAMES.get(cap, cap).ljust(7), MUTED))
        figures = line(((mark + spent).rjust(spent_width), style), (f" / {allowed:<{allowed_width}}", MUTED))
        length = max(width - name.cell_length - figures.cell_length, 1)
        rows.append(name + bar(share, length, style or LIVE, _reserved_share(run, cap)) + figures)
    return rows


def _mark(share: float) -> tuple[str, str]:
    if share >= 1:
        return "!", BAD
    return ("▲", WARNING) if is_near(share) else (" ", "")


def _reserved_share(run: Run, cap: Cap) -> float:
    """The share of a cap that is set aside for the call in flight."""
    reserved = run.summary.reserved
    allowed = getattr(run.summary.goal.budget, cap)
    if reserved and allowed and cap in ("usd", "tokens") and run.status == "running":
        return float(getattr(reserved, cap) / allowed)
    return 0


def _outlook(run: Run, shares: dict[Cap, float]) -> Part:
    """Names the cap with the largest share spent, which will run out first."""
    if not run.summary.spent.steps:
        return ""
    cap = max(shares, key=shares.__getitem__)
    return f"binds first: {_SHORT_NAMES.get(cap, cap)}", WARNING if is_near(shares[cap]) else MUTED
