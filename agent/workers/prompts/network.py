"""What a worker is told of the network that its commands have."""

from __future__ import annotations

from ....store.goal.contract import Goal
from ....store.goal.hosts import LOCALHOST, PACKAGES, named_hosts


def network_text(goal: Goal) -> str:
    if goal.sandbox == "off":
        return "Commands are not confined, and have this machine's network. Use it only where the objective needs it."
    hosts = named_hosts(goal.allow.hosts)
    local = ", ".join(str(host) for host in hosts if host.name == LOCALHOST)
    proxied = ", ".join(str(host) for host in hosts if host.name != LOCALHOST)
    reached = [
        *([f"{local} on the developer's machine"] if local else []),
        *([f"{proxied}, with clients that heed HTTP_PROXY and HTTPS_PROXY"] if proxied else []),
        *(["the package registries, which your tools are set to use"] if PACKAGES in goal.allow.hosts else []),
    ]
    more = "If the job needs a host, ask for it with `escalate`; the run then waits for a person."
    if not reached:
        return f"Commands reach no network unless a person approves. {more}"
    return f"Commands and checks may connect to: {'; '.join(reached)}. The rest of the network is closed. {more}"
