"""The dialog that lands runs: what would be committed, then the checks as they run, then what became of each."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from tempfile import TemporaryFile

from ....agent.control.landing import Landing, preview_landing
from ....store.errors import UserError
from ....store.git import Git
from ....store.home import Home
from ....store.log.database import Log
from ....store.text import count, shorten, some
from ...listing.rows import UNCLAIMED, Group, RunRow, ready_to_land
from ..selection import Selection
from ..styled import BAD, GOOD, MUTED, WARNING, Paragraph, line, prose
from .confirm import Confirm, Done
from .dialog import GAP
from .signoff import file_list

MOST_FILES = 8  # listed for each run
_GOALKEEP = (sys.executable, "-P", "-m", "goalkeep.console.cli.main")


def land(selection: Selection) -> Confirm:
    """Lands the selected run, or else all that are ready."""
    row = selection.row
    return _dialog(selection, [row]) if row and row.can_land else land_all(selection)


def land_all(selection: Selection) -> Confirm:
    """Lands the ready runs of one checkout, oldest first. It is the selected run's, if that has any."""
    ready = ready_to_land(selection.table.rows)
    own = selection.row and selection.row.result and selection.row.result.checkout
    return _dialog(selection, ready.get(own or "") or max(ready.values(), key=lambda rows: rows[-1].started))


def _dialog(selection: Selection, rows: list[RunRow]) -> Confirm:
    ids = [row.id for row in rows]
    others = sum(row.id not in ids for row in selection.table.group(Group.TO_LAND))

    def on_confirm(log: Log, _note: str) -> Done:
        return _outcome(_run_land(log.home, ids, dialog.show_progress), rows)

    title = f"Land run {ids[0]}?" if len(ids) == 1 else f"Land {count(len(ids), 'run')}?"
    body = selection.pool.read(lambda log: list(_preview(log, rows, others)))
    dialog = Confirm(selection.pool, title, body, "check and land", on_confirm)
    return dialog


def _preview(log: Log, rows: list[RunRow], others: int) -> Iterator[Paragraph]:
    previews = preview_landing(log, [row.id for row in rows])
    assert rows[0].result
    checkout = rows[0].result.checkout
    branch = Git(checkout).text("branch", "--show-current")
    yield Paragraph(line("Onto ", (branch, "bold"), " in ", "a scratch copy" if rows[0].simulated else checkout))
    together = "The checks run again on today's files" + (", together" if len(rows) > 1 else "")
    yield from prose(f"{together}. A run that passes becomes one commit.", MUTED)
    unclaimed = {row.id for row in rows if row.unclaimed}
    for preview in previews:
        yield from (GAP, *prose(shorten(preview.subject, 140), lead=(f"{preview.id}  ", "bold")))
        if warning := preview.why or (UNCLAIMED if preview.id in unclaimed else ""):
            yield from prose(warning, WARNING, ("▲ ", WARNING))
        yield from file_list(preview.files[:MOST_FILES])
        if (more := len(preview.files) - MOST_FILES) > 0:
            yield from prose(f"  and {count(more, 'more file')}", MUTED)
    if others:
        yield from (GAP, *prose(f"Not included: {count(others, 'other ready run')}. L lands all of a checkout.", MUTED))


def _run_land(home: Home, ids: list[str], on_progress: Callable[[str], None]) -> list[Landing]:
    """Runs `goalkeep land` in a process of its own, since checks need a main thread and the console has this one."""
    env = {**os.environ, "GOALKEEP_HOME": str(home.state)} if home.state == home.config else None
    command, said = [*_GOALKEEP, "land", *ids, "--yes", "--json"], list[str]()
    with TemporaryFile() as output:
        with subprocess.Popen(
            command, cwd="/", env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, errors="replace"
        ) as process:
            for text in process.stderr or ():
                said = [*said[-20:], text]
                on_progress(text)
        if process.returncode not in (0, 3):
            _, is_refusal, why = "".join(said).rpartition("goalkeep: ")
            last = said[-1] if said else "It said nothing."
            raise UserError((why if is_refusal else f"`goalkeep land` exited {process.returncode}. {last}").strip())
        output.seek(0)
        return [Landing(entry["id"], entry["landed"], entry["why"]) for entry in json.load(output)]


def _outcome(landings: list[Landing], rows: list[RunRow]) -> Done:
    left_out = [one.id for one in landings if not one.landed]
    if not any(one.why for one in landings):
        return Done(f"Landed {some([one.id for one in landings])}.")
    objectives, report = {row.id: row.objective for row in rows}, list[Paragraph]()
    for one in landings:
        mark = ("✔ landed    ", GOOD) if one.landed else ("✘ left out  ", BAD)
        report += prose(shorten(objectives[one.id], 140), lead=line(mark, (f"{one.id}  ", "bold")))
        if one.why:
            report += prose(one.why.replace(f"`goalkeep retry {one.id}`", "press R on its row."), WARNING, "  ")
    title = f"Landed {len(landings) - len(left_out)} of {count(len(landings), 'run')}"
    return Done(title, select=next(iter(left_out), None), report=report)
