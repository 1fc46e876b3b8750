"""Styled text. Every string that comes in here is data: no markup is parsed, and no escape code passes."""

from typing import NamedTuple

from textual.content import Content
from textual.style import Style

from ..format.text import inert
from ..listing.rows import Group, RunRow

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

EVIDENCE_STYLES = {"met": GOOD, "missing": BAD, "error": WARNING, "unchecked": MUTED}
_STATUS_STYLES = {
    "running": LIVE,
    "success": GOOD,
    "needs_human": WARNING,
    "crashed": WARNING,
    "queued": MUTED,
    "stopped": MUTED,
}


class Paragraph(NamedTuple):
    """Text that wraps to several rows. `lead` starts the first row, and the others are indented as far."""

    text: Content = BLANK
    lead: Content = BLANK
    exact: bool = False  # break it anywhere and drop no space, as code needs
    fill: str = ""  # a style for the whole width

    def rows(self, width: int) -> list[Content]:
        room = max(width - self.lead.cell_length, 2)
        if not self.fill and self.text.cell_length <= room and "\n" not in self.text.plain:
            return [self.lead + self.text]
        first, *rest = self.text.fold(room) if self.exact else self.text.wrap(room)
        indent = Content.blank(self.lead.cell_length)
        rows = [self.lead + first, *(indent + piece for piece in rest)]
        if self.fill:
            return [fit(row, width).stylize_before(self.fill) for row in rows]
        return rows


GAP = Paragraph()


def line(*parts: Part) -> Content:
    return BLANK.join(map(_content, parts))


def dotted(*parts: Part) -> Content:
    """Joins the parts that are not empty, with dots between them."""
    return line(DOT).join(filter(None, map(_content, parts)))


def prose(text: str, style: str = "", lead: Part = "") -> Paragraph:
    """Text that keeps its line breaks, and is wrapped between words."""
    return Paragraph(Content.styled(inert(text).expandtabs(4), style), line(lead))


def verbatim(text: str, style: str = "", lead: Part = "") -> list[Paragraph]:
    """A paragraph for each line of the text, with every space kept and `lead` before each."""
    rows = inert(text).rstrip("\n").split("\n")
    return [Paragraph(line((row, style)), line(lead), exact=True) for row in rows]


def warning(text: str) -> Paragraph:
    return prose(text, WARNING, ("▲ ", WARNING))


def fit(content: Part, width: int) -> Content:
    """Pads to the width, or cuts to it with an ellipsis."""
    return _content(content).truncate(max(width, 0), ellipsis=True, pad=True)


def spread(left: Part, right: Part, width: int) -> Content:
    """Puts one part at each end of a row, and cuts the left one if both do not fit."""
    end = _content(right)
    if not end:
        return fit(left, width)
    return fit(left, width - end.cell_length - 1) + " " + end


def clamp(paragraph: Paragraph, width: int, most_rows: int) -> list[Content]:
    """Wraps a paragraph to at most so many rows, with an ellipsis if there was more."""
    rows = paragraph.rows(width)
    if len(rows) <= most_rows:
        return rows
    overflow = rows[most_rows][paragraph.lead.cell_length :]
    last = fit(rows[most_rows - 1].rstrip() + " " + overflow, width)
    return [*rows[: most_rows - 1], last]


def bar(share: float, width: int, style: str, reserved: float = 0) -> Content:
    """A bar within a line. Any share above zero shows, and the parts differ in shape as well as in colour."""
    full = min(max(round(share * width), share > 0), width)
    held = min(max(round(reserved * width), reserved > 0), width - full)
    return line(("━" * full, style), ("╍" * held, WARNING), ("─" * (width - full - held), FAINT))


def changed_file(path: Part, added: int, removed: int) -> Content:
    return line(path, (f" +{added}", GOOD), (f" −{removed}", BAD))


def status_line(row: RunRow) -> Content:
    style = status_style(row)
    return line((row.glyph, f"bold {style}"), " ", (row.id, "bold $foreground"), " ", (row.word, style))


def status_style(row: RunRow) -> str:
    return _STATUS_STYLES.get(row.status, BAD)


def tag_style(row: RunRow) -> str:
    return {Group.TO_LAND: GOOD, Group.OVER: MUTED}.get(row.group, WARNING)


def clickable(content: Part, action: str) -> Content:
    """Makes a click run a Textual action. The action must never come from data."""
    return _content(content).stylize(Style.from_meta({"@click": action}))


def _content(part: Part) -> Content:
    if isinstance(part, Content):
        return part
    text, style = (part, "") if isinstance(part, str) else part
    return Content.styled(inert(text).replace("\n", " ").expandtabs(4), style)
