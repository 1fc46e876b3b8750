"""Tells a check that the sandbox keeps from working from one that simply fails, so nobody is paid to mend the sandbox.

A check's output only suggests a cause. Where the machine can be asked whether that is so, it is asked.
"""

from __future__ import annotations

import os
import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ...store.goal.contract import Evidence
from ...store.goal.hosts import LOCALHOST, PACKAGES, Host, named_hosts, parse_host
from ...store.text import shorten, some
from ..runtime import Runtime
from ..sandbox.sandbox import SHELL
from ..sandbox.selection import bubblewrap_remedy, sandbox_fault
from ..sandbox.stores import package_stores

MOST_PATHS = 20
_WARNING = re.compile(r"^\W*(npm )?warn|\wWarning: ", re.IGNORECASE)
_OFFLINE_TOOL = re.compile(
    r"[Nn]etwork (connectivity is|was) disabled|--offline was specified|using offline mode|ENOTCACHED|PNPM_NO_OFFLINE"
)
_NO_NETWORK = re.compile(
    r"Temporary failure in name resolution|EAI_AGAIN|ENETUNREACH|[Nn]etwork is unreachable|Could(n't| not) resolve host"
    r"|dial tcp: lookup |nodename nor servname provided"
)
_BY_THE_PROXY = re.compile(r"\b403\b|Forbidden|[Tt]unnel")
_NO_CONNECTION = re.compile(r"[Cc]onnection refused|ECONNREFUSED|Failed to connect|not permitted|Permission denied")
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{1,4}(?:\([\d.:]+\), )?(?:port\W{1,2})?(\d{2,5})\b")
_NO_FILE = re.compile(
    r"no such file|ENOENT|EACCES|permission denied|not permitted|not found|n(o|')t (exist|find|open)", re.IGNORECASE
)
_PATH = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s'"`:,()]*/[^\s'"`:,()]+)""")
_PRINT_UNREADABLE = 'for path; do (: < "$path") 2> /dev/null || printf "%s\\0" "$path"; done'


class Obstacle(NamedTuple):
    cause: str  # what the check needs, and how to give it that
    words: tuple[str, ...]  # an objective with one of these in it may be about this very need


def why_blocked(runtime: Runtime, item: Evidence, output: str) -> str | None:
    """Returns why a failed check should keep the run from starting, if the worker could never make it pass."""
    goal = runtime.state.goal
    is_excused = item.may_fail and runtime.state.checks.baselines.get(item.tests or "")  # it may be those that need it
    obstacle = find_obstacle(runtime, item, output) if item in goal.required and not is_excused else None
    if not obstacle or any(word.lower() in goal.objective.lower() for word in obstacle.words):
        return None
    return f'{obstacle.cause}. If the job is to do without it, say "{obstacle.words[0]}" in the objective'


def reach_notes(runtime: Runtime) -> Iterator[str]:
    """What a person should know at the start about what commands can reach, where it did not stop the run."""
    state = runtime.state
    if hosts := runtime.sandbox.context.hosts.registries().hosts:
        yield f"`{PACKAGES}` stands for {some([host.removesuffix(':443') for host in hosts], 20)}."
    if silent := [str(host) for host in named_hosts(state.goal.allow.hosts) if _is_silent(host)]:
        yield f"Nothing listens on {some(silent)}, which allow.hosts names. Start that server, outside goalkeep."
    if state.sandbox == "landlock" and shutil.which("bwrap") and sandbox_fault("bubblewrap"):
        yield f"The run uses Landlock, since bubblewrap does not work here. {bubblewrap_remedy()}."
    for item in state.goal.checks:
        result = state.checks.results.get(item.id)
        output = result.output if result and result.state != "met" else ""
        if obstacle := output and find_obstacle(runtime, item, output):
            yield f"`{item.id}` may fail only because {obstacle.cause}."


def _is_silent(host: Host) -> bool:
    if host.name != LOCALHOST or not host.port:
        return False
    with suppress(OSError), socket.create_connection((LOCALHOST, host.port), timeout=2):
        return False
    return True


