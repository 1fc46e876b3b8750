import pytest

from goalkeep.store.errors import UserError
from goalkeep.store.parsing.task_list import open_tasks


@pytest.mark.parametrize(
    "text",
    [
        "- Add a\n- Add b\n",
        "# Tonight\n\nSome words.\n\n* [ ] Add a\n* [x] Done\n  - under it\n\n+ [] Add b",
        "1. Add a\n2) [X] Done\n10. Add b\n\nA closing paragraph.\n",
        "\t-[ ] Add a\n\t•\u00a0Add b\n\t- [✔️] Done\n\t- ~~Dropped~~\n\t- [ ]\n",
        "---\ntags:\n- todo\n---\n-Add a\n***\n```\n- code\n```\n<!--\n- later\n-->\n - Add b\n## Next\n**Bold**\n",
        "```a``` is no fence\n- Add a\n\n````md\n```\n- code\n```\n````\n~~~\n```\n~~~\n- ✅ Done\n- Add b\n",
    ],
)
def test_lists_as_people_keep_them(text):
    assert open_tasks(text) == ["Add a", "Add b"]


def test_a_task_keeps_what_is_under_it():
    text = "1. Add a\n  - with docs\n\n  ```\n  - x\n  ```\n- [b](b.md) is\nwrapped\n"
    assert open_tasks(text) == ["Add a\n- with docs\n\n```\n- x\n```", "[b](b.md) is\nwrapped"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("- [x] Done\n", "no open task"),
        ("- a\n  ```\n- b\n", "never closed"),
        ("- [-] Half", "not clear"),
        ("-\0 \0A", "UTF-8"),
        ("- a\n" * 99_999, "limit"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_read_is_said(text, fault):
    with pytest.raises(UserError, match=fault):
        open_tasks(text)


def test_a_task_in_colour_is_not_lost():
    assert open_tasks("- [x] One\n\x1b[32m- [ ] Add a flag\x1b[0m\n") == ["Add a flag"]
