"""`edit`. It works on bytes, so all that it does not replace stays as it was, whatever the file's encoding."""

import re

from ..runtime import Runtime
from ..workspace.snapshots.restore import write_atomically
from .base import Arguments, BuiltIn, Outcome, ToolError, time_limit
from .paths import as_error_results, regular_file, writable

LARGEST_EDIT = 16 << 20
EDIT_SECONDS = 30
_LINE_ENDING = rb"(?:\r\n|(?<!\r)\n)"


class Edit(Arguments, frozen=True):
    """Replace `old` with `new` in a file.

    `old` must occur exactly once, indentation included, so give enough of the lines around it.
    """

    path: str
    old: str
    new: str

    def __post_init__(self) -> None:
        if not self.old:
            raise ValueError("`old` is empty; to create a file use `write`, and to insert give a line next to the spot")
        if self.old == self.new:
            raise ValueError("`old` and `new` are the same, so nothing would change")


def edit(runtime: Runtime, args: Edit) -> Outcome:
    with as_error_results(args.path):
        path = writable(runtime, args.path)
        if isinstance(path, Outcome):
            return path
        status = regular_file(path, args.path).stat()
        if status.st_size > LARGEST_EDIT:
            raise ToolError(f"{args.path} is larger than the {LARGEST_EDIT >> 20} MB that `edit` takes.")
        data = path.read_bytes()
        with time_limit(runtime, EDIT_SECONDS, f"Looking for `old` in {args.path}"):
            start, end, new = replacement(data, args)
        write_atomically(path, [data[:start], new, data[end:]], status.st_mode)
    return Outcome(True, f"Edited {args.path} at line {_line_at(data, start)}.")


def replacement(data: bytes, args: Edit) -> tuple[int, int, bytes]:
    """The span of `old` and the bytes to put there.

    `read` does not show line endings. So unless the worker spells out a CR, a line break in `old` matches either kind,
    and one in `new` becomes the kind that the file has at that place.
    """
    old, new = args.old.encode(), args.new.encode()
    literal = b"\r" in old
    pattern = re.compile(re.escape(old) if literal else _LINE_ENDING.join(map(re.escape, old.split(b"\n"))))
    found = pattern.search(data)
    if not found:
        raise ToolError(f"`old` is not in {args.path}. {_why_not_found(data, old)}")
    if again := pattern.search(data, found.start() + 1):
        lines = f"lines {_line_at(data, found.start())} and {_line_at(data, again.start())}"
        raise ToolError(f"`old` occurs more than once in {args.path}, first at {lines}. Give more text around it.")
    if not literal and b"\r" not in new and _ends_in_crlf(data, found.start()):
        new = new.replace(b"\n", b"\r\n")
    return found.start(), found.end(), new


def _ends_in_crlf(data: bytes, position: int) -> bool:
    """The line at this position or, if that has no ending, the one before."""
    ending = found if (found := data.find(b"\n", position)) >= 0 else data.rfind(b"\n")
    return ending > 0 and data[ending - 1] == ord("\r")


def _why_not_found(data: bytes, old: bytes) -> str:
    if b"\0" in data:
        return "It is binary, or text that is not UTF-8."
    if old.split() and (close := re.search(rb"\s+".join(map(re.escape, old.split())), data)):
        return f"The text at line {_line_at(data, close.start())} differs from it only in white space. Read it again."
    if re.match(rb"\d+\t", old):
        return "Leave out the line numbers that `read` shows."
    return "Read the file again, and copy the text exactly."


def _line_at(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1


EDIT = BuiltIn("edit", Edit, edit)
