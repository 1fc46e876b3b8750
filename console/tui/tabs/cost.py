"""Where the tokens and the money went, step by step."""

from __future__ import annotations

from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple, get_args

from textual.content import Content
from textual.message import Message

from ....store import events as ev
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.parsing.amounts import dollars
from ....store.text import shorten
from ...format.labels import cost_note
from ...format.text import tokens
from ..styled import LIVE, MUTED, WARNING, bar, dotted, line
from ..widgets.scroller import Listing
from .tab import Tab


class StepCost(NamedTuple):
    step: int
    prompt: int = 0
    cached: int = 0
    output: int = 0
    usd: Decimal = Decimal(0)  # with the evaluator's calls, side calls and failed ones
    did: str = "no reply"


class Costs(NamedTuple):
    """The costs of a run's steps, and the totals over them."""

    steps: list[StepCost] = []
    seq: int = 0  # of the last event that it holds
    judging: Decimal = Decimal(0)
    side_calls: Decimal = Decimal(0)  # an outside agent's housekeeping
    prompt: int = 0
    cached: int = 0
    largest: int = 0
    growth: tuple[int, int] = (0, 0)  # the most that a step added to the next prompt, and that step


class CostTab(Listing[StepCost], Tab):
    class StepOpened(Message):
        def __init__(self, step: int) -> None:
            super().__init__()
            self.step = step

    title = "Cost"
    heading_height = 3
    quiet_cursor = True

    _costs = Costs()

    @property
    def step(self) -> int | None:
        return self.current and self.current.step

    @property
    def copyable(self) -> str:
        return "\n".join("\t".join(map(str, row)) for row in [StepCost._fields, *self.items])

    def clear(self) -> None:
        self._costs = Costs()
        self.show_items([])

    async def load(self, run: Run) -> None:
        self._costs = await self.pool.read(_read_on, run.id, self._costs)
        self.empty = "No model has been called, so nothing is spent."
        at_the_end = self.cursor >= len(self.items) - 1
        self.show_items(self._costs.steps, len(self._costs.steps) if at_the_end else None)

    def action_open(self) -> None:
        if self.step:
            self.post_message(self.StepOpened(self.step))

    def remark(self) -> Content:
        return line((cost_note(self.run) if self.run else "", MUTED))

    def paint_heading(self, width: int) -> list[Content]:
        costs, (added, step) = self._costs, self._costs.growth
        spent = self.run.spent if self.run else None
        totals = dotted(
            spent and (dollars(spent.usd), "bold"),
            spent and f"{tokens(spent.tokens)} tok",
            f"{_share(costs.cached, costs.prompt)} of prompts cached",
            f"evaluator {dollars(costs.judging)}",
            f"side calls {dollars(costs.side_calls)}" if costs.side_calls else None,
        )
        grew = f"▲ step {step} added the most to the context: {tokens(added)} tokens" if added > 0 else ""
        columns = f"step {'prompt':>7} {'':{_bar_width(width)}} {'cached':>6} {'reply':>6} {'cost':>8}  did"
        return [totals, line((grew, WARNING)), line((columns, f"bold {MUTED}"))]

    def paint_item(self, index: int, width: int) -> list[Content]:
        row, costs = self.items[index], self._costs
        did = (f"▲ {row.did}", WARNING) if costs.growth[0] > 0 and row.step == costs.growth[1] else (row.did, MUTED)
        return [
            line(
                (f"{row.step:>4} ", MUTED),
                f"{tokens(row.prompt):>7} ",
                bar(row.prompt / max(costs.largest, 1), _bar_width(width), LIVE),
                f" {_share(row.cached, row.prompt):>6} {tokens(row.output):>6} {dollars(row.usd):>8}  ",
                did,
            )
        ]


def _read_on(log: Log, run: str, costs: Costs) -> Costs:
    """Adds the model calls that were logged after `costs` was read."""
    steps, seq, judging, side_calls = {row.step: row for row in costs.steps}, costs.seq, costs.judging, costs.side_calls
    for entry in log.read(run, after=seq, only=get_args(ev.Paid)):
        event, seq = entry.event, entry.seq
        assert isinstance(event, ev.Paid)
        row, usage = steps.get(entry.step) or StepCost(entry.step), event.cost.usage
        if isinstance(event, ev.Replied):
            did = "; ".join(f"{call.tool} {call.subject}" for call in event.calls) or "called no tool"
            row = row._replace(prompt=usage.prompt, cached=usage.cache_read, output=usage.output, did=shorten(did))
        elif isinstance(event, ev.Judged):
            judging += event.cost.usd
        elif isinstance(event, ev.SideCallAnswered):
            side_calls += event.cost.usd
        steps[entry.step] = row._replace(usd=row.usd + event.cost.usd)
    rows = list(steps.values())
    growth = ((after.prompt - row.prompt, row.step) for row, after in pairwise(row for row in rows if row.prompt))
    prompts, cached = [row.prompt for row in rows], sum(row.cached for row in rows)
    return Costs(
        rows, seq, judging, side_calls, sum(prompts), cached, max(prompts, default=0), max(growth, default=(0, 0))
    )


def _bar_width(width: int) -> int:
    return width // 6


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "0%"
