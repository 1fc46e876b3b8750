"""What the run, or one step of it, changed."""

from __future__ import annotations

from textual.binding import Binding
from textual.content import Content

from ....agent.control import history
from ....store import events as ev
from ....store.log.database import Log
from ....store.log.runs import Run
from ...format.event_lines import files_line
from ..dialogs.picker import Choice, Picker
from ..highlight import patch
from ..styled import KEY, MUTED, WARNING, Paragraph, dotted, line, prose
from ..widgets.scroller import Pager
from .tab import Tab

LIMIT = 300_000  # bytes of a patch


class DiffTab(Pager, Tab):
    BINDINGS = [Binding("enter", "open")]
    title = "Diff"

    _chosen: tuple[str, int | None] = "", None  # a run and one of its steps
    _loaded: object = None
    _text = ""

    @property
    def step(self) -> int | None:
        run, step = self._chosen
        return step if self.run and self.run.id == run else None

    @property
    def copyable(self) -> str:
        return self._text

    def show_step(self, step: int | None) -> None:
        if self.run:
            self._chosen = self.run.id, step
            self.restart()

    def clear(self) -> None:
        self._loaded, self._text = None, ""
        self.show_paragraphs([])

    async def load(self, run: Run) -> None:
        if (files := (run.summary.start, run.summary.tree)) != self._loaded:
            self._text, paragraphs = await self.pool.read(_read_diff, run, self.step)
            self._loaded = files
            self.empty = f"Step {self.step} changed no file." if self.step else "No file has changed."
            self.show_paragraphs(paragraphs)

    def action_open(self) -> None:
        if run := self.run:
            steps = Picker[int]("Show the diff of", "Type to narrow it down", self.pool.read(_read_steps, run))
            self.app.push_screen(steps, lambda step: None if step is None else self.show_step(step or None))

    def remark(self) -> Content:
        scope = (f"step {self.step}", WARNING) if self.step else ("whole run", MUTED)
        return dotted(scope, line(("Enter", KEY), (" picks a step", MUTED)))


def _read_diff(log: Log, run: Run, step: int | None) -> tuple[str, list[Paragraph]]:
    found = history.diff(log, run.summary, step, LIMIT)
    text = found.decode(errors="replace")
    cut = prose(f"The rest is left out here. `goalkeep diff {run.id}` prints it all.", WARNING)
    return text, patch(text) + (cut if len(found) >= LIMIT else [])


def _read_steps(log: Log, run: Run) -> list[Choice[int]]:
    changes: dict[int, str] = {}
    for entry in log.read(run.id, only=[ev.ToolReturned]):
        if isinstance(entry.event, ev.ToolReturned) and entry.event.files:
            changes[entry.step] = ", ".join(filter(None, [changes.get(entry.step), files_line(entry.event.files)]))
    return [Choice(0, "the whole run"), *(Choice(step, f"step {step}", files) for step, files in changes.items())]
