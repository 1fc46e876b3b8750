"""Tells the worker why the text of an `edit` is not in the file."""

import heapq
import re
import unicodedata
from difflib import SequenceMatcher

from ....store.text import shorten

LEAST_SHARE = 0.6  # of a line's characters, for another line to count as near it
LONGEST_COMPARED = 500
CANDIDATES = 20


def why_not_found(data: bytes, old: str) -> str:
    if b"\0" in data:
        return "It is binary, or text that is not UTF-8."
    words = old.encode().split()
    close = re.search(rb"\s+".join(map(re.escape, words)), data)
    if words and close:
        line = data.count(b"\n", 0, close.start()) + 1
        return f"The text at line {line} differs from it only in white space. Read it again."
    if re.match(r"\d+\t", old):
        return "Leave out the line numbers that `read` shows."
    if "\ufffd" in old:
        return "`read` shows \ufffd for bytes that are not UTF-8. Give text that is next to them."
    return f"{_nearest_line(data.decode(errors='replace'), old)}Read the file again, and copy the text exactly."


def _nearest_line(text: str, old: str) -> str:
    """Names the line that is most like the first line of `old` that the file lacks, and their first difference."""
    old_lines = [line.strip(" \t\r") for line in old.split("\n")]
    wanted = next((line[:LONGEST_COMPARED] for line in old_lines if line not in text), "")
    lines = [line[:LONGEST_COMPARED] for line in text.split("\n")]
    pieces = [wanted[start : start + 3] for start in range(0, len(wanted), len(wanted) // 30 + 1)]
    likely = heapq.nlargest(CANDIDATES, range(len(lines)), key=lambda at: sum(piece in lines[at] for piece in pieces))
    matchers = {at: SequenceMatcher(None, wanted, lines[at], autojunk=False) for at in likely}
    at = max(likely, key=lambda at: (_shared(matchers[at]), matchers[at].ratio()))
    if not wanted or _shared(matchers[at]) < LEAST_SHARE * len(wanted):
        return ""
    return f"The nearest is line {at + 1}: {shorten(lines[at], 200)}\n{_look_alike(matchers[at], wanted, lines[at])}"


def _shared(matcher: SequenceMatcher[str]) -> int:
    return sum(block.size for block in matcher.get_matching_blocks())


def _look_alike(matcher: SequenceMatcher[str], wanted: str, line: str) -> str:
    """Spells out the first difference that is not between ASCII characters, since it may not show."""
    for tag, start, end, line_start, line_end in matcher.get_opcodes():
        given = wanted[start:end]
        found = line[line_start:line_end]
        if tag == "equal" or (tag == "insert" and start in (0, len(wanted))):  # `old` may be part of a line
            continue
        if start == 0:
            found = found[-len(given) :]
        if not (given + found[: len(given) + 1]).isascii():
            return f"It has {_spelt_out(found)} where `old` has {_spelt_out(given)}. "
    return ""


def _spelt_out(text: str) -> str:
    character = next((character for character in text if not character.isascii()), text[:1])
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip() if character else "nothing"
