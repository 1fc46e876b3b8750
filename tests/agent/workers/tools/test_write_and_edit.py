import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkeep.agent.workers.tools.base import ToolError
from goalkeep.agent.workers.tools.edit import LARGEST_EDIT, Edit, apply_edit
from support.api import call

BOM = b"\xef\xbb\xbf"


def edited(data, old, new, **options):
    return apply_edit(data, Edit("file", old, new, **options)).data


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (b"a - b\r\nc\r\n", "-", "+", b"a + b\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nx", b"a\r\nx\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\r\nc\n", "b", "b\nx", b"a\nb\r\nx\r\nc\n"),
        (b"a\nb\r\nc\n", "c", "c\nx", b"a\nb\r\nc\nx\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (BOM + b"a\n", "a", "é", BOM + "é\n".encode()),
        (b"caf\xe9 = 1\n", "1", "2", b"caf\xe9 = 2\n"),
        (b"x = [a]\n", "[a]", r"\1\g<0>", b"x = \\1\\g<0>\n"),
    ],
)
def test_edit_leaves_every_other_byte_as_it_was(data, old, new, expected):
    assert edited(data, old, new) == expected


@given(*[st.text("ab \n", max_size=8)] * 5)
def test_edit_of_a_crlf_file_is_that_of_the_same_file_with_lf(before, left, right, after, new):
    def with_crlf(data):
        return data.replace(b"\n", b"\r\n")

    old = f"{left}OLD{right}"
    data = f"{before}{old}{after}\n".encode()
    assert edited(data, old, new) == f"{before}{new}{after}\n".encode()
    assert edited(with_crlf(data), old, new) == with_crlf(edited(data, old, new))


def test_edit_that_cannot_be_placed_changes_nothing_and_says_why(worker, project):
    text = "def f():\n\treturn 1\n\naaa = 1\n"
    project.write("f.py", text)
    said = {
        "1\n": "lines 2 and 4",
        "aa": "more than once",
        "def f():\n    return 1": "line 1 differs from it only in white space",
        "1\tdef f():": "Leave out the line numbers",
        "def g():": "copy the text exactly",
    }
    results = worker(*(call("edit", path="f.py", old=old, new="x") for old in said))
    for why, result in zip(said.values(), results, strict=True):
        assert not result.ok
        assert why in result.text
    assert project.read("f.py") == text


@pytest.mark.parametrize(
    ("line", "old", "hint"),
    [
        ("say(\u201chi\u201d)", 'say("hi")', "U+201C LEFT DOUBLE QUOTATION MARK where `old` has U+0022"),
        ("    a long line, with the price\xa0in the middle", "the price in", "U+00A0 NO-BREAK SPACE"),
        ("total = 1", "t\u043etal", "where `old` has U+043E CYRILLIC"),
        ("cafe\u0301 = 1", "first\ncaf\xe9 = 1", "U+0301 COMBINING"),
        ("zero\u200bwidth", "zerowidth", "U+200B ZERO WIDTH SPACE where `old` has nothing"),
    ],
)
def test_edit_that_misses_by_a_look_alike_names_the_line_and_the_character(line, old, hint):
    with pytest.raises(ToolError) as refusal:
        edited(f"first\n{line}\nlast\n".encode(), old, "x")
    assert "The nearest is line 2" in str(refusal.value)
    assert hint in str(refusal.value)


def test_edit_replaces_all_when_asked(worker, project):
    project.write("f.txt", "x\nold old\r\nold\n")
    result = worker.once(call("edit", path="f.txt", old="old", new="a\nb", replace_all=True))
    assert project.read("f.txt") == "x\na\r\nb a\r\nb\r\na\nb\n"
    assert "3 places, first at line 2" in result.text


