"""Choosing one of many things by typing, in Textual's command palette."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from inspect import isawaitable
from typing import NamedTuple

from textual.command import CommandPalette, Hit, Hits, Provider
from textual.content import Content
from textual.worker import WorkerCancelled

from ..log_pool import FAULTS
from ..styled import KEY, MUTED, fit, line

MOST_SHOWN = 100


class Choice(NamedTuple):
    name: str
    about: str
    on_choose: Callable[[], object]
    tag: str = ""  # its key, or its kind


Choices = Sequence[Choice] | Awaitable[Sequence[Choice]]


def picker(prompt: str, choices: Choices, typed: Callable[[str], list[Choice]] | None = None) -> CommandPalette:
    """Lists the choices that contain every typed word. `typed` makes the last choices out of the text itself."""

    class Matches(Provider):
        known: Sequence[Choice] = ()

        async def startup(self) -> None:
            try:
                self.known = await choices if isawaitable(choices) else choices
            except FAULTS as error:
                self.app.notify(str(error), severity="error")

        def discover(self) -> Hits:  # pyright: ignore[reportIncompatibleMethodOverride]
            return self.search("")

        async def search(self, query: str) -> Hits:
            words = query.casefold().split()
            found = [one for one in self.known if all(word in f"{one.name} {one.about}".casefold() for word in words)]
            found.sort(key=lambda one: not one.name.casefold().startswith(query.casefold()))
            found = found[:MOST_SHOWN] + (typed(query) if typed and query else [])
            for choice in found:
                yield Hit(1, _row(choice, found), choice.on_choose)

    return _Palette([Matches], placeholder=prompt)


def _row(choice: Choice, among: list[Choice]) -> Content:
    tags, names = max(len(one.tag) for one in among), max(len(one.name) for one in among)
    return line(fit((choice.tag, KEY), tags and tags + 2), f"{choice.name:<{min(names, 24)}}  ", (choice.about, MUTED))


class _Palette(CommandPalette):
    async def on_input_submitted(self) -> None:
        """Waits for the search, so that an Enter that closely follows the typing chooses among its results."""
        with suppress(WorkerCancelled):
            for search in [worker for worker in self.workers if worker.node is self]:
                await search.wait()
