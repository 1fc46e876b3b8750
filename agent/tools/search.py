"""`search`."""

from __future__ import annotations

import re
from itertools import islice

from ..runtime import Runtime
from ..workspace.grep import grep
from .base import Arguments, BuiltIn, Outcome, ToolError

MAX_MATCHES = 100
SEARCH_SECONDS = 30


class Search(Arguments, frozen=True):
    """Find the lines that match a Python regular expression, in all files or those under `glob` (such as *.py)."""

    pattern: str
    glob: str = ""


def search(runtime: Runtime, args: Search) -> Outcome:
    globs = [args.glob.removeprefix("./")] if args.glob.strip("./") else []
    try:
        with runtime.interrupts.allowed(min(SEARCH_SECONDS, runtime.seconds_left)):
            found = list(
                islice(grep(runtime.workspace, re.compile(args.pattern, re.MULTILINE), globs), MAX_MATCHES + 1)
            )
    except (re.error, ValueError, OverflowError) as error:
        raise ToolError(f"Bad pattern or glob: {error}") from error
    if len(found) > MAX_MATCHES:
        found[MAX_MATCHES] = "[there are more: narrow the pattern or the glob]"
    return Outcome(True, "\n".join(found) or f"Nothing matches /{args.pattern}/.")


SEARCH = BuiltIn("search", Search, search)
