"""`write`: creates a file, or replaces all of it."""

from codecs import BOM_UTF8
from itertools import chain
from pathlib import Path

from ....store.text import REDACTED, count
from ...files.disk import write_atomically
from .base import Arguments, BuiltIn, ToolContext, ToolError, ToolResult
from .encoding import check_encoding
from .paths import as_error_results, regular_file, writable

SAMPLED_BYTES = 1 << 20


class Write(Arguments, frozen=True):
    """Create a file, with any folders that it needs, or replace all of it. For part of a file, use `edit`."""

    path: str
    content: str


def write(context: ToolContext, args: Write) -> ToolResult:
    with as_error_results(args.path):
        data = args.content.encode()
        path = writable(context, args.path)
        if isinstance(path, ToolResult):
            return path
        if args.path.endswith("/"):
            raise ToolError(f"{args.path} names a folder. Write a file in it, and the folder is made.")
        mode = regular_file(path, args.path).stat().st_mode if path.exists() else None
        if mode is not None and REDACTED in args.content and _has_redacted_value(context, path):
            raise ToolError(f"{args.path} has a value that you were shown as {REDACTED}. Use `edit`, which keeps it.")
        written = data if mode is None else _in_the_style_of(path, args.path, data)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, [written], mode)
    kept = " It keeps its CRLF line endings or byte order mark." if written != data else ""
    return ToolResult(True, f"Wrote {args.path}: {count(len(data.splitlines()), 'line')}.{kept}")


def _has_redacted_value(context: ToolContext, path: Path) -> bool:
    with path.open(errors="replace") as file:
        text = file.read(SAMPLED_BYTES)
    return context.journal.redact(text) != text


def _in_the_style_of(path: Path, name: str, data: bytes) -> bytes:
    """The data with the file's CRLF line endings and byte order mark, neither of which `read` shows."""
    with path.open("rb") as file:
        old = file.read(SAMPLED_BYTES)
        check_encoding(name, chain([old], iter(lambda: file.read(SAMPLED_BYTES), b"")), data)
    if 0 < old.count(b"\n") == old.count(b"\r\n") and b"\r" not in data:
        data = data.replace(b"\n", b"\r\n")
    return BOM_UTF8 + data.removeprefix(BOM_UTF8) if data and old.startswith(BOM_UTF8) else data


WRITE = BuiltIn("write", Write, write)
