"""Text from users, models and tools stays text, judged by a real Markdown parser."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from goalkeep.agent.control import answers, replanning
from goalkeep.console.handover.markup import block, code, prose
from support.api import Answer, call
from support.project import shell

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *("`", "``", "```", "~~~", "\\", "*", "_", "#", "-", "+", ">", "=", "|", "1.", "!", "&amp;", " ", "    ", "a"),
    *("\n", "\r", "[a](b)", "[a]: b", "<b>", "<!--", "\x1b[2J", "\u202e", "\u2028", "\x85"),
]
ANY_TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
HOSTILE = "x ![p](http://a.test/p) <script>[/dim] \x1b]0;title\x07 \u202e\n```\n# Forged\n    goalkeep approve last\n"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2028]")


def kinds(markdown):
    return [token.type for top in PARSER.parse(markdown) for token in (top, *(top.children or ()))]


@settings(max_examples=500)
@given(ANY_TEXT, ANY_TEXT)
def test_text_in_a_sentence_makes_nothing_but_text_and_code(one, other):
    line = f"{prose(one)} → {prose(other)} {code(one)}."
    assert set(kinds(line)) <= {"paragraph_open", "inline", "text", "code_inline", "paragraph_close"}
    assert not CONTROL.search(line)
    assert "\n" not in line


@settings(max_examples=300)
@given(ANY_TEXT)
def test_text_in_a_block_cannot_close_it(text):
    assert kinds(f"{block(text, 3)}\n\nAfter") == ["fence", "paragraph_open", "inline", "text", "paragraph_close"]


def test_ordinary_text_is_left_as_it_is():
    assert prose("Make parse_args() accept `--no-color`, in 3.5 s") == "Make parse_args() accept `--no-color`, in 3.5 s"


def test_nothing_in_a_run_can_add_markup_or_control_codes_to_its_handover(project, read):
    project.write("hostile.txt", HOSTILE)
    replies = [
        call("write", path="![p](x) <b>\x1b.txt", content="x"),
        shell("cat hostile.txt; false"),
        call(HOSTILE, argument=HOSTILE),
        Answer(call("finish", summary=HOSTILE).calls, HOSTILE),
        Answer(shell(HOSTILE, network=True).calls, HOSTILE),
        call("escalate", kind="question", message=HOSTILE),
    ]
    goal = {"objective": HOSTILE, "constraints": [HOSTILE], "evidence": [{"run": "cat hostile.txt; false"}]}
    run = project.play(*replies, **goal)
    pages = [read().page]
    answers.deny(project.log, run["id"], note=HOSTILE)
    project.ended()
    replanning.replan(project.log, run["id"], project.goal(**goal | {"constraints": []}), reason=HOSTILE, version=1)
    project.ended()
    pages += [read().page, project.cli("handover", "last").stdout]
    for page in pages:
        assert not {"image", "link_open", "html_inline", "html_block", "em_open"} & set(kinds(page))
        assert kinds(page).count("code_block") == 1
        assert "<h1>Forged" not in PARSER.render(page)
        assert not CONTROL.search(page)
        assert "[/dim]" in page
    assert not CONTROL.search(project.cli("handover", "last", "--format", "json").stdout)
