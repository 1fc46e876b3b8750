"""Reads a Markdown list of tasks as people keep one, which is looser about indents and bullets than Markdown is."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import UserError
from ..text import shorten, without_escapes
from .documents import check_text

_ITEM = re.compile(r"(?P<indent> *)(?:(?:[-*+•]|\d+[.)])(?:\s+|$)|[-•](?=[\[\w])|[*+](?=\[))(?P<text>.*)")
_BOX = re.compile(r"\[\s*(?P<mark>\S?)\ufe0f?\s*\](?!\()\s*")
_TICKS = "xX✓✔☑✅"
_RULE_OR_HEADING = re.compile(r" *(([-*_=] *){3,}|#+\s.*)")
_FENCE = re.compile(r" *(?P<marks>`{3,}(?!.*`)|~{3,})")
_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---\n", re.DOTALL)
_COMMENT = re.compile(r"^ *<!--.*?-->", re.DOTALL | re.MULTILINE)


@dataclass
class _Item:
    indent: int
    title: str
    below: list[str]


def open_tasks(text: str) -> list[str]:
    """Each top-level item that is not ticked, with the lines indented under it."""
    check_text(text)
    body = _COMMENT.sub("", _FRONT_MATTER.sub("", without_escapes(text)))
    lines = body.replace("\u00a0", " ").expandtabs(4).split("\n")
    tasks = [task for item in _items(lines) if (task := _open_task(item))]
    if not tasks:
        raise UserError("it has no open task. Write each on a line of its own, like `- [ ] Add a --quiet flag`")
    return tasks


def _items(lines: list[str]) -> Iterator[_Item]:
    item, fence, follows_text = None, "", False
    for line in lines:
        is_indented = item is not None and len(line) - len(line.lstrip()) > item.indent + 1
        was_code, fence = bool(fence), _fence_after(line, fence)
        is_text = not (was_code or fence or _RULE_OR_HEADING.fullmatch(line))
        begins = _ITEM.fullmatch(line) if is_text and not is_indented else None
        if item and not begins and (is_indented or not line.strip() or (is_text and follows_text)):
            item.below.append(line.rstrip())
        else:
            yield from [item] if item else []
            item = begins and _Item(len(begins["indent"]), begins["text"].strip(), [])
        follows_text = is_text and bool(line.strip())
    if fence:
        raise UserError(f"a block of code is never closed, so it would hide the tasks after it. End it with {fence}")
    yield from [item] if item else []


def _fence_after(line: str, fence: str) -> str:
    """The marks that opened the block of code which the next line is in, or nothing if it is in none."""
    if fence:
        return "" if line.rstrip().endswith(fence) else fence
    opening = _FENCE.match(line)
    return opening["marks"] if opening else ""


def _open_task(item: _Item) -> str | None:
    """The item's text, unless it is ticked, struck out or empty."""
    box = _BOX.match(item.title)
    mark, title = (box["mark"], item.title[box.end() :]) if box else ("", item.title)
    if mark and mark not in _TICKS:
        raise UserError(f"it is not clear whether `{shorten(item.title, 60)}` is done. Write [x] or [ ]")
    if mark or re.fullmatch(r"~~.*~~|[✓✔☑✅].*", title):
        return None
    return "\n".join([title, textwrap.dedent("\n".join(item.below))]).strip()
