"""Tries ordinary tools in a sandbox that works, and says what that sandbox cannot do on this machine."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ...store.errors import UserError
from ...store.records import SandboxKind
from ..interrupts import Interrupts
from .environment import freeze_environment
from .selection import confinement_of
from .toolchains import toolchain_paths
from .view import Bind, Confinement, View

_TOOLS = {
    "git": "git init -q . && git status --short",
    "make": "printf 'all:\\n\\t@true\\n' > Makefile && make -s",
    "python3": "python3 -c 'import multiprocessing; multiprocessing.Lock()'",
}
_FEATURES = {
    "a test cannot serve on loopback, so `pytest -n` with pytest-rerunfailures fails": (
        'import socket; s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname())'
    ),
    "a command cannot open a pseudo-terminal": "import os; os.openpty()",
}
_LANDLOCK_GAPS = {
    "has_refer": "before Linux 5.19 a file cannot be moved between folders, so rustc cannot build",
    "has_truncate": "before Linux 6.2 a command can empty any file of yours",
    "has_scoping": "before Linux 6.12 a command can signal your other processes",
}

Attempt = Callable[[str], str | None]  # runs a command, and returns how it failed


def examine(kind: SandboxKind, state_folder: Path) -> Iterator[str]:
    """Yields a line for each finding."""
    with tempfile.TemporaryDirectory(prefix="goalkeep-") as name:
        folder = Path(name).resolve()
        view = _view_in(folder)
        env = freeze_environment()
        backend = confinement_of(kind, folder)

        def attempt(command: str) -> str | None:
            try:
                finished = backend.run(view, ["/bin/sh", "-c", command], env, 60, Interrupts())
            except UserError as error:
                return str(error)
            return None if finished.code == 0 else finished.last_line() or finished.ending

        yield from _tools(attempt)
        if backend.mounts:
            yield _overlays(kind, state_folder)
            yield _ports(backend, view)
        else:
            yield from _limits(attempt)


def _view_in(folder: Path) -> View:
    view = View(folder / "workspace", folder / "tmp", Path.home())
    view.workspace.mkdir()
    view.tmp.mkdir()
    view.binds.append(Bind(view.workspace, view.workspace, is_writable=True))
    view.read += toolchain_paths(view.workspace, freeze_environment(), ())
    return view


def _tools(attempt: Attempt) -> Iterator[str]:
    failures = {tool: attempt(command) for tool, command in _TOOLS.items() if shutil.which(tool)}
    working = [tool for tool, failure in failures.items() if not failure]
    if working:
        yield f"runs {', '.join(working)}"
    yield from (f"cannot run {tool}: {failure}" for tool, failure in failures.items() if failure)


def _overlays(kind: SandboxKind, state_folder: Path) -> str:
    with suppress(OSError), tempfile.TemporaryDirectory(dir=state_folder) as folder:
        backend = confinement_of(kind, Path(folder))
        if not backend.can_discard(Path.cwd()):
            return "no overlays here (they need bubblewrap 0.11), so each run copies the dependency folders"
        if backend.can_layer(Path.cwd()):
            return "overlays work in this folder"
    return "overlays cannot be written here, as in Docker or another user's folder, so each run copies the dependencies"


def _ports(backend: Confinement, view: View) -> str:
    try:
        backend.start(view, ["/bin/true"], {}, ports=[80]).close()
    except UserError as error:
        return f"allow.hosts does not work: {error}"
    return "allow.hosts works"


def _limits(attempt: Attempt) -> Iterator[str]:
    yield "it cannot hold to allow.hosts or run an outside agent, and each run copies the dependency folders"
    if not attempt("python3 -c pass"):
        yield from (limit for limit, code in _FEATURES.items() if attempt(f"python3 -c '{code}'"))
    if sys.platform == "linux":
        import nono_py

        abi = nono_py.detect_abi()
        yield from (f"Landlock {abi.version}: {gap}" for name, gap in _LANDLOCK_GAPS.items() if not getattr(abi, name))
