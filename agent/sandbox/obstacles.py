"""Tells a check that the sandbox keeps from working from one that simply fails, so nobody is paid to mend the sandbox.

A check's output only suggests a cause. Where the machine can be asked whether that is so, it is asked.
"""

import os
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.goal.hosts import LOCALHOST, PACKAGES, Host, named_hosts, parse_host
from ...store.text import shorten, some
from ..ecosystems.table import ECOSYSTEMS, any_of, package_stores
from ..files.tree import Tree
from .sandbox import SHELL, Sandbox
from .selection import weakness_of
from .tool_folders import users_own_path

MOST_PATHS = 20
_WARNING = re.compile(r"^\W*(npm )?warn|\wWarning: ", re.IGNORECASE)
_OFFLINE_TOOL = re.compile(any_of(each.offline_messages for each in ECOSYSTEMS))
_NO_NETWORK = re.compile(
    r"Temporary failure in name resolution|EAI_AGAIN|ENETUNREACH|[Nn]etwork is unreachable|Could(n't| not) resolve host"
    r"|dial tcp: lookup |nodename nor servname provided"
)
_BY_THE_PROXY = re.compile(r"\b403\b|Forbidden|[Tt]unnel")
_NO_CONNECTION = re.compile(
    r"(?i)connection refused|ECONNREFUSED|(failed to|unable to|n.t|not) connect|connect call failed|error connecting"
    r"|unreachable|not (permitted|reachable|running)|permission denied"
    r"|(connect|socket|unix|\.sock).*(no such file|ENOENT)"
)
_LOCAL_PORT = re.compile(
    r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1)\W{1,4}(?:\([\d.:]+\), )?(?:port\W{1,2})?(\d{2,5})\b"
    r"|\b(?:on|at|to) (?:port |:)(\d{2,5})\b"
)
_ABSOLUTE_PATH = re.compile(r"/[\w.@+-][\w./@+-]*\w")
_NO_FILE = re.compile(
    r"no such file|ENOENT|EACCES|permission denied|not permitted|not found|n(o|')t (exist|find|open)", re.IGNORECASE
)
_PATH = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s'"`:,()]*/[^\s'"`:,()]+)""")
_SNAP = re.compile(r"snap-confine|snapd\.socket|cannot (find|read) .*\bsnap\b|is not a snap cgroup")
_PRINT_UNREADABLE = 'for path; do (: < "$path") 2> /dev/null || printf "%s\\0" "$path"; done'
_PRINT_NO_SOCKET = 'for path; do test -S "$path" || printf "%s\\0" "$path"; done'
_ABOUT_THE_NETWORK = ("network", "offline", "internet", "mock")


class Obstacle(NamedTuple):
    cause: str  # what the check needs, and how to give it that
    words: tuple[str, ...]  # an objective with one of these in it may be about this very need


def confinement_notes(sandbox: Sandbox) -> Iterator[str]:
    weakness = weakness_of(sandbox.kind)
    if weakness:
        yield weakness
    large = sandbox.project.layout_inside.large_ignored
    if large:
        yield f"Not snapshotted, and not to be changed: {some(large)}."


def reach_notes(sandbox: Sandbox, tree: Tree, results: Mapping[str, ev.Checked]) -> Iterator[str]:
    """What a person should know at the start about what commands can reach, where it did not stop the run."""
    goal = sandbox.goal
    registries = [host.removesuffix(":443") for host in sandbox.hosts.registries.hosts]
    if registries:
        yield f"`{PACKAGES}` stands for {some(registries, 20)}."
    silent = [str(host) for host in named_hosts(goal.allow.hosts) if _is_silent(host)]
    if silent:
        yield f"Nothing listens on {some(silent)}, which allow.hosts names. Start that server, outside goalkeep."
    for item in goal.checks:
        result = results[item.id]
        obstacle = result.state != "met" and find_obstacle(sandbox, tree, item, result.output, sandbox.hosts.refused)
        if obstacle:
            yield f"`{item.id}` may fail only because {obstacle.cause}."


def network_hint(sandbox: Sandbox) -> str:
    """A sentence for a `setup` that has failed with no network, and otherwise nothing."""
    if sandbox.goal.allow.hosts or not sandbox.confinement.confines:
        return ""
    needs = "" if sandbox.confinement.mounts else "under bubblewrap, "
    return f" It has no network: {needs}`--allow packages` opens the package registries."


def _is_silent(host: Host) -> bool:
    if host.name != LOCALHOST or not host.port:
        return False
    with suppress(OSError), socket.create_connection((LOCALHOST, host.port), timeout=2):
        return False
    return True


def _answers(path: str) -> bool:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as client:
        client.settimeout(2)
        client.connect(path)
        return True
    return False


def find_closed_service(sandbox: Sandbox, tree: Tree, item: Evidence, lines: list[str]) -> Obstacle | None:
    """A local port or socket that these lines name, and that answers only outside the sandbox."""
    if not sandbox.confinement.confines:
        return None
    ports = [] if item.network else _closed_ports(sandbox.goal.allow.hosts, lines)
    if ports:
        options = " ".join(f"--allow {port}" for port in ports)
        cause = f"it connects to {some(ports)}, which the sandbox keeps it from. Reach that with {options}"
        return Obstacle(cause, (*_ABOUT_THE_NETWORK, *(port.rpartition(":")[2] for port in ports)))
    named = dict.fromkeys(path for line in lines for path in _ABSOLUTE_PATH.findall(line))
    hidden = _hidden(sandbox, tree, item, _PRINT_NO_SOCKET, list(filter(_answers, named)))
    if hidden:
        cause = f"it connects to {some(hidden, 3)}, which the sandbox hides. Add that to allow.read"
        return Obstacle(cause, (*_ABOUT_THE_NETWORK, *(Path(path).name for path in hidden)))
    return None


