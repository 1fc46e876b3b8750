"""The top of the overview: the objective of a run or watch, what it is doing, and its warnings."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache

from textual.content import Content

from ....store import events as ev
from ....store.log.runs import Run
from ....store.log.watches import Watch
from ....store.parsing.amounts import dollars
from ....store.text import count, shorten
from ...format.labels import schedule, status_label, watch_label
from ...format.text import duration
from ...listing.rows import UNCLAIMED, Group, RunRow, Subject
from ..styled import DOT, MUTED, WARNING, Paragraph, Part, clamp, dotted, line, spread, status_style
from ..widgets.canvas import Canvas
from .runs import tag_style

LONG_SILENCE = 120  # seconds on one activity, after which its clock stands out
_LONGEST = 500


class Headline(Canvas):
    subject: Subject | None = None
    most_rows = 2  # for the objective, and for each of several warnings

    def show(self, subject: Subject, row: RunRow) -> None:
        self.subject, self._row = subject, row
        self.redraw()

    def paint(self, width: int, height: int) -> list[Content]:
        if self.subject is None or not width:
            return []
        if isinstance(self.subject, Run):
            goal, rest = self.subject.summary.goal, _of_run(self.subject, self._row, width, self.most_rows)
        else:
            goal, rest = self.subject.started.goal, _of_watch(self.subject, width)
        return [*_objective(goal.objective, width, self.most_rows), *rest]


@lru_cache(maxsize=2)  # it is painted every second, beside the clock
def _objective(text: str, width: int, most_rows: int) -> list[Content]:
    return clamp(Paragraph(line((shorten(text, _LONGEST), "bold"))), width, most_rows)


def _of_run(run: Run, row: RunRow, width: int, most_rows: int) -> Iterator[Content]:
    summary, ending, label = run.summary, run.summary.ending, status_label(run)
    if ending:
        asked = ending.request.summary if ending.request else ""
        message = shorten(ending.message.removeprefix(asked).lstrip(". "), _LONGEST), MUTED if asked else ""
        reason = "" if ending.reason == "signoff" else ending.reason or ""  # a sign-off's request begins by saying so
        yield from _status(label, width, (reason, status_style(label[0])), shorten(asked, _LONGEST), message)
    elif run.status == "queued":
        turn = f"It starts from the result of run {summary.after}." if summary.after else "It waits for a free place."
        yield from _status(label, width, (row.advice, WARNING) if row.advice else turn)
    elif run.status == "crashed":
        yield from _status(
            label, width, f"The runner died; it was last at: {summary.activity}. Nothing logged is lost."
        )
    else:
        seconds = -_seconds_until(summary.activity_since)
        clock = f"for {duration(max(seconds, 0))}", f"bold {WARNING}" if seconds >= LONG_SILENCE else MUTED
        doing = line(_lead(label), _word(label), DOT, (f"step {summary.spent.steps}", MUTED), DOT, summary.activity)
        yield spread(doing, clock, min(width, doing.cell_length + len(clock[0]) + 1))
    if run.status != "queued" and (run.branch or row.advice):
        result = Paragraph(
            dotted((row.advice, tag_style(row)), (run.branch or "", MUTED)), line(("↳ ", tag_style(row)))
        )
        yield from clamp(result, width, 2 if row.group == Group.NEEDS_YOU else 1)
    warnings = list(_warnings(run, row))
    for warning in warnings:
        text = Paragraph(line((shorten(warning, _LONGEST), WARNING)), line(("▲ ", WARNING)))
        yield from clamp(text, width, most_rows if len(warnings) > 1 else 2)


def _warnings(run: Run, row: RunRow) -> Iterator[str]:
    summary, ending = run.summary, run.summary.ending
    if summary.alerts and not (ending and (ending.status == "success" or ending.reason == "stuck")):
        alert, earlier = summary.alerts[-1], len(summary.alerts) - 1
        yield f"{alert.rule} at step {alert.step}{f' (and {earlier} before)' if earlier else ''}: {alert.message}"
    if quarantined := [name for name, record in summary.tools.items() if record.quarantined]:
        yield f"in quarantine until a replan: {', '.join(quarantined)}"
    if row.unclaimed:
        yield UNCLAIMED + (f" Its later files are on {summary.later_branch}." if summary.later_branch else "")
    # Nearly every run lacks a hidden check, so a warning of that would hide the others.
    if ending and ending.status == "success" and (risks := ending.risks_except("no_hidden_check")):
        yield f"{count(len(ending.risks), 'residual risk')} in the handover: {risks[0]}"


def _of_watch(watch: Watch, width: int) -> Iterator[Content]:
    plan, latest = watch.started, watch.latest
    tick = latest if isinstance(latest, ev.WatchTicked) else None
    if isinstance(latest, ev.WatchEnded):
        doing = latest.why
    elif watch.pid is None:
        doing = "Its process is gone, so it starts no more cycles. s closes it."
    elif tick and tick.next_tick:
        left = duration(max(_seconds_until(tick.next_tick), 0))
        doing = f"next cycle at {tick.next_tick.astimezone():%H:%M:%S}, in {left}"
    elif tick and tick.phase == "running":
        doing = f"cycle {tick.cycles} is running as {tick.run}"
    else:
        doing = "" if not tick or tick.why else "waiting for a change"
    yield from _status(watch_label(watch), width, doing, (tick.why if tick and watch.pid else "", WARNING))
    limit = f"at most {count(plan.cycles, 'cycle')}" if plan.cycles else ""
    terms = dotted(schedule(plan), limit, f"at most {dollars(plan.daily_usd)} a day").stylize_before(MUTED)
    yield from clamp(Paragraph(terms, line("  ")), width, 2)


def _status(label: tuple[str, str], width: int, *parts: Part) -> list[Content]:
    return clamp(Paragraph(dotted(_word(label), *parts), _lead(label)), width, 2)


def _lead(label: tuple[str, str]) -> Content:
    return line((f"{label[0]} ", f"bold {status_style(label[0])}"))


def _word(label: tuple[str, str]) -> Content:
    return line((label[1], f"bold {status_style(label[0])}"))


def _seconds_until(moment: datetime) -> float:
    return (moment - datetime.now(UTC)).total_seconds()
