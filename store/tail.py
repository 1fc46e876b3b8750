"""Waking when the log grows.

A change to SQLite's own files is announced before its commit can be read, so writers ring a doorbell after they
commit. A reader asks for everything after what it has seen, so a missed ring costs time and never an event.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import watchfiles

from .log import Log
from .rows import Row
from .settings import Home


def _options(patience: float) -> dict[str, Any]:
    timeout = int(patience * 1000)
    return {"watch_filter": None, "step": 10, "debounce": 30, "rust_timeout": timeout, "yield_on_timeout": True}


def rings(home: Home, patience: float = 0.1) -> Iterator[None]:
    """Yields at once, after every commit, and at least every `patience` seconds."""
    yield
    for _ in watchfiles.watch(home.doorbell.parent, **_options(patience)):
        yield


async def async_rings(home: Home, patience: float = 1) -> AsyncIterator[None]:
    yield
    async for _ in watchfiles.awatch(home.doorbell.parent, **_options(patience)):  # pyright: ignore[reportUnknownMemberType]
        yield


def follow(log: Log, run: str, until: Callable[[], bool], after: int = 0) -> Iterator[Row]:
    """Every event of a run, as it comes, up to the last one appended before `until` came true."""
    for _ in rings(log.home):
        finished = until()
        while rows := log.rows(run, after):
            yield from rows
            after = rows[-1].seq
        if finished:
            return
