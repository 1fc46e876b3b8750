"""Waking when the log grows.

A change to SQLite's own files is announced before its commit can be read, so writers ring a doorbell after they
commit. A reader asks for everything after what it has seen, so a missed ring costs time and never an event.
"""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

import watchfiles

from ..home import Home
from .database import Log
from .rows import Row

POLL_SECONDS = 0.1
_CANNOT_WATCH = (OSError, RuntimeError)  # as when the user has no inotify instance left; readers then poll


def _options(step_ms: int, unasked_ms: int) -> dict[str, Any]:
    """watchfiles wakes once a step, which is most of the cost of idling. It reports a ring within two steps."""
    return {"watch_filter": None, "step": step_ms, "debounce": 1, "rust_timeout": unasked_ms, "yield_on_timeout": True}


def rings(home: Home) -> Iterator[None]:
    """Yields at once, after every commit, and now and then unasked, since a runner that exits rings no doorbell."""
    yield
    with suppress(*_CANNOT_WATCH):
        for _ in watchfiles.watch(home.doorbell.parent, **_options(step_ms=10, unasked_ms=100)):
            yield
    while True:
        time.sleep(POLL_SECONDS)
        yield


async def async_rings(home: Home) -> AsyncIterator[None]:
    """The same for the console, which is left open all day and so wakes less often."""
    import asyncio

    yield
    with suppress(*_CANNOT_WATCH, ExceptionGroup):
        async for _ in watchfiles.awatch(  # pyright: ignore[reportUnknownMemberType]
            home.doorbell.parent, **_options(step_ms=25, unasked_ms=3_000)
        ):
            yield
    while True:
        await asyncio.sleep(2 * POLL_SECONDS)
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
