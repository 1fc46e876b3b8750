import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkeep.agent.workers.tools import read, search
from goalkeep.agent.workers.tools.dispatch import RESULT_LIMIT
from support.api import call


def test_file_reads_the_same_however_it_was_saved(worker, project):
    saved = [b"one\ntwo\n", b"one\r\ntwo\r\n", b"\xef\xbb\xbfone\r\ntwo", b"one\r\ntwo\n"]
    for number, data in enumerate(saved):
        project.write(f"{number}.txt", data)
    results = worker(*(call("read", path=f"{number}.txt") for number in range(len(saved))))
    assert [result.text for result in results] == ["1\tone\n2\ttwo"] * len(saved)


def test_odd_files_get_a_plain_answer(worker, project):
    project.write("empty", "")
    project.write("picture.png", b"\x89PNG\0\0")
    project.write("wide.txt", "text".encode("utf-16"))
    project.write("latin.txt", b"caf\xe9\n")
    (project.workspace / "loop").symlink_to("loop")
    answers = {
        "empty": (True, "The file is empty."),
        "latin.txt": (True, "1\tcaf\ufffd"),
        "picture.png": (False, "binary"),
        "wide.txt": (False, "not UTF-8"),
        "pipe": (False, "not a regular file"),
        "loop": (False, "does not exist"),
        "absent.py": (False, "does not exist"),
        "": (False, "is empty"),
        "a\0b": (False, "null"),
        "x" * 5000: (False, "xxx"),
    }
    _, *results = worker(call("shell", command="mkfifo pipe"), *(call("read", path=path) for path in answers))
    assert worker.run["status"] == "impossible"
    for (ok, said), result in zip(answers.values(), results, strict=True):
        assert (result.ok, said in result.text, len(result.text) < 300) == (ok, True, True), result.text


def test_long_file_is_read_a_page_at_a_time(worker, project):
    project.write("long.txt", "".join(f"line {number} {'-' * 100}\n" for number in range(1, 5001)))
    first, some, beyond = worker(
        call("read", path="long.txt"),
        call("read", path="long.txt", start=4000, lines=2),
        call("read", path="long.txt", start=5001),
    )
    assert len(first.text) < RESULT_LIMIT
    assert re.search(r"read from start=\d+\]$", first.text)
    assert re.findall(r"line (\d+)|start=(\d+)", some.text) == [("4000", ""), ("4001", ""), ("", "4002")]
    assert beyond.text == "The file ends before line 5001."


def test_line_of_megabytes_is_one_line_and_can_be_read_to_its_end(worker, project):
    project.write("bundle.js", "x" * 3_000_000 + "END\nsecond\n")
    head, tail = worker(call("read", path="bundle.js", lines=1), call("read", path="bundle.js", column=3_000_000))
    assert len(head.text) < RESULT_LIMIT
    assert head.text.endswith("start=1, column=11001]")
    assert tail.text == "1\txEND\n2\tsecond"


def test_a_notebooks_plot_does_not_stop_a_page(worker, project):
    project.write("plot.ipynb", f"before\n{'A' * 200_000}\nafter\n")
    page = worker.once(call("read", path="plot.ipynb")).text
    assert page.endswith("read from start=2, column=501]\n3\tafter")


@given(st.lists(st.text("ab é", max_size=70), min_size=1, max_size=8), st.sampled_from(["\n", "\r\n"]))
def test_following_the_last_line_of_each_page_gives_the_whole_file(lines, ending):
    seen, position = {}, {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(read, "PAGE_CHARACTERS", 20)
        while True:
            page = read._page(io.StringIO(ending.join([*lines, ""])), read.Read("file", **position))
            for number, text in re.findall(r"(?m)^(\d+)\t(.*)$", page):
                seen[number] = seen.get(number, "") + text
            if not (position := {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", page)}):
                break
    assert list(seen.values()) == lines


def test_secrets_are_neither_listed_nor_read_nor_found(worker, project):
    project.write(".env", "TOKEN=hunter2hunter2\n")
    project.write(".env.example", "TOKEN=\n")
    (project.workspace / "alias").symlink_to(".env")
    results = listing, direct, linked, found = worker(
        call("read", path="."), call("read", path=".env"), call("read", path="alias"), call("search", pattern="TOKEN")
    )
    assert listing.text == ".env.example, alias, numbers_lib.py, tests/"
    assert not direct.ok
    assert not linked.ok
    assert found.text == ".env.example:1: TOKEN="
    assert not any("hunter2" in result.text for result in results)


def test_reading_outside_the_workspace_is_an_error_and_the_run_goes_on(worker, project):
    outside = project.root / "private.txt"
    outside.write_text("not for the worker")
    (project.workspace / "link").symlink_to(outside)
    results = worker(*(call("read", path=path) for path in ("../private.txt", str(outside), "link")))
    assert not any(result.ok or "not for the worker" in result.text for result in results)
    assert worker.run["status"] == "impossible"


def test_search_takes_globs_as_models_write_them(worker, project):
    for name in ("src/a.js", "src/deep/b.ts", "c.md"):
        project.write(name, "first\r\nneedle\r\n")
    expected = {
        "": ["c.md", "src/a.js", "src/deep/b.ts"],
        ".": ["c.md", "src/a.js", "src/deep/b.ts"],
        "*.md": ["c.md"],
        "./src": ["src/a.js", "src/deep/b.ts"],
        "**/*.{js,ts}": ["src/a.js", "src/deep/b.ts"],
        f"{project.workspace}/src/*.js": ["src/a.js"],
    }
    results = worker(*(call("search", pattern="^needle$", glob=glob) for glob in expected))
    for names, result in zip(expected.values(), results, strict=True):
        assert sorted(result.text.splitlines()) == [f"{name}:2: needle" for name in names]


def test_search_says_when_there_is_nothing_too_much_or_a_bad_pattern(worker, project):
    project.write("many.txt", "hit\n" * 500)
    project.write("blob.bin", b"\0only here")
    nothing, much, bad = worker(*(call("search", pattern=pattern) for pattern in ("only here", "hit", "double(")))
    assert nothing.ok
    assert nothing.text == "Nothing matches /only here/."
    assert len(much.text.splitlines()) == 101
    assert "narrow" in much.text
    assert not bad.ok
    assert "backslash" in bad.text


def test_search_that_would_never_end_times_out(worker, project, monkeypatch):
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0.2)
    project.write("as.txt", "a" * 60 + "b")
    result = worker.once(call("search", pattern="(a+)+$"))
    assert not result.ok
    assert "timed out" in result.text
