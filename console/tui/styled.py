"""Lines of styled text. Every string that comes in here is data: no markup is parsed, and no escape code passes."""

from __future__ import annotations

from typing import NamedTuple

from textual.content import Content
from textual.style import Style

from ..format.text import inert

Part = str | tuple[str, str] | Content  # text, text and its style, or what was already made here

MUTED = "$muted"
FAINT = "$faint"
GOOD = "$success"
BAD = "$error"
WARNING = "$warning"
LIVE = "$primary"
KEY = "bold $primary"
HEADING = "bold $secondary"
DOT = (" · ", FAINT)
BLANK = Content("")

_SPARKS = "▁▂▃▄▅▆▇"
_STATUS_STYLES = {"●": LIVE, "↻": LIVE, "✔": GOOD, "!": WARNING, "✘": BAD}


class Paragraph(NamedTuple):
    """Text that wraps to several rows. `lead` starts the first row, and the others are indented as far."""

    text: Content = BLANK
    lead: Content = BLANK
    exact: bool = False  # break it anywhere and drop no space, as code needs
    fill: str = ""  # a style for the whole width

    def rows(self, width: int) -> list[Content]:
        room = max(width - self.lead.cell_length, 2)
        fits = self.text.cell_length <= room
        pieces = [self.text] if fits else self.text.fold(room) if self.exact else self.text.wrap(room)
        indent = Content.blank(self.lead.cell_length)
        rows = [(indent if position else self.lead) + piece for position, piece in enumerate(pieces)]
        return [fit(row, width).stylize_before(self.fill) for row in rows] if self.fill else rows


def line(*parts: Part) -> Content:
    return BLANK.join(map(_content, parts))


def dotted(*parts: Part | None) -> Content:
    """Joins the parts that are not empty, with dots between them."""
    return line(DOT).join(filter(None, (_content(part) for part in parts if part)))


def prose(text: str, style: str = "", lead: Part = "") -> list[Paragraph]:
    """A paragraph for each line of the text, wrapped between words."""
    leads = line(lead), Content.blank(line(lead).cell_length)
    return [Paragraph(line((row, style)), leads[bool(number)]) for number, row in enumerate(inert(text).split("\n"))]


def verbatim(text: str, style: str = "", lead: Part = "") -> list[Paragraph]:
    """A paragraph for each line of the text, with every space kept and `lead` before each."""
    return [Paragraph(line((row, style)), line(lead), exact=True) for row in inert(text).rstrip("\n").split("\n")]


def heading(text: str) -> Paragraph:
    return Paragraph(line((text, HEADING)))


def fit(content: Part, width: int) -> Content:
    """Pads to the width, or cuts to it with an ellipsis."""
    return _content(content).truncate(max(width, 0), ellipsis=True, pad=True)


def spread(left: Part, right: Part, width: int) -> Content:
    """Puts one part at each end of a row, and cuts the left one if both do not fit."""
    end = _content(right)
    return fit(left, width - end.cell_length - 1) + " " + end if end else fit(left, width)


def clamp(paragraph: Paragraph, width: int, most: int) -> list[Content]:
    """Wraps a paragraph to at most `most` rows, with an ellipsis if there was more."""
    rows = paragraph._replace(text=paragraph.text[: width * (most + 1)]).rows(width)
    if len(rows) <= most:
        return rows
    return [*rows[: most - 1], fit(rows[most - 1].rstrip() + " " + rows[most][paragraph.lead.cell_length :], width)]


def bar(share: float, width: int, style: str, reserved: float = 0) -> Content:
    """A progress bar. Any share above zero shows, and the reserved part differs in shape as well as in colour."""
    full = min(max(round(share * width), share > 0), width)
    held = min(max(round(reserved * width), reserved > 0), width - full)
    return line(("━" * full, style), ("╍" * held, WARNING), ("─" * (width - full - held), FAINT))


def sparkline(shares: list[float]) -> str:
    return "".join(_SPARKS[round(min(max(share, 0), 1) * (len(_SPARKS) - 1))] for share in shares)


def status_style(glyph: str) -> str:
    return _STATUS_STYLES.get(glyph, MUTED)


def clickable(content: Part, action: str) -> Content:
    """Makes a click run a Textual action. The action must never come from data."""
    return _content(content).stylize(Style.from_meta({"@click": action}))


def _content(part: Part) -> Content:
    if isinstance(part, Content):
        return part
    text, style = (part, "") if isinstance(part, str) else part
    return Content.styled(inert(text).replace("\n", " ").expandtabs(4), style)
