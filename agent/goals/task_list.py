"""Reads a Markdown list of tasks as a document: which of its items are tasks, and under which headings."""

import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from ...store.errors import UserError
from ...store.parsing.documents import check_text
from ...store.text import shorten, without_escapes

_LISTS = ("bullet_list", "ordered_list")
_LABEL = "h6"  # a line that serves as a heading is read as the smallest one
_TICKS = "xX✓✔☑☒✅"
_BOX = re.compile(
    r"""(?P<emphasis>[*_]*)
    (?: \\?\[ \s* (?P<mark>[^\s\\\]])? \ufe0f? \s* \\?\] (?(mark)(?![(\[]))     # [x](url) is a link
      | (?P<glyph>[☐☑☒]) \ufe0f?
    )\s*""",
    re.VERBOSE,
)
_BULLET = re.compile(
    r"""(?P<indent>[ ]*)
    (?: [-*+][ ]+[-*+][ ]+(?=\[[ xX]\])         # a box that was pasted behind a bullet
      | (?:[-*+•◦▪\u2013]|\d{1,9}[.)]) (?:\s+|$)
      | [-•](?=[^\W\d]) | [-*+•](?=\[) | \d{1,3}[.)](?=[A-Z][a-z]|\[[ xX]\])  # with no space after it
      | (?=\[[ xX]?\]\s|[☐☑☒])                  # a box with no bullet
    )""",
    re.VERBOSE,
)
_RULE = re.compile(r" *([-*_] *){3,}")
_BEGINS_A_BLOCK = re.compile(r"- |#+( |$)|>|<!--|```|~~~")
_OPENING_TAG = re.compile(r"(?m)^([- ]*)<(?!!--)")  # as HTML, it would swallow the items right below it
_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---\n", re.DOTALL)
_CODE_OR_COMMENT = re.compile(
    r"(?P<fence>```+|~~~+).+?(?P=fence)|(?P<ticks>``?)[^\n]+?(?P=ticks)| ?<!--(?P<comment>.*?)(?P<end>-->|\Z)"
    r"|(?P<stray>\bgoalkeep: *[-\u2013\u2014]+[a-z])",  # as when an editor has made a dash of the comment's hyphens
    re.DOTALL,
)
_OPTIONS = re.compile(r"[-\s]*goalkeep\s*(?::|(?=[-\u2013\u2014]))(.*?)(?:\s-+)?", re.DOTALL | re.IGNORECASE)
_MARKED_DONE = re.compile(r"~~|<(s|del|strike)>|[✓✔✅]|\W*(DONE|WONTFIX)\b|(?i:done\s*(:|-\s))")
_ENDS_IN_A_TICK = re.compile(r"[✓✔✅]\ufe0f?\W*$")
_ENDS_IN_DONE = re.compile(
    r"([(\[@]|:\s(?=(?-i:DONE))|\s[-\u2013\u2014]+\s)"
    r"(done|completed?|finished|shipped|cancell?ed|won.?t ?(do|fix))\W*$",
    re.IGNORECASE,
)
_LINK_TO_A_HEADING = re.compile(r"\[[^\]]*\]\(#[^)]*\)")
_CLOSED = (
    "done|completed|complete$|finished|shipped|released|closed|fixed|resolved|implemented|merged|archived|archive$"
    "|cancell?ed|rejected|dropped|abandoned|declined|discarded|obsolete|out of scope|non goals"
    "|(wont|will not|not going to) ?(do|fix|have|implement|be done)|not (doing|planned)|skipped$|legend$"
)
_CLOSED_HEADING = re.compile(
    rf"(\d+ )*((already|recently|previously|whats|things we|what we) )?({_CLOSED})( (and |or )?({_CLOSED}))*"
    r"( (tasks|items|todos|work|features|bugs|issues|ideas|things|stuff|column|list))?"
    r"( (so far|today|yesterday|recently|already)| (this|last|in|on|for|since|as of|v?\d+|\w+ \d{4})\b.*)?"
)


