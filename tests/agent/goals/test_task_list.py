import random
from contextlib import suppress

import pytest

from goalkeep.agent.goals.task_list import read_items
from goalkeep.store.errors import UserError


def tasks(text):
    return [item for item in read_items(text) if not item.is_ticked and not item.skipped]


def texts(text):
    return [task.text for task in tasks(text)]


@pytest.mark.parametrize(
    "text",
    [
        "- Add a\n- Add b\n",
        "\ufeff# Tonight\r\n\r\nSome words.\r\n\r\n* [ ] Add a\r\n* [x] Done\r\n  - under it\r\n\r\n+ [] Add b",
        "1. Add a\r2) ~~Dropped~~\r10. Add b\r\rA closing paragraph.\r",
        "\t-[ ] Add a\n\t•\u00a0[ ] Add b\n\t- [✔️] Done\n\t- [ ] ~~Dropped~~\n\t- [ ]\n",
        "---\ntags:\n- todo\n---\n-Add a\n* * *\n```\n- code\n```\n<!--\n- later\n-->\n - Add b\n## Next\n**Bold**\n",
        "```a``` is no fence\n- Add a\n\n````md\n```\n- code\n```\n````\n~~~\n```\n~~~\n- ✅ Done\n- Add b\n",
        "Why:\n- Cheaper\n\n- Backend\n    - [ ] Add a\n- [x] Parser\n  - [x] Old\n    - [ ] Add b\n",
        "- [x] Parser\n\t\t- [ ] Add a\n\t\t- [x] Old\n\t\t- [ ] Add b\n",
        "[ ] Add a\n[x] Old\n☐ Add b\n☑ Old\n",
        "- \\[ \\] Add a\n- \\[x\\] Old\n\x1b[32m- [ ] Add b\x1b[0m <!-- a note -->\n",
        "- [Now](#now)\n\n## Now\n- Add a\n\n> - Quoted\n\n- Old (done)\n- Done\n  - Old\n- Add b\n",
        "- Add a\nDone:\n- Old\n\nThese are the things that are left.\n\n- Add b\n\n**Won't fix**\n\n- Old\n",
        "- [ ] Add a\n\n<details>\n<summary>Completed</summary>\n- [ ] Old\n</details>\n\n- [ ] Add b\n",
        "1.Add a\n2.Add b\n3. Old - done\n4. Done: old\n5. Old @done\n6. Old ✅\n",
        "- - [ ] Add a\n- - [x] Old\n- **[x] Old**\n- [ ] Add b\n",
        "Done\n====\n- [-] Old\n### May\n- [ ] Old\n\n#Next\n- [ ] Add a\n- [ ] Add b\n",
    ],
)
def test_lists_as_people_keep_them(text):
    assert texts(text) == ["Add a", "Add b"]


@pytest.mark.parametrize(
    "heading",
    [
        *("DONE", "✅ Completed tasks", "Won\u2019t do", "Done (May)", "Shipped in 1.2", "Done / Cancelled"),
        *("3. Archive:", "[Done]", "Done: May", "Done May 2025", "Phase 1 (done)", "Sprint 3 - Completed", "v1: DONE"),
    ],
)
def test_a_section_that_is_closed_is_skipped(heading):
    assert texts(f"## {heading}\n- [ ] Old\n## Next\n- [ ] New") == ["New"]


@pytest.mark.parametrize(
    "heading", ["Not done", "Done button", "Fixed-width fonts", "Complete this week", "Archive page", "To be done"]
)
def test_a_heading_that_only_sounds_closed_is_not(heading):
    assert texts(f"## {heading}\n- [ ] New") == ["New"]


@pytest.mark.parametrize("task", ["[ui] Add a", "(maybe) Add a", "Mark passed rows with ✅", "Add a state: done"])
def test_an_open_box_is_a_task_however_its_text_begins_or_ends(task):
    assert texts(f"- [ ]{task}\n- [x] Old") == [task]


def test_a_comment_may_have_three_hyphens():
    assert tasks("- Add a <!--- goalkeep: --usd 1 --->")[0].options == ("--usd", "1")


def test_a_task_keeps_what_is_under_it():
    text = "1. Add a\n  - with docs\n\n  ```\n  - x\n  ```\n- [b](b.md) is\nwrapped\n- Fix this:\n\n```\ntrace\n```\n"
    assert texts(text) == [
        "Add a\n- with docs\n\n```\n- x\n```",
        "[b](b.md) is\nwrapped",
        "Fix this:\n\n```\ntrace\n```",
    ]


def test_no_open_box_is_lost_however_the_lines_around_it_are_written():
    chance = random.Random(1)
    others = ["", "", "## Cart", "## Done", "Later:", "- [x] Old", "1. Note", "words", "---", "<br>", "<!-- note -->"]
    read = 0
    for _ in range(300):
        boxes = [f"{chance.choice(['- ', '* ', '12. ', '-', ''])}[ ] Task {letter}" for letter in "abcd"]
        lines = chance.sample([*boxes, *others], 12)
        text = "\n".join(chance.choice(["", "", " ", "  ", "\t", "\t\t"]) + line for line in lines)
        with suppress(UserError):
            found = "\n".join(item.text for item in read_items(text) if not item.is_ticked)
            assert found.count("Task") == text.count("Task"), text
            read += 1
    assert read > 250


def test_boxes_under_an_open_box_are_part_of_it():
    assert texts("- [ ] Add a\n  - [x] one\n  - [ ] two") == ["Add a\n- [x] one\n- [ ] two"]


def test_a_task_carries_its_headings_and_the_items_above_it():
    first, second = tasks("# Shop\n## Cart\n### Bugs\n- [ ] One\n## Invoice\n- [x] **Parser:**\n  - [ ] Two\n")
    assert (first.line, first.title, first.headings) == (4, "Shop", ("Cart", "Bugs"))
    assert (second.line, second.title, second.headings) == (7, "Shop", ("Invoice", "Parser"))


def test_a_comment_gives_options_unless_it_is_code():
    (task,) = tasks('- Show `<!-- goalkeep: x -->` <!--goalkeep: --check "a b"-->\n  <!-- goalkeep:\n  --usd 2 -->')
    assert task.text == "Show `<!-- goalkeep: x -->`"
    assert task.options == ("--check", "a b", "--usd", "2")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("- [x] Done\n", "no open task"),
        ("- a\n  ```\n- b\n", "line 2: a block of code is never closed"),
        ("- a\n\n<!-- later\n- b\n", "line 3: a comment is never closed"),
        ("---\ntitle: x\n---\n- [-] Half", "line 4: it is not clear"),
        ("- a\n<!-- goalkeep: --usd 1 -->\n- b", "line 2: these options are in no task"),
        ("- Group <!-- goalkeep: --usd 1 -->\n  - [ ] a", "line 1: these options are in no task"),
        ("- a\n  <!-- goalkeep: --check 'make -->", "line 2: its options cannot be read"),
        ("- a <!-- goalkeep: --check \u201cmake\u201d -->", "line 1: use straight quotes"),
        ("- a\n- b <!\u2014 goalkeep: \u2014usd 1 \u2014>", "line 2: its options would be lost"),
        ("- a\n<<<<<<< HEAD\n- b\n=======\n- c\n>>>>>>> other", "line 2: it has a merge conflict"),
        ("-\0 \0A", "UTF-8"),
        ("- a\n" * 99_999, "limit"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_read_is_said(text, fault):
    with pytest.raises(UserError, match=fault):
        read_items(text)
