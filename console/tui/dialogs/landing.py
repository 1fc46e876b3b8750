"""The dialogs that land results or set them aside. A landing shows its commits, then its checks, then the outcome."""

import json
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile

from ....agent.control import landing as control
from ....agent.control.landing import Landing, Preview, preview_landing
from ....store.errors import UserError
from ....store.git import Git
from ....store.home import Home
from ....store.log.database import Log
from ....store.log.runs import get_run
from ....store.state.train import in_train_order
from ....store.text import count, shorten, some
from ...listing.rows import UNCLAIMED, Group, RunRow, by_project
from ..selection import Selection
from ..styled import BAD, GAP, GOOD, MUTED, WARNING, Paragraph, dotted, line, prose, warning
from .confirm import Confirm, Done
from .dialog import objective
from .signoff import file_list

MOST_FILES = 8  # listed for each run
FEW_RUNS = 3  # with more, each run gets one line and its files are only counted
_LINES_OF_A_FAILURE = 5
_GOALKEEP = (sys.executable, "-P", "-m", "goalkeep.console.cli.main")


def land(selection: Selection) -> Confirm:
    """Lands the marked runs, or else the selected one, or else all that are ready."""
    if selection.marked:
        return _dialog(selection, selection.marked)
    row = selection.row
    return _dialog(selection, [row]) if row and row.can_land else land_all(selection)


def land_all(selection: Selection) -> Confirm:
    return _dialog(selection, selection.table.group(Group.TO_LAND))


def dismiss(selection: Selection) -> Confirm:
    run = selection.run

    def on_confirm(log: Log, _note: str) -> Done:
        control.dismiss(log, run.id)
        return Done(f"Run {run.id} is set aside.", select=selection.next_result([run.id]))

    text = f"L passes over it from now on. Its work stays on {run.branch}."
    return Confirm(f"Dismiss run {run.id}?", [objective(run), prose(text)], "set it aside", on_confirm)


def _dialog(selection: Selection, rows: list[RunRow]) -> Confirm:
    """Each checkout has a landing of its own, and one that cannot begin does not stop the others."""
    ids = [row.id for row in rows]
    checkouts = by_project(rows)
    previews: dict[str, list[Preview]] = {}

    def body(log: Log) -> Iterator[Paragraph]:
        for checkout, its_rows in checkouts.items():
            in_order = [run.id for run in in_train_order(get_run(log, row.id).summary for row in its_rows)]
            try:
                previews[checkout] = preview_landing(log, in_order, all_ready=len(ids) > 1)
                yield from _preview(previews[checkout], its_rows, is_brief=len(ids) > FEW_RUNS)
            except UserError as error:
                if len(checkouts) == 1:
                    raise
                yield warning(f"Nothing can land in {checkout}. {error}")
            yield GAP
        together = ", together" if len(ids) > 1 else ""
        yield prose(f"The checks run again{together}. Each run that passes becomes a commit.", MUTED)
        others = sum(row.id not in ids for row in selection.table.group(Group.TO_LAND))
        if others:
            yield prose(f"Not included: {count(others, 'other ready run')}. L lands them all.", MUTED)

    def land_in(home: Home, checkout: str) -> list[Landing]:
        """As in `land --all`, a run that the user's files are in the way of does not stop the others."""
        free = [preview.id for preview in previews[checkout] if not preview.is_blocked]
        blocked = [Landing(preview.id, False, preview.why) for preview in previews[checkout] if preview.is_blocked]
        try:
            return _run_land(home, free, dialog.show_progress) + blocked if free else blocked
        except UserError as error:
            if len(checkouts) == 1:
                raise
            return [Landing(name, False, str(error)) for name in free] + blocked

    def on_confirm(log: Log, _note: str) -> Done:
        if not previews:
            raise UserError("Nothing can land.")
        landings = [landing for checkout in previews for landing in land_in(log.home, checkout)]
        done = _outcome(landings, {row.id: row.title for row in rows})
        done.select = done.select or selection.next_result(ids)
        return done

    what = f"run {ids[0]}" if len(ids) == 1 else f"{len(ids)} runs"
    where = f" in {len(checkouts)} checkouts" if len(checkouts) > 1 else ""
    dialog = Confirm(f"Land {what}{where}?", body, "check and land", on_confirm)
    return dialog


def _preview(previews: list[Preview], rows: list[RunRow], *, is_brief: bool) -> Iterator[Paragraph]:
    checkout = rows[0].project
    branch = Git(checkout).text("branch", "--show-current")
    place = "a scratch copy" if rows[0].simulated else checkout
    yield Paragraph(line("Onto ", (branch, "bold"), f" in {place}"))
    unclaimed = {row.id for row in rows if row.unclaimed}
    for preview in previews:
        if not is_brief:
            yield GAP
        size = count(len(preview.files), "file") if is_brief else ""
        yield Paragraph(dotted(shorten(preview.subject, 140), (size, MUTED)), line((f"{preview.id}  ", "bold")))
        if preview.why or preview.id in unclaimed:
            yield warning(preview.why or UNCLAIMED)
        if not is_brief:
            yield from _files(preview)


def _files(preview: Preview) -> Iterator[Paragraph]:
    yield from file_list(preview.files[:MOST_FILES])
    if len(preview.files) > MOST_FILES:
        yield prose(f"  and {count(len(preview.files) - MOST_FILES, 'more file')}", MUTED)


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


def _outcome(landings: list[Landing], subjects: dict[str, str]) -> Done:
    if not any(landing.why for landing in landings):
        return Done(f"Landed {some([landing.id for landing in landings])}.")
    report: list[Paragraph] = []
    for landing in landings:
        mark = ("✔ landed    ", GOOD) if landing.landed else ("✘ left out  ", BAD)
        report.append(prose(shorten(subjects.get(landing.id, ""), 140), lead=line(mark, (f"{landing.id}  ", "bold"))))
        if landing.why:
            report.append(prose(landing.why, WARNING, "  "))
    left_out = [landing.id for landing in landings if not landing.landed]
    if left_out:
        report += [GAP, prose("To retry a run that was left out, press R on its row.", MUTED)]
    title = f"Landed {len(landings) - len(left_out)} of {count(len(landings), 'run')}"
    return Done(title, select=next(iter(left_out), None), report=report)
