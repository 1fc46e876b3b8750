"""What the latest runs cost: in all, by outcome, against each total cap, and run by run."""

from collections import defaultdict
from collections.abc import Iterator

from ....store.parsing.amounts import dollars
from ....store.text import count, shorten
from ...listing.rows import Group, RunRow, RunTable, total_usd
from ..selection import Selection
from ..styled import GAP, LIVE, MUTED, Paragraph, bar, dotted, fit, line, prose, status_style
from .dialog import Reader

MOST_RUNS = 200
_OUTCOMES = {
    Group.NEEDS_YOU: "waiting for you",
    Group.TO_LAND: "to land",
    Group.LIVE: "running",
    Group.QUEUED: "queued",
}


def spend_dialog(selection: Selection) -> Reader:
    return Reader("Spend", list(_report(selection.table)))


def _report(table: RunTable) -> Iterator[Paragraph]:
    night = sorted(table.night, key=lambda row: row.usd, reverse=True)
    if night:
        since = f"{min(row.started for row in night).astimezone():%a %b %d %H:%M}"
        total = f"{dollars(total_usd(night))} for {count(len(night), 'run')} since {since}"
        yield Paragraph(dotted((total, "bold"), ("simulated" if night[0].simulated else "", MUTED)))
        yield Paragraph(dotted(*_by_outcome(night)))
    for batch, cap in table.total_caps.items():
        runs = [row for row in table.rows if row.batch == batch]
        queued = f"{count(len(runs), 'run')} queued at {runs[0].started.astimezone():%H:%M}"
        yield prose(f"The {queued}: {dollars(total_usd(runs))} of their total cap of {dollars(cap)}", MUTED)
    daily = "" if table.daily_cap is None else f" of the daily cap of {dollars(table.daily_cap)}"
    yield prose(f"Since midnight, over all real runs: {dollars(table.today)}{daily}", MUTED)
    yield GAP
    for row in night[:MOST_RUNS]:
        share = bar(float(row.usd / night[0].usd) if row.usd else 0, 10, LIVE)
        name = line((row.glyph, status_style(row)), " ", (row.id, "bold"), " ", (row.tag or row.word, MUTED))
        yield prose(shorten(row.objective, 34), lead=line(f"{dollars(row.usd):>7} ", share, " ", fit(name, 20)))


def _by_outcome(rows: list[RunRow]) -> Iterator[str]:
    groups: defaultdict[str, list[RunRow]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.group):
        groups[_outcome(row)].append(row)
    return (f"{dollars(total_usd(runs))} on {len(runs)} {outcome}" for outcome, runs in groups.items())


def _outcome(row: RunRow) -> str:
    if row.group != Group.OVER:
        return _OUTCOMES[row.group]
    if row.tag in ("landed", "retried"):
        return row.tag
    return "done" if row.status == "success" else "failed or stopped"
