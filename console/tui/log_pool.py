"""The console's only way to the log, git and other processes: off the interface's thread."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from ...store.errors import LogError, UserError
from ...store.home import Home
from ...store.log.database import Log

P = ParamSpec("P")
T = TypeVar("T")

SPARE_CONNECTIONS = 2
FAULTS = (UserError, OSError)  # what the console reports and survives


class LogPool:
    """Runs each job in a thread and on a connection of its own, so that a slow one holds up no other."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._spare: list[_Connection] = []

    async def read(self, job: Callable[Concatenate[Log, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Once nobody waits for it, the job ends at its next query. It never delays quitting."""
        return await self._run(lambda log: job(log, *args, **kwargs), expendable=True)

    async def change(self, job: Callable[Concatenate[Log, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """The job runs to its end, even if the console quits."""
        return await self._run(lambda log: job(log, *args, **kwargs), expendable=False)

    async def _run(self, job: Callable[[Log], T], *, expendable: bool) -> T:
        result, abandoned = Future[T](), threading.Event()
        result.set_running_or_notify_cancel()
        threading.Thread(target=self._work, args=(job, result, abandoned), daemon=expendable).start()
        try:
            return await asyncio.wrap_future(result)
        except asyncio.CancelledError:
            if expendable:
                abandoned.set()
            raise

    def _work(self, job: Callable[[Log], T], result: Future[T], abandoned: threading.Event) -> None:
        try:
            log = self._connection()
            log.abandoned = abandoned
            value = job(log)
        except FAULTS as error:
            result.set_exception(error)
        except Exception as error:  # one view that fails must not take away the key that stops a run
            result.set_exception(UserError(f"A fault in goalkeep itself: {error!r}"))
        else:
            if len(self._spare) < SPARE_CONNECTIONS:
                self._spare.append(log)
            result.set_result(value)

    def _connection(self) -> _Connection:
        with suppress(IndexError, FileNotFoundError):
            log = self._spare.pop()
            if log.file_id == self.home.log_file.stat().st_ino:  # or else the log was moved aside
                return log
        return _Connection(self.home)


class _Connection(Log):
    def __init__(self, home: Home) -> None:
        self.abandoned = threading.Event()
        super().__init__(home)
        self.query("pragma cache_size = -256")  # KB; the system caches the file anyway

    def query(self, sql: str, *parameters: object) -> list[Any]:
        if self.abandoned.is_set():
            raise LogError("Nobody waits for this any more.")
        return super().query(sql, *parameters)
