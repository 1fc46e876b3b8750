"""Code and patches in colour."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from pygments.lexers import find_lexer_class_for_filename  # pyright: ignore[reportUnknownVariableType]
from pygments.token import Token
from textual.content import Content
from textual.highlight import HighlightTheme, highlight

from ...store.text import shorten_lines
from ..format.text import inert
from .styled import BAD, FAINT, GOOD, MUTED, Paragraph, changed_file, line

LEXED_CHARACTERS = 60_000  # of a patch; the rest has the colours of its added and removed lines only
_LONGEST_LEXED_LINE = 400
_SIGNS = {"+": (GOOD, "on $added"), "-": (BAD, "on $removed")}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)")
_FILE = re.compile(r'diff --git "?a/(.*?)"? "?b/.*')
_HIDDEN_HEADERS = ("index ", "--- ", "+++ ")


class _Theme(HighlightTheme):
    """Marks no errors, since a line that is lexed by itself often looks like one."""

    STYLES = {token: style for token, style in HighlightTheme.STYLES.items() if token is not Token.Error}


def code(text: str, filename: str) -> list[Paragraph]:
    language = _language(filename)
    return [Paragraph(_lexed(row, language)) for row in inert(shorten_lines(text)).rstrip("\n").split("\n")]


def patch(text: str, filename: str = "") -> list[Paragraph]:
    """Colours a git patch, or a plain diff of `filename`. Any other text is shown as it is."""
    parts = re.split(r"^(?=diff --git )", inert(shorten_lines(text)).rstrip("\n"), flags=re.MULTILINE)
    paragraphs: list[Paragraph] = []
    length = 0
    for part in filter(None, parts):
        length += len(part)
        paragraphs += _file(part.split("\n"), filename, lexed=length <= LEXED_CHARACTERS)
    return paragraphs


def _file(rows: list[str], filename: str, *, lexed: bool) -> Iterator[Paragraph]:
    start = next((number for number, row in enumerate(rows) if _HUNK.match(row)), len(rows))
    headers = rows[:start]
    body = rows[start:]
    named = _FILE.match(rows[0])
    if named:
        filename = named[1]
        del headers[0]
        added = sum(row.startswith("+") for row in body)
        removed = sum(row.startswith("-") for row in body)
        title = changed_file((filename, "bold"), added, removed)
        yield Paragraph(title, line(" "), exact=True, fill="on $panel")
    if "GIT binary patch" in headers:
        headers[headers.index("GIT binary patch") :] = ["a binary file"]
    for row in headers:
        if not (filename and row.startswith(_HIDDEN_HEADERS)):
            yield Paragraph(line((row, MUTED if filename else "")), exact=True)
    yield from _hunks(body, _language(filename) if lexed and body else None)


def _hunks(rows: list[str], language: str | None) -> Iterator[Paragraph]:
    old = new = 0
    for row in rows:
        if hunk := _HUNK.match(row):
            old = int(hunk[1])
            new = int(hunk[2])
            if max(old, new) > 1:  # lines are left out before it
                yield Paragraph(line((hunk[3], MUTED)), line(("   ⋯   ", FAINT)), exact=True)
        elif row.startswith(("+", "-", " ")):
            sign = row[0]
            style, fill = _SIGNS.get(sign, ("", ""))
            gutter = line((f"{old if sign == '-' else new:>4} ", MUTED), (f"{sign} ", style))
            yield Paragraph(_lexed(row[1:], language), gutter, exact=True, fill=fill)
            old += sign != "+"
            new += sign != "-"
        else:
            yield Paragraph(line((row, MUTED)), exact=True)


def _language(filename: str) -> str | None:
    lexer = find_lexer_class_for_filename(PurePath(filename).name)
    return lexer.aliases[0] if lexer and lexer.aliases else None


def _lexed(row: str, language: str | None) -> Content:
    """Colours one line by itself, since a hunk may begin anywhere, even inside a string."""
    if language is None or len(row) > _LONGEST_LEXED_LINE:
        return line(row)
    return highlight(line(row).plain, language=language, theme=_Theme)