def find_obstacle(sandbox: Sandbox, tree: Tree, item: Evidence, output: str, refused: Sequence[str]) -> Obstacle | None:
    if not item.command:
        return None
    lines = [line[:2_000] for line in output.splitlines() if not _WARNING.search(line[:2_000])]
    secrets = sandbox.secrets.named_in([item.command, *lines], item)
    if secrets:
        cause = f"it needs {some(secrets, 3)}, which is a secret, and so is empty. Add that to the check's `reads`"
        return Obstacle(cause, tuple(Path(path).name for path in secrets))
    if not sandbox.confinement.confines:
        return None
    obstacle = None if item.network else next(_network(sandbox, lines, refused), None)
    if not obstacle and _first(_NO_CONNECTION, lines):
        obstacle = find_closed_service(sandbox, tree, item, [item.subject, *lines])
    if obstacle:
        return obstacle
    hidden = _hidden_paths(sandbox, tree, item, lines)
    if hidden:
        cause = f"it needs {some(hidden, 3)}, which the sandbox hides. Add that, or its folder, to allow.read"
        return Obstacle(cause, tuple(Path(path).name for path in hidden))
    stores = "|".join(re.escape(str(store.path)) for store in package_stores(sandbox.env))
    said = _first(re.compile(rf"(?i)^(?=.*(read-only file system|permission denied)).*({stores})"), lines)
    if said:
        return Obstacle(f"it has to install packages in a read-only store ({said}). Install them first", ("install",))
    said = _first(_SNAP, lines)
    if said:
        return Obstacle(
            f"it runs a snap, which cannot start in a sandbox ({said}). Install that tool another way", ("snap",)
        )
    said = _first(re.compile("cross-device link"), lines)
    if said and not sandbox.confinement.mounts:
        cause = f"Landlock before Linux 5.19 cannot move a file between folders ({said}). Install bubblewrap"
        return Obstacle(cause, ("cross-device",))
    return None


def _network(sandbox: Sandbox, lines: list[str], refused: Sequence[str]) -> Iterator[Obstacle]:
    allowed = sandbox.goal.allow.hosts
    words = _ABOUT_THE_NETWORK
    text = "\n".join(lines)
    # A test may also be refused something that it does not need, such as telemetry, and then says nothing of it.
    needed = [host for host in refused if parse_host(host).name in text or _BY_THE_PROXY.search(text)]
    if needed:
        yield Obstacle(f"the proxy turned it away from {some(needed)}. Add that to allow.hosts (--allow)", words)
    said = _first(_OFFLINE_TOOL, lines)
    if said:
        yield Obstacle(f"it has to download packages ({said}). Install them first, or use --allow {PACKAGES}", words)
    said = _first(_NO_NETWORK, lines)
    if said:
        remedy = "Add the host, or `packages`, to allow.hosts (--allow)"
        if any(not entry.startswith(LOCALHOST) for entry in allowed):
            remedy = "Its client ignores the proxy to allow.hosts, so give the check `network = true`"
        yield Obstacle(f"it needs the network, which the sandbox closes ({said}). {remedy}", words)


def _closed_ports(allowed: tuple[str, ...], lines: list[str]) -> list[str]:
    """The ports that these lines name, which are not allowed, and on which a server outside the sandbox listens."""
    named = {int("".join(found)) for line in lines for found in _LOCAL_PORT.findall(line)}
    hosts = [Host(LOCALHOST, port) for port in sorted(named) if 0 < port < 65536]
    closed = [host for host in hosts if not any(entry.covers(host) for entry in named_hosts(allowed))]
    return [str(host) for host in closed[:MOST_PATHS] if not _is_silent(host)]


def _hidden_paths(sandbox: Sandbox, tree: Tree, item: Evidence, lines: list[str]) -> list[str]:
    """The paths that the check says are missing, which are there, and which its sandbox indeed cannot open."""
    named = ("".join(found) for line in lines if _NO_FILE.search(line) for found in _PATH.findall(line))
    existing = [_users_own(sandbox, name) for name in dict.fromkeys(named)]
    paths = dict.fromkeys(str(path) for path in existing if path)
    return _hidden(sandbox, tree, item, _PRINT_UNREADABLE, list(paths))


def _hidden(sandbox: Sandbox, tree: Tree, item: Evidence, script: str, paths: list[str]) -> list[str]:
    """The paths that a script prints, when it is given them in the check's sandbox."""
    if not paths:
        return []
    argv = [*SHELL, script, "sh", *paths[:MOST_PATHS]]
    printed = sandbox.run(tree, argv, 30, role="check", permissions=item).output.split("\0")
    return [path for path in paths if path in printed]


def _users_own(sandbox: Sandbox, name: str) -> Path | None:
    """The file or folder outside the project that this name would lead to with no sandbox, if there is one."""
    workspace = Path(sandbox.goal.workspace)
    if "\0" in name:
        return None
    path = Path(os.path.realpath(users_own_path(workspace / name, sandbox.folder, sandbox.env)))
    if not os.access(path, os.R_OK) or not (path.is_dir() or (path.is_file() and path.parent != Path("/tmp"))):
        return None
    others = (workspace, sandbox.home.state, Path("/proc"), Path("/dev"))
    return None if any(path.is_relative_to(other) or other.is_relative_to(path) for other in others) else path


def _first(pattern: re.Pattern[str], lines: list[str]) -> str:
    return next((shorten(line, 200) for line in lines if pattern.search(line)), "")