class _Place(NamedTuple):
    """What an item takes from the headings and the items above it."""

    title: str
    headings: tuple[str, ...]
    skipped: str
    is_under_a_tick: bool = False


@dataclass(frozen=True)
class Item:
    """A task, or an item that could be taken for one."""

    line: int
    text: str
    title: str = ""  # the document's, if it stands over other headings
    headings: tuple[str, ...] = ()  # and the items that it lies under, the outermost first
    options: tuple[str, ...] = ()  # the words of its `goalkeep:` comments
    is_ticked: bool = False
    skipped: str = ""  # why it is no task, though it is not ticked


def read_items(text: str) -> list[Item]:
    """The items of a list in their order. If any line is unclear, it raises an error that names the line."""
    check_text(text)
    items = list(_Document(text).items())
    if all(item.is_ticked for item in items):
        raise UserError("it has no open task. Write each on a line of its own, like `- [ ] Add a --quiet flag`")
    return items


class _Document:
    def __init__(self, text: str) -> None:
        self._lines = _clean_lines(text)
        # People indent lists as they please, so an indent never makes a block of code.
        parser = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["code", "reference", "inline"])
        source = "\n".join(_evenly_indented(_as_commonmark(self._lines)))
        self._root = Node(parser.parse(_OPENING_TAG.sub(r"\1&lt;", source)))
        self._has_boxes = self._holds_a_box(self._root)

    def items(self) -> Iterator[Item]:
        self._check_code_is_closed()
        blocks = self._root.children
        has_title = [block.tag for block in blocks].count("h1") == 1
        by_level: dict[str, str] = {}
        for block in blocks:
            if block.type == "heading":
                by_level = {level: text for level, text in by_level.items() if level < block.tag}
                by_level[block.tag] = _plain(block.children[0].content)
            elif block.type == "paragraph" and block.previous_sibling and block.previous_sibling.type in _LISTS:
                by_level.pop(_LABEL, None)
            headings = [text for text in by_level.values() if text]
            closed = [text for text in headings if _why_closed(text)]
            skipped = _why_closed(closed[0]) if closed else ""
            title = headings.pop(0) if has_title and by_level.get("h1") and len(headings) > 1 else ""
            if block.type in _LISTS:
                yield from self._list(block, _Place(title, tuple(headings), skipped))
            elif block.type == "blockquote":
                yield from self._quoted(block)
            elif block.type != "fence":
                self._refuse_options(_span(block))

    def _list(self, block: Node, place: _Place) -> Iterator[Item]:
        for node in block.children:
            yield from self._item(node, place)

    def _item(self, node: Node, place: _Place) -> Iterator[Item]:
        span = self._with_code_below(node)
        line = span.start + 1
        mark, first_line = self._first_line(node)
        name = _plain(first_line)
        is_ticked = bool(mark) and mark in _TICKS
        lists = [child for child in node.children if child.type in _LISTS]
        skipped = place.skipped or _why_no_task(name, has_box=mark is not None)
        if mark is None and lists:  # it may serve as a heading
            skipped = skipped or _why_closed(name)
        if mark and not is_ticked and not skipped:
            raise UserError(
                f"line {line}: it is not clear whether `[{mark}] {shorten(name, 60)}` is done. Write [x] or [ ]"
            )
        has_no_box = mark is None and self._has_boxes
        is_a_group = has_no_box and self._holds_a_box(node)
        if is_a_group:
            self._refuse_options(range(span.start, _span(lists[0]).start))
        elif not (has_no_box and place.is_under_a_tick):  # that is only a note on finished work
            below = textwrap.dedent("\n".join(self._lines[span.start + 1 : span.stop]))
            text, options = _without_comments(f"{first_line}\n{below}", line)
            if has_no_box:
                skipped = skipped or "with no box, in a list that has boxes"
            if text:
                yield Item(line, text, place.title, place.headings, options, is_ticked, "" if is_ticked else skipped)
        if is_a_group or is_ticked:
            inside = _Place(place.title, (*place.headings, name), skipped if is_a_group else place.skipped, is_ticked)
            for block in lists:
                yield from self._list(block, inside)

    def _quoted(self, block: Node) -> Iterator[Item]:
        for node in block.walk():
            if node.type == "list_item":
                start = _span(node).start
                yield Item(start + 1, self._lines[start].lstrip("> -*+"), skipped="in a quotation")

    def _first_line(self, node: Node) -> tuple[str | None, str]:
        """The mark in an item's box, which is empty if it is open and None if there is no box, and the rest."""
        line = self._lines[_span(node).start]
        bullet = _BULLET.match(line)
        rest = line[bullet.end() :] if bullet else line
        box = _BOX.match(rest)
        if not box:
            return None, rest
        return (box["mark"] or box["glyph"] or "").replace("☐", ""), box["emphasis"] + rest[box.end() :]

    def _holds_a_box(self, node: Node) -> bool:
        """Whether any item below this node has a box."""
        items = [item for block in node.children if block.type in _LISTS for item in block.children]
        return any(self._first_line(item)[0] is not None or self._holds_a_box(item) for item in items)

    def _with_code_below(self, node: Node) -> range:
        """An item's lines. A block of code that it leads into belongs to it, also if nobody indented that."""
        span = _span(node)
        following = node.parent and not node.next_sibling and node.parent.next_sibling
        if not following or following.type != "fence":
            return span
        own = "\n".join(self._lines[span.start : span.stop])
        leads_into_it = own.rstrip().endswith(":") or self._lines[_span(following).start - 1].strip()
        return range(span.start, _span(following).stop) if leads_into_it else span

    def _refuse_options(self, span: range) -> None:
        """Options outside a task would be lost, and one of them may be a cap."""
        text = "\n".join(self._lines[span.start : span.stop])
        if _without_comments(text, span.start + 1)[1]:
            line = next(number for number in span if "<!--" in self._lines[number]) + 1
            raise UserError(f"line {line}: these options are in no task. Put the comment at the end of a task's line")

    def _check_code_is_closed(self) -> None:
        for node in self._root.walk():
            if node.type != "fence":
                continue
            span = _span(node)
            if len(span) < 2 or not self._lines[span[-1]].endswith(node.markup):
                raise UserError(
                    f"line {span.start + 1}: a block of code is never closed, so it could hide tasks. "
                    f"End it with {node.markup}, and indent all its lines alike"
                )


