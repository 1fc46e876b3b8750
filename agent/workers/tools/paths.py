"""What the file tools reach: the workspace and the run's temporary folder, and nothing else."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ....store.text import shorten
from ...files.path_classes import is_dot_env
from ...paths import is_within
from .base import ToolContext, ToolError, ToolResult


def locate(context: ToolContext, name: str) -> Path | None:
    """The file on disk, with every symlink followed as a command would follow it, if it is within reach."""
    path = _resolve(context, name)
    return path and context.sandbox.find(context.tree, path)


def writable(context: ToolContext, name: str) -> Path | ToolResult:
    """The path to write, or a refusal if no snapshot could undo the write. Policy judges other writes afterwards."""
    path = _resolve(context, name)
    tree = context.tree
    if path is None:
        return _refusal(name, "outside the workspace")
    if not path.is_relative_to(tree.root):
        return path
    layout = tree.project.layout
    from_the_top = str(path.relative_to(tree.top))
    is_source = tree.project.snapshots.find(tree.current, str(path.relative_to(tree.root))) is not None
    if is_within(from_the_top, layout.dependencies) and not is_source:
        raise ToolError(
            f"{name} is in a dependency folder. Only commands write there, and no check sees what they write."
        )
    if ".git" in from_the_top.split("/") or is_within(from_the_top, layout.large_ignored):
        return _refusal(name, "read-only (git's data, or a large ignored file)")
    if is_within(from_the_top, layout.caches) and not is_source:
        raise ToolError(f"{name} is a cache, or the checks' own output. No check would see what you write there.")
    return path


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


def _resolve(context: ToolContext, name: str) -> Path | None:
    sandbox = context.sandbox
    tree = context.tree
    if not name:
        raise ToolError("`path` is empty. The workspace's own folder is `.`.")
    if "\0" in name:
        raise ToolError("`path` has a null character in it.")
    in_home = name.partition("/")[0] == "~"  # and not in a new folder of that name
    path = sandbox.resolve(tree, Path(name).expanduser() if in_home else tree.root / name)
    if path.is_relative_to(tree.root):
        has_secrets_name = is_dot_env(path.name) and not path.is_dir()
        if has_secrets_name or sandbox.secrets.covers(str(path.relative_to(tree.top))):
            raise ToolError(f"{name} holds secrets, and is out of reach.")
        return path
    if name.startswith("/") and path.is_relative_to(sandbox.tmp_as_seen) and not path.is_relative_to(sandbox.tmp):
        path = Path(os.path.realpath(sandbox.tmp / path.relative_to(sandbox.tmp_as_seen)))
    return path if path.is_relative_to(sandbox.tmp) else None


def _refusal(name: str, where: str) -> ToolResult:
    return ToolResult(False, "", refusal=f"The worker tried to write {name}, which is {where}. Nothing was written.")
