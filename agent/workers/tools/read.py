"""`read`: a page of a file at a time, however large the file or long its lines."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, TextIO

from msgspec import Meta

from ....store.text import LONGEST_LINE, some
from ...files.path_classes import is_dot_env
from .base import Arguments, BuiltIn, ToolContext, ToolError, ToolResult, time_limit
from .paths import as_error_results, locate, regular_file

PAGE_CHARACTERS = 11_000  # a little under the size at which a tool's result is cut
SHOWN_OF_A_LONG_LINE = 500
LISTED_NAMES = 300
READ_SECONDS = 30


class Read(Arguments, frozen=True):
    """Read a text file, or list a folder.

    Each line is shown after its number and a tab, which are not part of the file. If there is more than fits, the last
    line says how to go on.
    """

    path: str
    start: Annotated[int, Meta(ge=0, le=10**9, description="The first line to show")] = 1
    lines: Annotated[int, Meta(ge=1, le=10**9, description="How many lines at most")] = 400
    column: Annotated[int, Meta(ge=0, le=10**7, description="Where to begin in the first line, if it is very long")] = 1


def read(context: ToolContext, args: Read) -> ToolResult:
    with as_error_results(args.path), time_limit(context, READ_SECONDS, f"Reading {args.path}"):
        path = locate(context, args.path)
        if path is None:
            raise ToolError(f"{args.path} is outside the workspace.")
        if path.is_dir():
            return ToolResult(True, _listing(path))
        with regular_file(path, args.path).open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            return ToolResult(True, _page(file, args))


def _listing(folder: Path) -> str:
    entries = (entry for entry in folder.iterdir() if entry.is_dir() or not is_dot_env(entry.name))
    names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
    return some(names, LISTED_NAMES) or "The folder is empty."


def _page(file: TextIO, args: Read) -> str:
    start = max(args.start, 1)
    skipped = max(args.column - 1, 0)
    shown: list[str] = []
    room = PAGE_CHARACTERS
    for number, line in enumerate(islice(_lines(file, skipped + PAGE_CHARACTERS), start - 1, None), start):
        if "\0" in line:
            raise ToolError(f"{args.path} is binary, or text that is not UTF-8. Look at it with a command.")
        text = line if shown else line[skipped:]
        is_asked_for = not shown and (skipped or args.lines == 1)
        if len(text) > LONGEST_LINE and not is_asked_for:
            rest = f"read from start={number}, column={SHOWN_OF_A_LONG_LINE + 1}"
            text = f"{text[:SHOWN_OF_A_LONG_LINE]}[… for the rest of this line, {rest}]"
        if shown and (len(shown) == args.lines or len(text) > room):
            return "\n".join([*shown, f"[there is more: read from start={number}]"])
        if len(text) > room:
            return f"{number}\t{text[:room]}\n[there is more: read from start={number}, column={skipped + room + 1}]"
        shown.append(f"{number}\t{text}")
        room -= len(shown[-1]) + 1
    return "\n".join(shown) or ("The file is empty." if start == 1 else f"The file ends before line {start}.")


def _lines(file: TextIO, width: int) -> Iterator[str]:
    """Each line without its ending, cut a little past `width`, so that no line is ever all in memory."""
    while line := file.readline(width + 3):
        yield line.removesuffix("\n").removesuffix("\r")
        while line and not line.endswith("\n"):
            line = file.readline(1 << 20)


READ = BuiltIn("read", Read, read)
