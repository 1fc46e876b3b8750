"""`search`: finds the lines of the workspace that match a regular expression."""

import re
from itertools import islice
from typing import Annotated

from msgspec import Meta

from ....store.text import shorten
from ...files.grep import grep
from ...files.patterns import rooted
from .base import Arguments, BuiltIn, ToolContext, ToolError, ToolResult, time_limit

MAX_MATCHES = 100
MAX_CHOICES = 12  # each pair of braces multiplies the patterns
SEARCH_SECONDS = 30
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Search(Arguments, frozen=True):
    """Find lines in the workspace's text files. Dependencies, caches and secrets are left out."""

    pattern: Annotated[str, Meta(min_length=1, description="A Python regular expression; begin with (?i) for any case")]
    glob: Annotated[str, Meta(description="Only these files, such as *.py, src or *.{js,ts}")] = ""

    def __post_init__(self) -> None:
        if len(self.glob) > 500 or self.glob.count(",") > MAX_CHOICES:
            raise ValueError(f"`glob` is too long, or has more than {MAX_CHOICES} commas")


def search(context: ToolContext, args: Search) -> ToolResult:
    try:
        with time_limit(context, SEARCH_SECONDS, "The search"):
            workspace = str(context.sandbox.workspace_as_seen(context.tree))
            globs = rooted([args.glob, *_alternatives(args.glob)], workspace) if args.glob.strip() else ()
            lines = grep(context.tree, re.compile(args.pattern, re.MULTILINE), globs, context.journal.redact)
            found = list(islice(lines, MAX_MATCHES + 1))
    except (re.error, RecursionError, OverflowError) as error:
        raise ToolError(f"Bad regular expression: {error}. Put a backslash before a literal ( [ . or *.") from error
    except (ValueError, OSError) as error:
        raise ToolError(f"The search failed: {error}") from error
    if len(found) > MAX_MATCHES:
        found[MAX_MATCHES] = "[there are more: narrow the pattern or the glob]"
    where = f" in {args.glob}" if globs else ""
    return ToolResult(True, "\n".join(found) or f"Nothing matches /{shorten(args.pattern)}/{where}.")


def _alternatives(glob: str) -> list[str]:
    """Expands `{a,b}`. Gitignore patterns have no braces, but models write them."""
    braces = _BRACES.search(glob)
    if braces:
        before = glob[: braces.start()]
        after = glob[braces.end() :]
        return [whole for choice in braces[1].split(",") for whole in _alternatives(before + choice.strip() + after)]
    return [glob]


SEARCH = BuiltIn("search", Search, search)
