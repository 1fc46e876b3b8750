"""The parts that a runner acts through. All that a run must remember is in the log, and not here."""

from __future__ import annotations

from concurrent.futures import Future
from functools import cached_property
from typing import TYPE_CHECKING

from ..store.log.journal import Journal
from ..store.settings import Settings
from .files.branches.off_branch import OffBranch
from .files.workspace import Workspace
from .interrupts import Interrupts
from .models.base import Model
from .models.loading import load_model
from .sandbox.sandbox import Sandbox

if TYPE_CHECKING:
    from .workers.outside.programs.running import RunningAgent


class Runtime:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.state = journal.state
        self.settings = Settings()
        self.interrupts = Interrupts()
        self.workspace = Workspace(journal)
        self.sandbox = Sandbox(journal, self.workspace, self.interrupts)
        self.trail_written = 0  # how many of the state's calls are in the file that checks read
        self.agent: RunningAgent | None = None  # an outside agent's processes, which are frozen between its moves

    def end_agent(self) -> None:
        if self.agent:
            self.agent.close()
            self.agent = None

    @cached_property
    def off_branch(self) -> OffBranch:
        return OffBranch(self.workspace)

    @cached_property
    def model(self) -> Future[Model]:
        return load_model(self.state)

    @property
    def seconds_left(self) -> float:
        # The log keeps milliseconds, so a little more makes sure that it shows the cap as reached.
        return self.state.goal.budget.minutes * 60 + 0.002 - self.journal.worked
