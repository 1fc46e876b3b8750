"""Where the tokens and the money went, step by step."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple, get_args

from textual.content import Content
from textual.message import Message

from ....store import events as ev
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.parsing.amounts import dollars
from ....store.records import REVIEW
from ....store.text import shorten
from ...format.labels import cost_note
from ...format.text import tokens
from ..styled import LIVE, MUTED, WARNING, bar, dotted, line
from ..widgets.canvas import Canvas
from ..widgets.panes import ItemList
from .tab import RunTab

_BAR_WIDTH = 12


class StepCost(NamedTuple):
    step: int
    prompt: int = 0
    cached: int = 0
    output: int = 0
    usd: Decimal = Decimal(0)  # with the review's calls, side calls and failed ones
    did: str = "no reply"


class Costs(NamedTuple):
    """The costs of a run's steps, and the totals over them."""

    steps: list[StepCost] = []
    seq: int = 0  # of the last event that it holds
    judging: Decimal = Decimal(0)
    side_calls: Decimal = Decimal(0)  # an outside agent's housekeeping
    cached_share: str = "0%"
    largest_prompt: int = 1
    growth: int = 0  # the most that a step added to the next prompt
    growing_step: int | None = None


class CostTab(ItemList[StepCost], RunTab):  # pyright: ignore[reportIncompatibleMethodOverride]
    @dataclass
    class StepOpened(Message):
        step: int

    title = "Cost"

    def __init__(self) -> None:
        super().__init__()
        self.heading = Canvas(id="cost-heading")
        self._costs = Costs()

    @property
    def step(self) -> int | None:
        return self.current and self.current.step

    def text_to_copy(self) -> str:
        return "\n".join("\t".join(map(str, row)) for row in [StepCost._fields, *self.items])

    def clear(self) -> None:
        self._show_costs(Costs(), "")

    async def load(self, run: Run) -> None:
        costs = await self.app.pool.read(_updated_costs, run.id, self._costs)
        self._show_costs(costs, "No model has been called, so nothing is spent.")

    def _show_costs(self, costs: Costs, empty_text: str) -> None:
        self._costs = costs
        self.empty_text = empty_text
        is_at_the_end = self.cursor >= len(self.items) - 1
        self.show_items(costs.steps, len(costs.steps) if is_at_the_end else self.cursor)
        self.heading.draw(self._paint_heading)

    def action_select(self) -> None:
        if self.step:
            self.post_message(self.StepOpened(self.step))

    def caption(self) -> Content:
        return line((cost_note(self.run) if self.run else "", MUTED))

    def _paint_heading(self, width: int) -> list[Content]:
        costs = self._costs
        if not (self.run and costs.steps):
            return []
        totals = dotted(
            (dollars(self.run.spent.usd), "bold"),
            f"{tokens(self.run.spent.tokens)} tok",
            f"{costs.cached_share} of prompts cached",
            f"review {dollars(costs.judging)}",
            f"side calls {dollars(costs.side_calls)}" if costs.side_calls else "",
        )
        grew = f"▲ step {costs.growing_step} added the most to the context: {tokens(costs.growth)} tokens"
        columns = f"step {'prompt':>7} {'':{_BAR_WIDTH}} {'cached':>6} {'reply':>6} {'cost':>8}  did"
        return [totals, line((grew if costs.growth else "", WARNING)), line((columns, f"bold {MUTED}"))]

    def paint_item(self, index: int, width: int) -> list[Content]:
        row = self.items[index]
        size = bar(row.prompt / self._costs.largest_prompt, _BAR_WIDTH, LIVE)
        figures = f" {_share(row.cached, row.prompt):>6} {tokens(row.output):>6} {dollars(row.usd):>8}  "
        did = (f"▲ {row.did}", WARNING) if row.step == self._costs.growing_step else (row.did, MUTED)
        return [line((f"{row.step:>4} ", MUTED), f"{tokens(row.prompt):>7} ", size, figures, did)]


def _updated_costs(log: Log, run: str, costs: Costs) -> Costs:
    """Adds the model calls that were logged after `costs` was read."""
    steps = {row.step: row for row in costs.steps}
    for entry in log.read(run, after=costs.seq, only=get_args(ev.Paid)):
        event = entry.event
        assert isinstance(event, ev.Paid)
        row = steps.get(entry.step, StepCost(entry.step))
        if isinstance(event, ev.Replied):
            usage = event.cost.usage
            did = "; ".join(f"{call.tool} {call.subject}" for call in event.calls) or "called no tool"
            row = StepCost(row.step, usage.prompt, usage.cache_read, usage.output, row.usd, shorten(did))
        elif isinstance(event, ev.Judged) or (isinstance(event, ev.SideCallAnswered) and event.purpose == REVIEW):
            costs = costs._replace(judging=costs.judging + event.cost.usd)
        elif isinstance(event, ev.SideCallAnswered):
            costs = costs._replace(side_calls=costs.side_calls + event.cost.usd)
        steps[entry.step] = row._replace(usd=row.usd + event.cost.usd)
        costs = costs._replace(seq=entry.seq)
    answered = [row for row in steps.values() if row.prompt]
    for row, following in pairwise(answered):
        if following.prompt - row.prompt > costs.growth:
            costs = costs._replace(growth=following.prompt - row.prompt, growing_step=row.step)
    prompts = [row.prompt for row in answered]
    return costs._replace(
        steps=list(steps.values()),
        cached_share=_share(sum(row.cached for row in answered), sum(prompts)),
        largest_prompt=max(prompts, default=1),
    )


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "0%"
