"""`read`, `write` and `edit`. They reach the workspace and the run's temporary folder, and nothing else."""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from ...store.text import count, some
from ..runtime import Runtime
from ..workspace.names import is_secret, is_within
from ..workspace.snapshots.restore import write_atomically
from .base import Arguments, BuiltIn, Outcome, ToolError

PAGE_CHARACTERS = 11_000
LONGEST_LINE = 2_000
LARGEST_EDIT = 16 << 20
READ_SECONDS = 30


class Read(Arguments, frozen=True):
    """Read a text file, with line numbers, from line `start`. A folder is listed."""

    path: str
    start: Annotated[int, Meta(ge=0, le=10**9)] = 1
    lines: Annotated[int, Meta(ge=1, le=10**9)] = 400


class Write(Arguments, frozen=True):
    """Create a file or replace all of it. For part of a file, use `edit`."""

    path: str
    content: str


class Edit(Arguments, frozen=True):
    """Replace the one exact occurrence of `old` in a file with `new`."""

    path: str
    old: str
    new: str


def read(runtime: Runtime, args: Read) -> Outcome:
    with _errors(args.path), runtime.interrupts.allowed(READ_SECONDS):
        path = _locate(runtime, args.path)
        if path is None:
            raise ToolError(f"{args.path} is outside the workspace.")
        if path.is_dir():
            names = sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir() if not is_secret(entry.name))
            return Outcome(True, some(names, 300) or "The folder is empty.")
        return Outcome(True, _page(_regular(path, args.path), max(args.start, 1), args.lines))


def write(runtime: Runtime, args: Write) -> Outcome:
    with _errors(args.path):
        path = _locate(runtime, args.path)
        if path is None or _is_sealed(runtime, path):
            return _out_of_bounds(args.path, path)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(
            path, [args.content.encode()], _regular(path, args.path).stat().st_mode if path.exists() else None
        )
    return Outcome(True, f"Wrote {args.path}: {count(len(args.content.splitlines()), 'line')}.")


def edit(runtime: Runtime, args: Edit) -> Outcome:
    with _errors(args.path):
        path = _locate(runtime, args.path)
        if path is None or _is_sealed(runtime, path):
            return _out_of_bounds(args.path, path)
        status = _regular(path, args.path).stat()
        if status.st_size > LARGEST_EDIT:
            raise ToolError(f"{args.path} is larger than the {LARGEST_EDIT >> 20} MB that `edit` takes.")
        data, old, new = path.read_bytes(), args.old.encode(), args.new.encode()
        if b"\r\n" in data and b"\r" not in old + new and (old not in data or data.count(b"\n") == data.count(b"\r\n")):
            old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")  # `read` does not show line endings
        position = data.find(old)
        if position < 0:
            raise ToolError(f"`old` is not in {args.path}. Read the file, and copy the text exactly.")
        if data.find(old, position + 1) >= 0:
            raise ToolError(f"`old` occurs more than once in {args.path}. Include more of the lines around it.")
        write_atomically(path, [data[:position], new, data[position + len(old) :]], status.st_mode)
    line = data.count(b"\n", 0, position) + 1
    return Outcome(True, f"Edited {args.path} at line {line}.")


def _locate(runtime: Runtime, name: str) -> Path | None:
    """The real path, with every symlink followed, if it is within reach."""
    root, tmp, tmp_as_seen = runtime.workspace.root, runtime.sandbox.tmp, runtime.sandbox.tmp_as_seen
    path = Path(os.path.realpath(root / name))
    secrets = [(root / secret).resolve() for secret in runtime.workspace.latest.secrets]
    if path.is_relative_to(root):
        if (is_secret(path.name) and not path.is_dir()) or path in secrets:
            raise ToolError(f"{name} holds secrets, and is out of reach.")
        return path
    if path.is_relative_to(tmp_as_seen) and not path.is_relative_to(tmp) and name.startswith("/"):
        path = Path(os.path.realpath(tmp / path.relative_to(tmp_as_seen)))
    return path if path.is_relative_to(tmp) else None


def _is_sealed(runtime: Runtime, path: Path) -> bool:
    """No snapshot covers these, so a write could not be undone."""
    root, layout = runtime.workspace.root, runtime.workspace.layout
    sealed = layout.dependencies + layout.bulk + layout.repositories
    return path.is_relative_to(root) and is_within(str(path.relative_to(root)), sealed)


def _out_of_bounds(name: str, path: Path | None) -> Outcome:
    where = "read-only (git's data, a dependency or ignored bulk)" if path else "outside the workspace"
    return Outcome(False, "", refusal=f"The worker tried to write {name}, which is {where}. Nothing was written.")


def _regular(path: Path, name: str) -> Path:
    if not path.is_file():
        raise ToolError(f"{name} is not a regular file." if path.exists() else f"{name} does not exist.")
    return path


def _page(path: Path, start: int, limit: int) -> str:
    shown: list[str] = []
    size = 0
    with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
        # A bounded readline, so that a file with no line breaks is never all in memory.
        for number, line in islice(enumerate(iter(lambda: file.readline(1 << 20), ""), 1), start - 1, None):
            if "\0" in line:
                raise ToolError("This is a binary file.")
            text = line.rstrip("\r\n")
            text = f"{number}\t{text[:LONGEST_LINE]}{' [the line goes on]' * (len(text) > LONGEST_LINE)}"
            size += len(text) + 1
            if len(shown) == limit or size > PAGE_CHARACTERS:
                return "\n".join([*shown, f"[there is more: read from start={number}]"])
            shown.append(text)
    return "\n".join(shown) or ("The file is empty." if start == 1 else f"The file ends before line {start}.")


@contextmanager
def _errors(name: str) -> Generator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ToolError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


READ, WRITE, EDIT = BuiltIn("read", Read, read), BuiltIn("write", Write, write), BuiltIn("edit", Edit, edit)
