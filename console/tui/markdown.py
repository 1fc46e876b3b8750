"""Turns a handover's Markdown into paragraphs. It parses only headings, lists and code, so no text becomes a link."""

from __future__ import annotations

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token
from textual.content import Content

from ..format.text import inert
from .styled import BAD, BLANK, FAINT, GOOD, HEADING, LIVE, MUTED, Paragraph, line

_PARSER = MarkdownIt("zero").enable(["heading", "list", "fence", "code", "backticks", "escape", "newline"])
_RULE = line(("│ ", FAINT))
_MARKS = {"✔": GOOD, "✘": BAD, "+": GOOD, "-": BAD, "#": MUTED}


def paragraphs(markdown: str) -> list[Paragraph]:
    return list(_blocks(_PARSER.parse(inert(markdown))))[1:]


def _blocks(tokens: list[Token]) -> Iterator[Paragraph]:
    lead, style, previous_end = BLANK, "", -1
    for token in tokens:
        if token.level == 0 and token.map:
            if token.map[0] > previous_end:
                yield Paragraph()
            previous_end = token.map[1] - (token.type == "bullet_list_open")  # a list owns the empty line after it
        match token.type:
            case "heading_open":
                style = HEADING
            case "list_item_open":
                lead = line(("• ", MUTED))
            case "inline":
                yield Paragraph(_inline(token).stylize_before(style), lead)
                lead, style = BLANK, ""
            case "fence" | "code_block":
                usual = "" if token.type == "fence" else LIVE
                for row in token.content.rstrip("\n").split("\n"):
                    yield Paragraph(line((row, _MARKS.get(row[:1], usual))), _RULE, exact=True)


def _inline(token: Token) -> Content:
    text = line(*(" " if child.type.endswith("break") else _span(child) for child in token.children or ()))
    return text.stylize(_MARKS[text.plain[0]], 0, 1) if text.plain.startswith(("✔", "✘")) else text


def _span(token: Token) -> tuple[str, str]:
    return token.content, LIVE if token.type == "code_inline" else ""
