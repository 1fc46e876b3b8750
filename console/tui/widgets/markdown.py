"""Textual's Markdown, for text that is not trusted."""

from markdown_it import MarkdownIt
from textual.await_complete import AwaitComplete
from textual.content import Content
from textual.widgets.markdown import Markdown, MarkdownFence

from ...format.text import inert

_RULES = ["heading", "list", "fence", "code", "backticks", "escape", "newline"]


class _PlainFence(MarkdownFence):
    @classmethod
    def highlight(cls, code: str, language: str, ansi: bool = False, dark: bool = False) -> Content:
        return Content(code)  # Textual would guess a language for a check's output


class InertMarkdown(Markdown):
    """Parses only headings, lists and code, so no text becomes a link or an image."""

    BLOCKS = Markdown.BLOCKS | {"fence": _PlainFence, "code_block": _PlainFence}

    def __init__(self, source: str) -> None:
        super().__init__(source, parser_factory=lambda: MarkdownIt("zero").enable(_RULES), open_links=False)

    def update(self, markdown: str) -> AwaitComplete:
        return super().update(inert(markdown))