def _span(node: Node) -> range:
    """A block's lines, counted from 0."""
    return range(*node.map) if node.map else range(0)


def _clean_lines(text: str) -> list[str]:
    """The lines without what an editor or a terminal added. Each keeps its number."""
    text = re.sub("[\ufeff\u200b]", "", without_escapes(text))
    text = re.sub("[\u00a0\u202f\u3000]", " ", text).expandtabs(4)
    text = "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", text))
    lines = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
    for number, line in enumerate(lines, 1):
        if line.startswith("<<<<<<< "):
            raise UserError(f"line {number}: it has a merge conflict. Resolve that first")
    return lines


def _as_commonmark(lines: Sequence[str]) -> Iterator[str]:
    """Spells bullets and headings as Markdown wants them, line for line, since people are looser than it is."""
    for number, line in enumerate(lines):
        bullet = _BULLET.match(line)
        summary = re.search(r"<summary>(.*)</summary>", line)
        if _RULE.fullmatch(line):
            yield line
        elif bullet:
            yield f"{bullet['indent']}- {line[bullet.end() :]}"
        elif summary and line.startswith("<"):
            yield f"###### {re.sub('<.*?>', '', summary[1])}"
        elif line == "</details>":
            yield "######"
        elif re.fullmatch(r"(</?\w[^<>]*>)+", line):
            yield "***"
        elif _is_label(lines, number):
            yield f"###### {line}"
        else:
            yield re.sub(r"^(#+)(?=[^\W\d])", r"\1 ", line)


