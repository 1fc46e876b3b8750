"""The dialog that lands runs: what would be committed, then the checks as they run, then what became of each."""

from __future__ import annotations

import json
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile

from ....agent.control.landing import Landing, preview_landing
from ....store.errors import UserError
from ....store.git import Git
from ....store.home import Home
from ....store.log.database import Log
from ....store.text import count, shorten, some
from ...listing.rows import UNCLAIMED, Group, RunRow, ready_to_land
from ..selection import Selection
from ..styled import BAD, GAP, GOOD, MUTED, WARNING, Paragraph, line, prose, warning
from .confirm import Confirm, Done
from .signoff import file_list

MOST_FILES = 8  # listed for each run
_LINES_OF_A_FAILURE = 5
_GOALKEEP = (sys.executable, "-P", "-m", "goalkeep.console.cli.main")


def land(selection: Selection) -> Confirm:
    """Lands the selected run, or else all that are ready."""
    row = selection.row
    return _dialog(selection, [row]) if row and row.can_land else land_all(selection)


def land_all(selection: Selection) -> Confirm:
    """Lands the ready runs of one checkout, oldest first. It is the selected run's, if that has any."""
    ready = ready_to_land(selection.table.rows)
    result = selection.row and selection.row.result
    if result and result.checkout in ready:
        return _dialog(selection, ready[result.checkout])
    return _dialog(selection, max(ready.values(), key=lambda rows: rows[-1].started))


def _dialog(selection: Selection, rows: list[RunRow]) -> Confirm:
    ids = [row.id for row in rows]
    others = sum(row.id not in ids for row in selection.table.group(Group.TO_LAND))

    def on_confirm(log: Log, _note: str) -> Done:
        return _outcome(_run_land(log.home, ids, dialog.show_progress), rows)

    title = f"Land run {ids[0]}?" if len(ids) == 1 else f"Land {len(ids)} runs?"
    dialog = Confirm(title, lambda log: _preview(log, rows, others), "check and land", on_confirm)
    return dialog


def _preview(log: Log, rows: list[RunRow], others: int) -> Iterator[Paragraph]:
    previews = preview_landing(log, [row.id for row in rows])
    assert rows[0].result
    checkout = rows[0].result.checkout
    branch = Git(checkout).text("branch", "--show-current")
    place = "a scratch copy" if rows[0].simulated else checkout
    yield Paragraph(line("Onto ", (branch, "bold"), f" in {place}"))
    together = ", together" if len(rows) > 1 else ""
    yield prose(f"The checks run again on HEAD{together}. A run that passes becomes one commit.", MUTED)
    unclaimed = {row.id for row in rows if row.unclaimed}
    for preview in previews:
        yield GAP
        yield prose(shorten(preview.subject, 140), lead=(f"{preview.id}  ", "bold"))
        if preview.why or preview.id in unclaimed:
            yield warning(preview.why or UNCLAIMED)
        yield from file_list(preview.files[:MOST_FILES])
        if len(preview.files) > MOST_FILES:
            yield prose(f"  and {count(len(preview.files) - MOST_FILES, 'more file')}", MUTED)
    if others:
        yield GAP
        yield prose(f"Not included: {count(others, 'other ready run')}. L lands all of a checkout.", MUTED)


def _run_land(home: Home, ids: list[str], on_progress: Callable[[str], None]) -> list[Landing]:
    """Runs `goalkeep land --json`, since checks need a main thread and the console has this one."""
    command = [*_GOALKEEP, "land", *ids, "--yes", "--json"]
    env = {**os.environ, "GOALKEEP_HOME": str(home.state)} if home.state == home.config else None
    last_lines = deque[str](maxlen=_LINES_OF_A_FAILURE)
    with TemporaryFile() as output:
        with Popen(command, cwd="/", env=env, stdin=DEVNULL, stdout=output, stderr=PIPE, errors="replace") as process:
            for text in process.stderr or ():
                last_lines.append(text)
                on_progress(text)
        output.seek(0)
        try:
            return [Landing(entry["id"], entry["landed"], entry["why"]) for entry in json.load(output)]
        except ValueError as error:
            said = "".join(last_lines).strip()
            raise UserError(said or f"`goalkeep land` exited {process.returncode}.") from error


def _outcome(landings: list[Landing], rows: list[RunRow]) -> Done:
    if not any(landing.why for landing in landings):
        return Done(f"Landed {some([landing.id for landing in landings])}.")
    objectives = {row.id: row.objective for row in rows}
    report: list[Paragraph] = []
    for landing in landings:
        mark = ("✔ landed    ", GOOD) if landing.landed else ("✘ left out  ", BAD)
        report.append(prose(shorten(objectives[landing.id], 140), lead=line(mark, (f"{landing.id}  ", "bold"))))
        if landing.why:
            report.append(prose(landing.why, WARNING, "  "))
    left_out = [landing.id for landing in landings if not landing.landed]
    if left_out:
        report += [GAP, prose("To retry a run that was left out, press R on its row.", MUTED)]
    title = f"Landed {len(landings) - len(left_out)} of {count(len(landings), 'run')}"
    return Done(title, select=next(iter(left_out), None), report=report)
