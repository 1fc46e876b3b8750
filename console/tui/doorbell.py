"""Waking when the log grows, at little cost while it does not. store/tail.py says why there is a doorbell."""

from __future__ import annotations

from collections.abc import AsyncIterator

import watchfiles

from ...store.settings import Home

STEP_MS = 25  # watchfiles wakes this often, which is most of the idle cost, and reports a ring within two steps
UNASKED_MS = 3_000  # a runner that dies rings no doorbell


async def rings(home: Home) -> AsyncIterator[None]:
    """Yields at once, after every commit, and now and then unasked."""
    yield
    async for _ in watchfiles.awatch(  # pyright: ignore[reportUnknownMemberType]
        home.doorbell.parent,
        watch_filter=None,
        step=STEP_MS,
        debounce=1,
        rust_timeout=UNASKED_MS,
        yield_on_timeout=True,
    ):
        yield
