"""The top of the screen: the totals, the answers that a night leaves, and a banner for a problem."""

from collections.abc import Iterator
from decimal import Decimal

from textual.content import Content

from ....agent.models.metering.budget import is_near
from ....store.parsing.amounts import dollars
from ....store.text import count
from ...format.text import inert_line
from ...listing.rows import Group, Hold, RunTable, total_usd
from ..styled import BAD, GOOD, KEY, LIVE, MUTED, WARNING, Part, clamp, clickable, dotted, fit, line, prose, spread


def paint_top_bar(table: RunTable, marked: int, readonly: bool, width: int) -> list[Content]:
    has_night = any(row.batch for row in table.night) or bool(table.group(Group.TO_LAND))
    name = (" goalkeep ", "bold $background on $primary")
    switches = dotted(
        ("HALTED, H lifts it" if table.halted else "", f"bold {BAD}"),
        ("read-only" if readonly else "", WARNING),
    )
    rows = [spread(line(name, "  ", dotted(*_totals(table, has_night))), switches + " ", width)]
    if has_night:
        rows.append(_night(table, marked, width))
    if table.holds:
        rows += _hold(table.holds, width)
    if table.problem:
        banner = clamp(prose(inert_line(table.problem), lead=" ! "), width - 1, 4)
        rows += [fit(row, width).stylize(f"{BAD} on $removed") for row in banner]
    return rows


def _hold(holds: tuple[Hold, ...], width: int) -> list[Content]:
    """Says why the newest held batch waits, after the key that goes on."""
    hold = holds[0]
    way_on = "raise the cap" if hold.cause == "total_usd" else "go on"
    key = line(" ", _answer("Q", "go on", (way_on, f"bold {WARNING}")), "  ")
    why = f"A batch is held, with {count(len(hold.runs), 'run')}. {inert_line(hold.message)}"
    return clamp(prose(why, WARNING, key), width - 1, 3)


def _totals(table: RunTable, has_night: bool) -> Iterator[Part]:
    """Leaves out what a night's own row says."""
    live = table.group(Group.LIVE)
    watching = sum(row.is_watch for row in live)
    queued = len(table.group(Group.QUEUED))
    if table.group(Group.NEEDS_YOU) and not has_night:
        yield _waiting(table)
    if not live and not queued and table.dispatching:
        yield "fitting the results together", LIVE
    elif not live:
        yield "nothing live", MUTED
    elif len(live) > watching:
        yield f"{len(live) - watching} running", LIVE
    if table.stranded and not table.holds:
        yield f"{queued} queued, Q starts them", WARNING
    elif queued:
        yield f"{queued} queued"
    if watching:
        yield f"{watching} watching", LIVE
    if table.daily_cap is not None or not has_night:
        yield line(("today ", MUTED), _spend(table.today, table.daily_cap))


def _waiting(table: RunTable) -> Part:
    waiting = len(table.group(Group.NEEDS_YOU))
    verb = "needs" if waiting == 1 else "need"
    return f"{waiting} {verb} you", f"bold {WARNING}" if waiting else MUTED


def _night(table: RunTable, marked: int, width: int) -> Content:
    """Says what can land, what needs a person and what the night cost, each after the key that goes there."""
    night = table.night
    ready = len(table.group(Group.TO_LAND))
    batches = {row.batch or "" for row in night}
    cap = table.total_caps.get(batches.pop()) if len(batches) == 1 else None
    simulated = " simulated" if night[0].simulated else ""
    cost = line(_spend(total_usd(night), cap), (f"{simulated} for {count(len(night), 'run')}", MUTED))
    answers = [
        _answer("L", "land all", (f"{ready} to land", f"bold {GOOD}" if ready else MUTED)),
        _answer("!", "next waiting", _waiting(table)),
        _answer("$", "spend", cost),
    ]
    if marked:
        answers[0] = _answer("l", "land", (f"{marked} of {max(ready, marked)} marked", f"bold {GOOD}"))
    row = line(" ", line("   ").join(answers))
    since = f" since {min(row.started for row in night).astimezone():%a %H:%M}"
    return line(row, (since, MUTED)) if row.cell_length + len(since) < width else row


def _answer(key: str, name: str, text: Part) -> Content:
    return clickable(line((f" {key} ", f"{KEY} on $panel"), " ", text), f"screen.press('{name}')")


def _spend(usd: Decimal, cap: Decimal | None) -> Content:
    if cap is None:
        return line(dollars(usd))
    style = WARNING if is_near(float(usd), float(cap)) else ""
    return line((dollars(usd), style), (f" of {dollars(cap)}", MUTED))
