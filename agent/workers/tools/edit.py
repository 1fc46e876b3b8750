"""`edit`: replaces text in a file. It works on bytes, so all that it does not replace stays as it was."""

import re
from typing import NamedTuple

from ....store.text import count
from ...files.disk import write_atomically
from .base import Arguments, BuiltIn, ToolContext, ToolError, ToolResult, time_limit
from .encoding import check_encoding
from .near_miss import why_not_found
from .paths import as_error_results, regular_file, writable

LARGEST_EDIT = 16 << 20
EDIT_SECONDS = 30
_LINE_ENDING = rb"(?:\r\n|(?<!\r)\n)"
# In Shift JIS, GBK and Big5, the second byte of a character can look like ASCII.
_MAYBE_ONE_CHARACTER = re.compile(rb"[\x80-\xff][0-9@-~]")


class Edit(Arguments, frozen=True):
    """Replace `old` with `new` in a file.

    `old` must occur exactly once, indentation included, so give enough of the lines around it. With `replace_all`,
    every occurrence is replaced.
    """

    path: str
    old: str
    new: str
    replace_all: bool = False

    def __post_init__(self) -> None:
        if not self.old:
            raise ValueError("`old` is empty; to create a file use `write`, and to insert give a line next to the spot")
        if self.old == self.new:
            raise ValueError("`old` and `new` are the same, so nothing would change")


class Edited(NamedTuple):
    data: bytes
    first_line: int
    replacements: int


def edit(context: ToolContext, args: Edit) -> ToolResult:
    with as_error_results(args.path):
        path = writable(context, args.path)
        if isinstance(path, ToolResult):
            return path
        status = regular_file(path, args.path).stat()
        if status.st_size > LARGEST_EDIT:
            raise ToolError(f"{args.path} is larger than the {LARGEST_EDIT >> 20} MB that `edit` takes.")
        with time_limit(context, EDIT_SECONDS, f"Looking for `old` in {args.path}"):
            edited = apply_edit(path.read_bytes(), args)
        write_atomically(path, [edited.data], status.st_mode)
    places = f"in {count(edited.replacements, 'place')}, first " if args.replace_all else ""
    return ToolResult(True, f"Edited {args.path} {places}at line {edited.first_line}.")


def apply_edit(data: bytes, args: Edit) -> Edited:
    """Replaces `old`, and keeps the file's line endings.

    `read` does not show line endings. So unless the worker spells out a CR, a line break in `old` matches either kind,
    and one in `new` becomes the kind that the file has at that place.
    """
    old = args.old.encode()
    new = args.new.encode()
    pattern = re.compile(re.escape(old) if b"\r" in old else _LINE_ENDING.join(map(re.escape, old.split(b"\n"))))
    starts = _starts(pattern, data, args)
    if len(data) + len(starts) * (len(new) - len(old)) > 2 * LARGEST_EDIT:
        raise ToolError(f"{args.path} would grow past {2 * LARGEST_EDIT >> 20} MB, so nothing was written.")
    may_split = any(start and _MAYBE_ONE_CHARACTER.match(data, start - 1) for start in starts)
    check_encoding(args.path, [data], new, may_split_a_character=may_split)
    adapts = b"\n" in new and b"\r" not in old + new

    def replacement(found: re.Match[bytes]) -> bytes:
        return new.replace(b"\n", b"\r\n") if adapts and _ends_in_crlf(data, found.start()) else new

    return Edited(pattern.sub(replacement, data), _line_at(data, starts[0]), len(starts))


def _starts(pattern: re.Pattern[bytes], data: bytes, args: Edit) -> list[int]:
    """Where each occurrence of `old` starts. Raises if there is none, or more than was meant."""
    first = pattern.search(data)
    if not first:
        raise ToolError(f"`old` is not in {args.path}. {why_not_found(data, args.old)}")
    if not args.replace_all and (again := pattern.search(data, first.start() + 1)):
        lines = f"lines {_line_at(data, first.start())} and {_line_at(data, again.start())}"
        raise ToolError(
            f"`old` occurs more than once in {args.path}, first at {lines}. "
            "Give more text around it, or set `replace_all`."
        )
    return [found.start() for found in pattern.finditer(data)]


def _ends_in_crlf(data: bytes, position: int) -> bool:
    """Whether the line at this position does or, if that has no ending, the one before."""
    ending = data.find(b"\n", position)
    if ending < 0:
        ending = data.rfind(b"\n")
    return ending > 0 and data[ending - 1] == ord("\r")


def _line_at(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1


EDIT = BuiltIn("edit", Edit, edit)
