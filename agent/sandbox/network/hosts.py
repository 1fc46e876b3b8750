"""`allow.hosts` for one goal: which hosts its entries stand for, and which hosts were turned away."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ....store import events as ev
from ....store.goal.contract import Goal
from ....store.goal.hosts import PACKAGES, Host, named_hosts

if TYPE_CHECKING:
    from .access import HostAccess

MOST_REPORTED = 100


class Hosts:
    """Gives each command its hosts. Most goals allow none, so slow modules are imported only where they are needed."""

    def __init__(
        self, goal: Goal, registries: ev.RegistriesResolved, report: Callable[..., None] = lambda *_: None
    ) -> None:
        """`report` is called with the refusals that are new."""
        self.registries = registries
        self._allowed = named_hosts([*goal.allow.hosts, *registries.hosts])
        self._report = report
        self._untaken: deque[ev.HostRefused] = deque(maxlen=10_000)  # filled by the proxy's thread
        self.refused: list[str] = []  # the first hosts that were turned away

    def access(self) -> HostAccess | None:
        if not self._allowed:
            return None
        from .access import HostAccess

        return HostAccess(self._allowed, self._on_refusal)

    def take_refusals(self) -> tuple[str, ...]:
        """Returns the hosts that were turned away since the last call, and reports those that are new."""
        taken = [self._untaken.popleft() for _ in range(len(self._untaken))]
        refusals = {refusal.host: refusal for refusal in taken}
        new = [host for host in refusals if host not in self.refused][: MOST_REPORTED - len(self.refused)]
        if new:
            self.refused += new
            self._report(*(refusals[host] for host in new))
        return tuple(refusals)

    def _on_refusal(self, host: Host, why: str) -> None:
        self._untaken.append(ev.HostRefused(str(host), why))


def registries_for(goal: Goal, env: dict[str, str], *, with_project: bool = True) -> ev.RegistriesResolved:
    """What `packages` stands for on this machine, which is nothing unless the goal allows it."""
    if PACKAGES not in goal.allow.hosts:
        return ev.RegistriesResolved()
    from .registries import resolve_registries

    return resolve_registries({**os.environ, **env}, env["PATH"], Path(goal.workspace) if with_project else None)
