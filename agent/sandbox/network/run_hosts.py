"""`allow.hosts` for one run: which hosts its entries stand for, and which hosts were turned away."""

from __future__ import annotations

import os
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

from ....store import events as ev
from ....store.goal.hosts import PACKAGES, Host, named_hosts
from ....store.log.journal import Journal

if TYPE_CHECKING:
    from .access import HostAccess

MOST_LOGGED = 100  # refused hosts, for each runner


class RunHosts:
    """Gives each command its hosts. Most runs allow none, so slow modules are imported only where they are needed."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._state = journal, journal.state
        self._refused: deque[ev.HostRefused] = deque(maxlen=10_000)  # filled by the relay's thread
        self._logged: set[str] = set()
        self.latest_refusals: tuple[str, ...] = ()  # the hosts that `log_refusals` found last

    def registries(self) -> ev.RegistriesResolved:
        """Returns what `packages` stands for, which is nothing unless it is allowed. The first call logs it."""
        state = self._state
        if PACKAGES not in state.goal.allow.hosts:
            return ev.RegistriesResolved()
        if state.registries:
            return state.registries
        from .registries import resolve_registries

        # Once the worker has had the project's files, they may not choose what is reached.
        project = Path(state.goal.workspace) if state.goal.branch or not state.baselined else None
        self._journal.append(resolved := resolve_registries({**os.environ, **state.env}, state.env["PATH"], project))
        return resolved

    def access(self) -> HostAccess | None:
        """Returns the hosts for the next command, by the goal as it is now."""
        if not (allowed := named_hosts([*self._state.goal.allow.hosts, *self.registries().hosts])):
            return None
        from .access import HostAccess

        return HostAccess(allowed, self._on_refusal)

    def log_refusals(self) -> None:
        """Takes the hosts that were turned away since the last call, and logs those that are new."""
        refusals = {refusal.host: refusal for refusal in (self._refused.popleft() for _ in range(len(self._refused)))}
        new = [refusal for host, refusal in refusals.items() if host not in self._logged]
        if new := new[: MOST_LOGGED - len(self._logged)]:
            self._logged.update(refusal.host for refusal in new)
            self._journal.append(*new)
        self.latest_refusals = tuple(refusals)

    def _on_refusal(self, host: Host, why: str) -> None:
        self._refused.append(ev.HostRefused(str(host), why))
