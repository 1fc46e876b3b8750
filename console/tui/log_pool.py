"""Runs the console's work on the log, git and other processes in threads, so that the screen never waits."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from textual.app import App

from ...store.errors import UserError
from ...store.home import Home
from ...store.log.browsing import CancellableLog
from ...store.log.database import Log

P = ParamSpec("P")
T = TypeVar("T")

SPARE_CONNECTIONS = 2
CHANGE_THREAD = "change"
FAULTS = (UserError, OSError)  # what the console reports and survives


class LogPool:
    """Runs each job in a thread and on a connection of its own, so that a slow one holds up no other."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._spare: list[CancellableLog] = []

    async def read(self, job: Callable[Concatenate[Log, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a job that only reads. If it is cancelled it ends at its next query, and it never delays quitting."""
        return await self._run(lambda log: job(log, *args, **kwargs), cancellable=True)

    async def change(self, job: Callable[Concatenate[Log, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a job to its end, even if the console quits."""
        return await self._run(lambda log: job(log, *args, **kwargs), cancellable=False)

    async def _run(self, job: Callable[[Log], T], *, cancellable: bool) -> T:
        result = Future[T]()
        result.set_running_or_notify_cancel()
        cancelled = threading.Event()
        name = "read" if cancellable else CHANGE_THREAD
        work = partial(self._work, job, result, cancelled)
        threading.Thread(target=work, name=name, daemon=cancellable).start()
        try:
            return await asyncio.wrap_future(result)
        except asyncio.CancelledError:
            if cancellable:
                cancelled.set()
            raise

    def _work(self, job: Callable[[Log], T], result: Future[T], cancelled: threading.Event) -> None:
        try:
            log = self._connection()
            log.cancelled = cancelled
            value = job(log)
        except FAULTS as error:
            result.set_exception(error)
        except Exception as error:  # one view that fails must not take away the key that stops a run
            result.set_exception(UserError(f"A fault in goalkeep itself: {error!r}"))
        else:
            if len(self._spare) < SPARE_CONNECTIONS:
                self._spare.append(log)
            result.set_result(value)

    def _connection(self) -> CancellableLog:
        with suppress(IndexError, FileNotFoundError):
            log = self._spare.pop()
            if log.file_id == self.home.log_file.stat().st_ino:  # or else the log was moved aside
                return log
        return CancellableLog(self.home)


class LogApp(App[None], inherit_bindings=False):
    """What any widget or dialog may ask of the app."""

    pool: LogPool
    readonly: bool
    drafts: dict[tuple[str, int], str]  # edited goals that are not in force, by run and version
