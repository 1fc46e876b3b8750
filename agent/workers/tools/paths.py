"""What the file tools reach: the workspace and the run's temporary folder, and nothing else."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ....store.text import shorten
from ...files.path_classes import is_secret, is_within
from ...runtime import Runtime
from .base import Outcome, ToolError


def locate(runtime: Runtime, name: str) -> Path | None:
    """The file on disk, with every symlink followed as a command would follow it, if it is within reach."""
    path = _resolve(runtime, name)
    return path and runtime.sandbox.dependencies.source(path, "worker")


def _resolve(runtime: Runtime, name: str) -> Path | None:
    resolve = partial(
        runtime.workspace.location.resolve, source=partial(runtime.sandbox.dependencies.source, viewer="worker")
    )
    root, tmp, tmp_as_seen = runtime.workspace.root, runtime.sandbox.tmp, runtime.sandbox.tmp_as_seen
    if not name:
        raise ToolError("`path` is empty. The workspace's own folder is `.`.")
    in_home = name.partition("/")[0] == "~"  # and not in a new folder of that name
    path = resolve(Path(name).expanduser() if in_home else root / name)
    if path.is_relative_to(root):
        secrets = [resolve(root / secret) for secret in runtime.workspace.latest.secrets]
        if (is_secret(path.name) and not path.is_dir()) or path in secrets:
            raise ToolError(f"{name} holds secrets, and is out of reach.")
        return path
    if name.startswith("/") and path.is_relative_to(tmp_as_seen) and not path.is_relative_to(tmp):
        path = Path(os.path.realpath(tmp / path.relative_to(tmp_as_seen)))
    return path if path.is_relative_to(tmp) else None


def writable(runtime: Runtime, name: str) -> Path | Outcome:
    """The path to write, or a refusal if no snapshot could undo the write. Policy judges other writes afterwards."""
    path, root, layout = _resolve(runtime, name), runtime.workspace.root, runtime.workspace.layout
    sealed = layout.dependencies + layout.large_ignored + layout.repositories
    if path is None:
        where = "outside the workspace"
    elif not runtime.workspace.is_shared and any(path.is_relative_to(root / name) for name in layout.dependencies):
        raise ToolError(
            f"{name} is in a dependency folder. Only commands write there, and no check sees what they write."
        )
    elif path.is_relative_to(root) and is_within(str(path.relative_to(root)), sealed):
        where = "read-only (git's data, a dependency or ignored bulk)"
    else:
        return path
    return Outcome(False, "", refusal=f"The worker tried to write {name}, which is {where}. Nothing was written.")


def regular_file(path: Path, name: str) -> Path:
    """The path, if it is a regular file. Opening a pipe or a device could block for ever."""
    if not path.exists():
        raise ToolError(f"{shorten(name, 200)} does not exist.")
    if not path.is_file():
        raise ToolError(f"{name} is {'a folder' if path.is_dir() else 'not a regular file'}.")
    return path


@contextmanager
def as_error_results(name: str) -> Generator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        raise ToolError(f"{shorten(name, 200)}: {getattr(error, 'strerror', None) or error}") from error
