"""The top of the overview: the objective of a run or watch, what it is doing, and its warnings."""

from collections.abc import Iterator
from datetime import UTC, datetime

from textual.content import Content

from ....store import events as ev
from ....store.log.runs import Run
from ....store.log.watches import Watch
from ....store.parsing.amounts import dollars
from ....store.probes import Review
from ....store.text import count, shorten, some
from ...format.labels import schedule
from ...format.reviews import review_gist
from ...format.text import duration
from ...listing.rows import Group, RunRow, Subject
from ..styled import (
    BAD,
    GOOD,
    MUTED,
    WARNING,
    Paragraph,
    Part,
    clamp,
    dotted,
    fit,
    line,
    prose,
    spread,
    status_style,
    tag_style,
    warning,
)
from ..tabs.review import doubts

LONG_SILENCE = 120  # seconds on one activity, after which its clock stands out
_LONGEST = 500


def paint_headline(subject: Subject, row: RunRow, width: int, most_rows: int) -> Iterator[Content]:
    goal = subject.summary.goal if isinstance(subject, Run) else subject.started.goal
    yield from clamp(prose(shorten(goal.objective, _LONGEST), "bold"), width, most_rows)
    if isinstance(subject, Watch):
        yield from clamp(_status(row, *_watch_activity(subject)), width, 2)
        yield from clamp(_watch_terms(subject.started), width, 2)
        return
    if subject.status == "running":
        yield _activity(subject, row, width)
    else:
        yield from clamp(_status(row, *_why_not_running(subject, row)), width, 2)
    if subject.status != "queued" and (subject.branch or row.advice):
        branch = "" if row.tag == "landed" else subject.branch  # landing deletes it
        result = dotted((row.advice, tag_style(row)), (branch or "", MUTED))
        lead = line(("↳ ", tag_style(row)))
        yield from clamp(Paragraph(result, lead), width, 2 if row.group == Group.NEEDS_YOU else 1)
    if subject.summary.ending and (gist := _review_gist(subject, row)):
        yield fit(line("  ", gist), width)
    warnings = list(_warnings(subject, row))
    rows_each = most_rows if len(warnings) > 1 else 2
    for text in warnings:
        yield from clamp(warning(shorten(text, _LONGEST)), width, rows_each)


def _review_gist(run: Run, row: RunRow) -> Content:
    """Counts what the Review tab spells out."""
    review = run.summary.review or Review()
    in_doubt = len(list(doubts(run.summary, unclaimed=row.unclaimed))) if row.is_result else 0
    found = review_gist(review), BAD if review.objections else GOOD
    return dotted((f"▲ {in_doubt} in doubt" if in_doubt else "", WARNING), found)


def _status(row: RunRow, *details: Part) -> Paragraph:
    style = f"bold {status_style(row)}"
    return Paragraph(dotted((row.word, style), *details), line((f"{row.glyph} ", style)))


def _activity(run: Run, row: RunRow, width: int) -> Content:
    """What a live run is doing, and for how long."""
    summary = run.summary
    seconds = max((datetime.now(UTC) - summary.activity_since).total_seconds(), 0)
    style = f"bold {WARNING}" if seconds >= LONG_SILENCE else MUTED
    clock = line((f"for {duration(seconds)}", style))
    status = _status(row, (f"step {summary.spent.steps}", MUTED), summary.activity)
    doing = status.lead + status.text
    return spread(doing, clock, min(width, doing.cell_length + clock.cell_length + 1))


def _why_not_running(run: Run, row: RunRow) -> Iterator[Part]:
    summary = run.summary
    ending = summary.ending
    if ending:
        if ending.reason and ending.reason != "signoff":  # a sign-off's request begins by saying so
            yield ending.reason, status_style(row)
        asked = ending.request.summary if ending.request else ""
        yield shorten(asked, _LONGEST)
        rest = ending.message.removeprefix(asked).lstrip(". ")
        yield shorten(rest, _LONGEST), MUTED if asked else ""
    elif run.status == "crashed":
        yield f"The runner died; it was last at: {summary.activity}. Nothing logged is lost."
    elif row.advice:
        yield row.advice, WARNING
    elif summary.after:
        yield f"It starts from the result of run {some(summary.after)}."
    else:
        yield "It waits for a free place."


def _warnings(run: Run, row: RunRow) -> Iterator[str]:
    summary = run.summary
    if summary.alerts and not row.is_result and row.reason != "stuck":
        *earlier, alert = summary.alerts
        others = f" (and {len(earlier)} before)" if earlier else ""
        yield f"{alert.rule} at step {alert.step}{others}: {alert.message}"
    if quarantined := [name for name, record in summary.tools.items() if record.quarantined]:
        yield f"in quarantine until a replan: {', '.join(quarantined)}"


def _watch_activity(watch: Watch) -> Iterator[Part]:
    latest = watch.latest
    if isinstance(latest, ev.WatchEnded):
        yield latest.why
    elif watch.pid is None:
        yield "Its process is gone, so it starts no more cycles. s closes it."
    elif isinstance(latest, ev.WatchTicked):
        if latest.next_tick:
            seconds = max((latest.next_tick - datetime.now(UTC)).total_seconds(), 0)
            yield f"next cycle at {latest.next_tick.astimezone():%H:%M:%S}, in {duration(seconds)}"
        elif latest.phase == "running":
            yield f"cycle {latest.cycles} is running as {latest.run}"
        elif not latest.why:
            yield "waiting for a change"
        yield latest.why, WARNING


def _watch_terms(plan: ev.WatchStarted) -> Paragraph:
    limit = f"at most {count(plan.cycles, 'cycle')}" if plan.cycles else ""
    terms = dotted(schedule(plan), limit, f"at most {dollars(plan.daily_usd)} a day")
    return Paragraph(terms.stylize_before(MUTED), line("  "))
