"""One choice among many, narrowed down by typing."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from inspect import isawaitable
from typing import Generic, NamedTuple, TypeVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from ..log_pool import FAULTS
from ..styled import KEY, MUTED, fit, line, spread
from ..widgets.field import Field
from ..widgets.hints import Hint
from ..widgets.scroller import Listing
from .dialog import Dialog

T = TypeVar("T")


class Choice(NamedTuple, Generic[T]):
    value: T
    name: str
    about: str = ""
    key: str = ""
    enabled: bool = True


class Picker(Dialog[T]):
    """`typed` makes a last choice out of whatever was typed."""

    BINDINGS = [
        Binding("down,ctrl+n", "move(1)"),
        Binding("up,ctrl+p", "move(-1)"),
        Binding("pagedown", "move(10)"),
        Binding("pageup", "move(-10)"),
    ]

    def __init__(
        self,
        title: str,
        prompt: str,
        choices: Sequence[Choice[T]] | Awaitable[Sequence[Choice[T]]],
        typed: Callable[[str], Choice[T]] | None = None,
    ) -> None:
        super().__init__(title, classes="picker")
        self._coming, self._typed = choices, typed
        self._choices: Sequence[Choice[T]] = ()
        self._field, self._list = Field(prompt), _Choices[T](id="choices")

    @property
    def current(self) -> Choice[T] | None:
        return self._list.current

    def contents(self) -> ComposeResult:
        yield self._field
        yield self._list

    def offered(self) -> list[Hint]:
        return [
            Hint("Enter", "choose", "screen.choose"),
            Hint("↑↓", "move", "screen.move(1)"),
            Hint("Esc", "close", "screen.close"),
        ]

    def on_mount(self) -> None:
        self.set_focus(self._field)
        self.run_worker(self._fill())

    async def _fill(self) -> None:
        try:
            self._choices = await self._coming if isawaitable(self._coming) else self._coming
        except FAULTS as error:
            self.say(str(error))
        self._list.empty = "Nothing matches."
        self.on_input_changed()

    def on_input_changed(self) -> None:
        text = self._field.value.strip()
        words = text.casefold().split()
        found = [one for one in self._choices if all(word in f"{one.name} {one.about}".casefold() for word in words)]
        found.sort(key=lambda one: not one.name.casefold().startswith(text.casefold()))
        self._list.show_items([*found, self._typed(text)] if self._typed and text else found, 0)

    def on_input_submitted(self) -> None:
        self.action_choose()

    def action_move(self, by: int) -> None:
        self._list.action_move(by)

    def action_choose(self) -> None:
        if self.current and self.is_active:
            self.chosen(self.current.value)

    def chosen(self, value: T) -> None:
        self.dismiss(value)


class _Choices(Listing[Choice[T]], can_focus=False):
    empty = "Loading…"

    def action_open(self) -> None:
        self.call_later(self.run_action, "screen.choose")

    def paint_item(self, index: int, width: int) -> list[Content]:
        choice, shown = self.items[index], self.items[self.top : self.top + self.room]
        name = fit(
            (choice.name, "" if choice.enabled else MUTED), min(max(cell_len(one.name) for one in shown), width // 2)
        )
        about = choice.about, MUTED if choice.enabled else f"italic {MUTED}"
        return [spread(line(name, "  ", about), (choice.key, KEY if choice.enabled else MUTED), width)]
