"""The parts that a runner acts through. All that a run must remember is in the log, and not here."""

from functools import cache

from ..store import events as ev
from ..store.goal.hosts import PACKAGES
from ..store.log.journal import Journal
from ..store.settings import Settings
from .files.workspace import Workspace
from .interrupts import Interrupts
from .models.clients import Clients
from .models.metering.meter import Meter
from .review.reviewer import Reviewer
from .sandbox.network.hosts import Hosts, registries_for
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
        self.clients = Clients(self.state, self.interrupts)
        self.reviewer = Reviewer()
        self._worker_named = cache(make_worker)
        self._sandbox: Sandbox | None = None

    @property
    def worker(self) -> Worker:
        return self._worker_named(self.state.worker_name)

    @property
    def worker_context(self) -> WorkerContext:
        return WorkerContext(self.journal, self.workspace, self.sandbox, self.interrupts, self.meter, self.clients)

    @property
    def meter(self) -> Meter:
        return Meter(self.journal, self.interrupts, self.settings)

    @property
    def sandbox(self) -> Sandbox:
        """The sandbox for the goal as it is now."""
        state = self.state
        if self._sandbox is None:
            self._sandbox = Sandbox(
                state.sandbox,
                state.goal,
                state.env,
                self.workspace.project,
                home=self.journal.log.home,
                folder=self.workspace.trees_folder,
                hosts=self._hosts(),
                interrupts=self.interrupts,
                redactor=self.workspace.redactor,
            )
        elif self._sandbox.goal is not state.goal:
            self._sandbox.replan(state.goal, self._hosts())
        return self._sandbox

    def _hosts(self) -> Hosts:
        """What `packages` stands for is settled once, and logged."""
        state = self.state
        registries = ev.RegistriesResolved()
        if PACKAGES in state.goal.allow.hosts:
            if not state.registries:
                # Once the worker's changes are in the user's folder, its files may not choose what is reached.
                with_project = state.goal.branch or not state.baselined
                self.journal.append(registries_for(state.goal, state.env, with_project=with_project))
            registries = state.registries or registries
        return Hosts(state.goal, registries, self.journal.append)
