"""The interface of a worker, and the parts of a run that it acts through."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ...store.goal.contract import Goal
from ...store.home import Home
from ...store.log.journal import Journal
from ...store.settings import Settings
from ...store.state.run import RunState
from ..actions import WorkerAction
from ..files.workspace import Workspace
from ..interrupts import Interrupts
from ..models.clients import Clients
from ..models.metering.meter import Meter
from ..sandbox.sandbox import Sandbox
from .rules import Rules


@dataclass(frozen=True)
class WorkerContext:
    journal: Journal
    workspace: Workspace
    sandbox: Sandbox
    interrupts: Interrupts
    meter: Meter
    clients: Clients

    @property
    def state(self) -> RunState:
        return self.journal.state


class Worker(Rules, ABC):
    """Whatever changes the files. Only `perform` has to be written."""

    @abstractmethod
    def perform(self, action: WorkerAction, context: WorkerContext) -> None:
        """Does an action that its own rules named, and logs what happened."""

    def check_installed(self, goal: Goal, home: Home, search_path: str) -> None:
        """Raises UserError if a program that it needs is missing."""

    def check_launch(self, goal: Goal, settings: Settings, *, simulated: bool) -> None:
        """Raises UserError if it cannot work with this shell's keys, or in this sandbox."""

    def warm_up(self, context: WorkerContext) -> None:
        """Loads what its first step will need, while the runner would only wait."""

    def start_warnings(self, context: WorkerContext) -> list[str]:
        """What a person should know of it before they walk away."""
        return []

    def close(self) -> None:
        """Ends the processes that it keeps between steps. It starts them again if the run goes on."""
