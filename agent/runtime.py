"""The parts that a runner acts through. All that a run must remember is in the log, and not here."""

from __future__ import annotations

from functools import cache, cached_property

from ..store.log.journal import Journal
from ..store.settings import Settings
from .files.branches.off_branch import OffBranch
from .files.workspace import Workspace
from .interrupts import Interrupts
from .models.clients import Clients
from .models.metering.meter import Meter
from .sandbox.sandbox import Sandbox
from .workers.base import Worker, WorkerContext
from .workers.registry import make_worker


class Runtime:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.state = journal.state
        self.settings = Settings()
        self.interrupts = Interrupts()
        self.workspace = Workspace(journal)
        self.sandbox = Sandbox(journal, self.workspace, self.interrupts)
        self.trail_written = 0  # how many of the state's calls are in the file that checks read
        self.clients = Clients(self.state, self.interrupts)
        self._worker_named = cache(make_worker)

    @property
    def worker(self) -> Worker:
        return self._worker_named(self.state.worker_name)

    @property
    def worker_context(self) -> WorkerContext:
        return WorkerContext(self.journal, self.workspace, self.sandbox, self.interrupts, self.meter, self.clients)

    @property
    def meter(self) -> Meter:
        return Meter(self.journal, self.interrupts, self.settings)

    @cached_property
    def off_branch(self) -> OffBranch:
        return OffBranch(self.workspace)

    @property
    def seconds_left(self) -> float:
        return self.journal.seconds_left
