"""What the run, or one step of it, changed."""

from collections import defaultdict
from functools import partial
from typing import get_args

from textual.binding import Binding
from textual.content import Content

from ....agent.control import history
from ....store import events as ev
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.records import FileChange
from ...format.event_lines import files_line
from ..dialogs.picker import Choice, picker
from ..highlight import patch
from ..styled import KEY, MUTED, WARNING, Paragraph, dotted, line, prose
from .tab import TextTab

LIMIT = 300_000  # bytes of a patch
_Changing = ev.ToolReturned | ev.AgentFrozen | ev.AgentExited


class DiffTab(TextTab):
    BINDINGS = [Binding("enter", "open")]
    title = "Diff"

    _chosen_run = ""
    _chosen_step: int | None = None

    @property
    def step(self) -> int | None:
        return self._chosen_step if self.run and self.run.id == self._chosen_run else None

    def show_step(self, step: int | None) -> None:
        if self.run:
            self._chosen_run = self.run.id
            self._chosen_step = step
            self.restart()

    def version(self, run: Run) -> tuple[str, str]:
        return run.summary.start, run.summary.tree

    def read(self, log: Log, run: Run) -> tuple[str, list[Paragraph]]:
        found = history.diff(log, run.summary, self.step, LIMIT)
        text = found.decode(errors="replace")
        paragraphs = patch(text)
        if not paragraphs:
            nothing = f"Step {self.step} changed no file." if self.step else "No file has changed."
            paragraphs.append(prose(nothing, MUTED))
        if len(found) >= LIMIT:
            paragraphs.append(prose(f"The rest is left out here. `goalkeep diff {run.id}` prints it all.", WARNING))
        return text, paragraphs

    def action_open(self) -> None:
        if self.run:
            self.app.push_screen(picker("Show the diff of which step?", partial(self._steps, self.run)))

    def _steps(self, run: Run, log: Log) -> list[Choice]:
        changes: defaultdict[int, list[FileChange]] = defaultdict(list)
        for entry in log.read(run.id, only=get_args(_Changing)):
            if isinstance(entry.event, _Changing) and entry.event.files:
                changes[entry.step] += entry.event.files
        steps = [Choice(f"step {n}", files_line(files), partial(self.show_step, n)) for n, files in changes.items()]
        return [Choice("the whole run", "", partial(self.show_step, None)), *steps]

    def caption(self) -> Content:
        scope = (f"step {self.step}", WARNING) if self.step else ("whole run", MUTED)
        return dotted(scope, line(("Enter", KEY), (" picks a step", MUTED)))
