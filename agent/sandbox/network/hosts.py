"""`allow.hosts` for one goal: which hosts its entries stand for, and which hosts were turned away."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ....store import events as ev
from ....store.goal.contract import Goal
from ....store.goal.hosts import PACKAGES, Host, named_hosts, normalise_hosts
from ...ecosystems.table import ECOSYSTEMS, words

if TYPE_CHECKING:
    from .access import HostAccess

MOST_REPORTED = 100
_RELAYED = words(each.relayed_hosts for each in ECOSYSTEMS)


class Hosts:
    """Gives each command its hosts. Most goals allow none, so slow modules are imported only where they are needed."""

    def __init__(
        self, goal: Goal, registries: ev.RegistriesResolved, report: Callable[..., None] = lambda *_: None
    ) -> None:
        """`report` is called with the refusals that are new."""
        self.registries = registries
        self._allowed = named_hosts([*goal.allow.hosts, *registries.hosts])
        self._relayed = {name: f"https://{name}" for name in _RELAYED if f"{name}:443" in registries.hosts}
        self._report = report
        self._untaken: deque[ev.HostRefused] = deque(maxlen=10_000)  # filled by the proxy's thread
        self.refused: list[str] = []  # the first hosts that were turned away

    def access(self) -> HostAccess | None:
        if not self._allowed:
            return None
        from .access import HostAccess

        return HostAccess(self._allowed, self._on_refusal, self._relayed)

    def registry_variables(self) -> dict[str, str]:
        """The variables for a command behind the proxy, which asks for a relayed registry in plain HTTP."""
        variables = self.registries.env
        for name, origin in self._relayed.items():
            variables = {key: value.replace(origin, f"http://{name}") for key, value in variables.items()}
        return variables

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


def with_packages(entries: Iterable[str]) -> tuple[str, ...]:
    """The entries, with `packages` for each host of a registry that the user's settings name."""
    entries = normalise_hosts(entries)
    if not named_hosts(entries):
        return entries
    from .registries import users_registries

    registries = users_registries()
    meant = [str(host) for host in named_hosts(entries) if not host.is_wildcard and any(map(host.covers, registries))]
    return tuple(dict.fromkeys(PACKAGES if entry in meant else entry for entry in entries))