def test_a_file_that_is_not_utf_8_takes_only_changes_that_spoil_no_byte(worker, project):
    files = {
        "latin": "café = 1\n".encode("latin-1"),
        "wide": "a = 1\n".encode("utf-16-le"),
        "sjis": "表".encode("sjis"),
    }
    for name, data in files.items():
        project.write(name, data)
    *refused, allowed = worker(
        call("edit", path="latin", old="1", new="é"),
        call("write", path="latin", content="caf\ufffd = 2\n"),
        call("edit", path="wide", old="1", new="22"),
        call("write", path="wide", content="a = 2\n"),
        call("edit", path="sjis", old="\\", new="/"),  # the second byte of its one character
        call("edit", path="latin", old="1", new="2"),
    )
    assert all("not UTF-8" in result.text and not result.ok for result in refused)
    assert allowed.ok
    assert {name: (project.workspace / name).read_bytes() for name in files} == files | {"latin": b"caf\xe9 = 2\n"}


def test_edit_refuses_a_file_past_its_limit(worker, project):
    project.write("huge.txt", b"x" * LARGEST_EDIT + b"y")
    assert "16 MB" in worker.once(call("edit", path="huge.txt", old="y", new="z")).text


def test_write_makes_folders_and_writes_exactly_what_it_is_given(worker, project):
    content = "naïve\r\nmixed\nno ending"
    result = worker.once(call("write", path="new folder/-x $y.txt", content=content))
    assert result.ok
    assert "3 lines" in result.text
    assert project.read("new folder/-x $y.txt") == content


def test_rewritten_file_keeps_its_line_endings_and_byte_order_mark(worker, project):
    project.write("notes.txt", BOM + b"one\r\n")
    result = worker.once(call("write", path="notes.txt", content="one\ntwo\n"))
    assert project.read("notes.txt") == "\ufeffone\r\ntwo\r\n"
    assert "CRLF" in result.text


def test_script_stays_executable_and_a_link_stays_a_link(worker, project):
    project.write("go.sh", "echo 1\n")
    (project.workspace / "go.sh").chmod(0o755)
    (project.workspace / "link.sh").symlink_to("go.sh")
    *_, ran = worker(
        call("write", path="link.sh", content="echo 2\n"),
        call("edit", path="go.sh", old="2", new="3"),
        call("shell", command="test -L link.sh && ./go.sh"),
    )
    assert ran.text == "3\n[exit 0]"


def test_write_that_makes_no_sense_is_an_error_result(worker, project):
    project.write(".env", "TOKEN=1\n")
    paths = ("tests", "fresh/", "numbers_lib.py/inner.txt", ".env")
    results = worker(*(call("write", path=path, content="x") for path in paths))
    assert [result.ok for result in results] == [False] * 4
    assert worker.run["status"] == "impossible"
    assert not project.has("fresh")
    assert project.read(".env") == "TOKEN=1\n"


@pytest.mark.parametrize("path", ["../out.txt", "way-out/out.txt", "~/out.txt", ".git/out.txt"])
def test_write_that_could_not_be_undone_is_a_refusal_that_cannot_be_approved(worker, project, monkeypatch, path):
    monkeypatch.setenv("HOME", str(project.root / "user"))
    project.write(".git/HEAD", "ref: refs/heads/main\n")
    (project.workspace / "way-out").symlink_to(project.root)
    worker(call("write", path=path, content="x"))
    assert (worker.run["reason"], worker.run["pending"]) == ("refusal", None)
    assert not list(project.root.rglob("out.txt"))


def test_only_commands_write_in_a_dependency_folder(worker, project):
    project.write(".venv/lib.py", "")
    assert "Only commands write there" in worker.once(call("write", path=".venv/out.txt", content="x")).text
    assert not list(project.root.rglob("out.txt"))


@pytest.mark.usefixtures("tmp_is_the_runs_own")
def test_file_tools_and_commands_share_the_temporary_folder(worker, project):
    _, seen, back = worker(
        call("write", path="/tmp/goalkeep-note", content="one\n"),
        call("shell", command="echo two >> /tmp/goalkeep-note"),
        call("read", path="/tmp/goalkeep-note"),
    )
    assert seen.ok
    assert back.text == "1\tone\n2\ttwo"
    assert len(list(project.home.state.rglob("goalkeep-note"))) == 1