def find_obstacle(runtime: Runtime, item: Evidence, output: str) -> Obstacle | None:
    if not item.command or not runtime.sandbox.can.confines:
        return None
    lines = [line[:2_000] for line in output.splitlines() if not _WARNING.search(line[:2_000])]
    if not item.network and (obstacle := next(_network(runtime, item, lines), None)):
        return obstacle
    if hidden := _hidden_paths(runtime, item, lines):
        cause = f"it needs {some(hidden, 3)}, which the sandbox hides. Add that, or its folder, to allow.read"
        return Obstacle(cause, tuple(Path(path).name for path in hidden))
    stores = "|".join(re.escape(str(store)) for store in package_stores(runtime.state.env))
    if said := _first(re.compile(rf"(?i)^(?=.*(read-only file system|permission denied)).*({stores})"), lines):
        return Obstacle(f"it has to install packages in a read-only store ({said}). Install them first", ("install",))
    if not runtime.sandbox.can.mounts and (said := _first(re.compile("cross-device link"), lines)):
        cause = f"Landlock before Linux 5.19 cannot move a file between folders ({said}). Install bubblewrap"
        return Obstacle(cause, ("cross-device",))
    return None


def _network(runtime: Runtime, item: Evidence, lines: list[str]) -> Iterator[Obstacle]:
    allowed, words = runtime.state.goal.allow.hosts, ("network", "offline", "internet", "mock")
    text, refused = "\n".join(lines), runtime.sandbox.context.hosts.latest_refusals
    # A test may also be refused something that it does not need, such as telemetry, and then says nothing of it.
    if needed := [host for host in refused if parse_host(host).name in text or _BY_THE_PROXY.search(text)]:
        yield Obstacle(f"the proxy turned it away from {some(needed)}. Add that to allow.hosts (--allow)", words)
    if ports := _closed_ports(allowed, [item.subject, *lines]):
        cause = f"it connects to {some(ports)}, which the sandbox keeps it from. Add that to allow.hosts (--allow)"
        yield Obstacle(cause, (*words, *(port.rpartition(":")[2] for port in ports)))
    if said := _first(_OFFLINE_TOOL, lines):
        yield Obstacle(f"it has to download packages ({said}). Install them first, or use --allow {PACKAGES}", words)
    if said := _first(_NO_NETWORK, lines):
        remedy = "Add the host, or `packages`, to allow.hosts (--allow)"
        if any(not entry.startswith(LOCALHOST) for entry in allowed):
            remedy = "Its client ignores the proxy to allow.hosts, so give the check `network = true`"
        yield Obstacle(f"it needs the network, which the sandbox closes ({said}). {remedy}", words)


def _closed_ports(allowed: tuple[str, ...], lines: list[str]) -> list[str]:
    """The ports that the check names and failed to connect to, and on which a server outside the sandbox listens."""
    named = {int(port) for line in lines for port in _LOCAL_PORT.findall(line)}
    if not named or not _first(_NO_CONNECTION, lines):
        return []
    with suppress(psutil.AccessDenied):  # macOS tells only root
        named &= {each.laddr.port for each in psutil.net_connections("tcp") if each.laddr and each.status == "LISTEN"}
    hosts = [Host(LOCALHOST, port) for port in sorted(named)]
    return [str(host) for host in hosts if not any(entry.covers(host) for entry in named_hosts(allowed))]


def _hidden_paths(runtime: Runtime, item: Evidence, lines: list[str]) -> list[str]:
    """The paths that the check says are missing, which are there, and which its sandbox indeed cannot open."""
    named = ("".join(found) for line in lines if _NO_FILE.search(line) for found in _PATH.findall(line))
    paths = {str(path): None for name in dict.fromkeys(named) if (path := _users_own(runtime, name))}
    if not paths:
        return []
    argv = [*SHELL, _PRINT_UNREADABLE, "sh", *list(paths)[:MOST_PATHS]]
    unreadable = runtime.sandbox.run(argv, 30, reach=item, scratch=runtime.sandbox.fresh_scratch()).output.split("\0")
    return [path for path in paths if path in unreadable]


def _users_own(runtime: Runtime, name: str) -> Path | None:
    """The file or folder outside the project that this name would lead to with no sandbox, if there is one."""
    workspace = Path(runtime.state.goal.workspace)
    if "\0" in name:
        return None
    path = Path(os.path.realpath(runtime.sandbox.context.stands_for(workspace / name)))
    if not os.access(path, os.R_OK) or not (path.is_dir() or (path.is_file() and path.parent != Path("/tmp"))):
        return None
    others = (workspace, runtime.journal.log.home.state, Path("/proc"), Path("/dev"))
    return None if any(path.is_relative_to(other) or other.is_relative_to(path) for other in others) else path


def _first(pattern: re.Pattern[str], lines: list[str]) -> str:
    return next((shorten(line, 200) for line in lines if pattern.search(line)), "")