def _evenly_indented(lines: Iterable[str]) -> Iterator[str]:
    """Indents each line by two spaces for each item that it lies under, whatever width its writer chose."""
    open_items: list[int] = []  # their indents
    previous = ""
    for line in lines:
        text = line.lstrip(" ")
        indent = len(line) - len(text)
        is_wrapped = previous and not _BEGINS_A_BLOCK.match(text) and not _RULE.fullmatch(text)
        if text and not is_wrapped:
            open_items = [outer for outer in open_items if outer + 2 <= indent]
        yield "  " * len(open_items) + text
        if text.startswith("- "):
            open_items.append(indent)
        previous = text


def _is_label(lines: Sequence[str], number: int) -> bool:
    """Whether a line of text serves as a heading over a list, as `Done:` or `**This week**` does."""
    line = lines[number]
    is_marked = re.fullmatch(r"\*\*.+\*\*:?|[^\s#>`~<|].{0,60}:", line)
    stands_alone = number == 0 or not lines[number - 1]
    is_short = stands_alone and re.fullmatch(r"[^\s#>`~<|]\S*( \S+){0,3}(?<![.!?])", line)
    below = _BULLET.match(next(filter(None, lines[number + 1 : number + 4]), ""))
    if not below or _RULE.fullmatch(below.string):
        return False
    return bool(is_marked or is_short) and (stands_alone or not below["indent"])


def _without_comments(text: str, line: int) -> tuple[str, tuple[str, ...]]:
    """The text, which starts at this line, without its comments; and the words of those that are for goalkeep."""
    words: list[str] = []

    def take(found: re.Match[str]) -> str:
        if found["fence"] or found["ticks"]:
            return found[0]
        at = line + text.count("\n", 0, found.start())
        if found["stray"]:
            raise UserError(f"line {at}: its options would be lost. Write them like <!-- goalkeep: --usd 2 -->")
        if not found["end"]:
            raise UserError(f"line {at}: a comment is never closed, so it could hide tasks. End it with -->")
        options = _OPTIONS.fullmatch(found["comment"])
        if options and re.search(r"[\u2018\u2019\u201c\u201d]", options[1]):
            raise UserError(f"line {at}: use straight quotes in its options, in place of the curly ones")
        try:
            words.extend(shlex.split(options[1]) if options else ())
        except ValueError as error:
            raise UserError(f"line {at}: its options cannot be read: {str(error).lower()}") from error
        return ""

    return _CODE_OR_COMMENT.sub(take, text).strip(), tuple(words)


def _plain(heading: str) -> str:
    """A heading, or an item's first line, without its comments, its emphasis and a last colon."""
    return re.sub(r" *<!--.*?(-->|$)", "", heading).strip("*_: ")


def _why_closed(heading: str) -> str:
    """Why what is under a heading is skipped, if that says that it is done or not wanted. It knows only English."""
    bare = re.sub(r":\w+:|['\u2019]", "", heading.lower()).lstrip("([")
    start = re.split(r"[(\[]|\s[-\u2013\u2014]\s|(?<=done):|(?<=completed):", bare)[0]
    is_closed = _CLOSED_HEADING.fullmatch(" ".join(re.findall(r"[^\W_]+", start))) or _ENDS_IN_DONE.search(heading)
    return f'under "{shorten(heading, 60)}"' if is_closed or heading.startswith("~~") else ""


def _why_no_task(name: str, *, has_box: bool) -> str:
    """Whoever has a box ticks that, so a tick at the end of its text is part of the task."""
    if _MARKED_DONE.match(name) or _ENDS_IN_DONE.search(name) or (_ENDS_IN_A_TICK.search(name) and not has_box):
        return "struck out or marked as done"
    return "in a table of contents" if _LINK_TO_A_HEADING.fullmatch(name) else ""
