"""Choosing one of many things by typing, in Textual's command palette."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from textual.command import CommandPalette, Hit, Hits, Provider
from textual.content import Content
from textual.worker import WorkerCancelled

from ....store.log.database import Log
from ..log_pool import FAULTS, LogApp
from ..styled import KEY, MUTED, line

MOST_SHOWN = 100


class Choice(NamedTuple):
    name: str
    about: str
    on_choose: Callable[[], object]
    tag: str = ""  # its key, or its kind


def picker(
    prompt: str, read: Callable[[Log], Sequence[Choice]], typed: Callable[[str], list[Choice]] = lambda _: []
) -> CommandPalette:
    """Lists the choices that contain every typed word. `typed` makes the last choices out of the text itself."""

    class Matches(Provider):
        choices: Sequence[Choice] = ()

        async def startup(self) -> None:
            try:
                self.choices = await cast(LogApp, self.app).pool.read(read)
            except FAULTS as error:
                self.app.notify(str(error), severity="error")

        def discover(self) -> Hits:  # pyright: ignore[reportIncompatibleMethodOverride]
            return self.search("")

        async def search(self, query: str) -> Hits:
            found = _matching(self.choices, query.casefold())
            if query:
                found += typed(query)
            for choice in found:
                yield Hit(1, _row(choice, found), choice.on_choose)

    return _Palette([Matches], placeholder=prompt)


def _matching(choices: Sequence[Choice], query: str) -> list[Choice]:
    found: list[Choice] = []
    for choice in choices:
        text = f"{choice.name} {choice.about}".casefold()
        if all(word in text for word in query.split()):
            found.append(choice)
    found.sort(key=lambda one: not one.name.casefold().startswith(query))
    return found[:MOST_SHOWN]


def _row(choice: Choice, among: list[Choice]) -> Content:
    tag_width = max(len(one.tag) for one in among)
    name_width = min(max(len(one.name) for one in among), 24)
    tag = f"{choice.tag:<{tag_width}}  " if tag_width else ""
    return line((tag, KEY), f"{choice.name:<{name_width}}  ", (choice.about, MUTED))


class _Palette(CommandPalette):
    async def on_input_submitted(self) -> None:
        """Waits for the search, so that an Enter that closely follows the typing chooses among its results."""
        with suppress(WorkerCancelled):
            for search in [worker for worker in self.workers if worker.node is self]:
                await search.wait()
