import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkeep.agent.tools.edit import LARGEST_EDIT, Edit, replacement
from support.api import call

BOM = b"\xef\xbb\xbf"


def edited(data, old, new):
    start, end, text = replacement(data, Edit("file", old, new))
    return data[:start] + text + data[end:]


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
        assert not result.ok and why in result.text
    assert project.read("f.py") == text


def test_edit_refuses_a_file_past_its_limit(worker, project):
    project.write("huge.txt", b"x" * LARGEST_EDIT + b"y")
    assert "16 MB" in worker.once(call("edit", path="huge.txt", old="y", new="z")).text


def test_write_makes_folders_and_writes_exactly_what_it_is_given(worker, project):
    content = "naïve\r\nmixed\nno ending"
    result = worker.once(call("write", path="new folder/-x $y.txt", content=content))
    assert result.ok and "3 lines" in result.text and project.read("new folder/-x $y.txt") == content


def test_rewritten_file_keeps_its_line_endings_and_byte_order_mark(worker, project):
    project.write("notes.txt", BOM + b"one\r\n")
    result = worker.once(call("write", path="notes.txt", content="one\ntwo\n"))
    assert project.read("notes.txt") == "\ufeffone\r\ntwo\r\n" and "CRLF" in result.text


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
    assert [result.ok for result in results] == [False] * 4 and worker.run["status"] == "impossible"
    assert not project.has("fresh") and project.read(".env") == "TOKEN=1\n"


@pytest.mark.parametrize("path", ["../out.txt", "way-out/out.txt", "~/out.txt", ".git/out.txt", ".venv/out.txt"])
def test_write_that_could_not_be_undone_is_a_refusal_that_cannot_be_approved(worker, project, monkeypatch, path):
    monkeypatch.setenv("HOME", str(project.root / "user"))
    project.write(".git/HEAD", "ref: refs/heads/main\n")
    project.write(".venv/lib.py", "")
    (project.workspace / "way-out").symlink_to(project.root)
    worker(call("write", path=path, content="x"))
    assert (worker.run["reason"], worker.run["pending"]) == ("refusal", None)
    assert not list(project.root.rglob("out.txt"))


@pytest.mark.usefixtures("tmp_is_the_runs_own")
def test_file_tools_and_commands_share_the_temporary_folder(worker, project):
    _, seen, back = worker(
        call("write", path="/tmp/goalkeep-note", content="one\n"),
        call("shell", command="echo two >> /tmp/goalkeep-note"),
        call("read", path="/tmp/goalkeep-note"),
    )
    assert seen.ok and back.text == "1\tone\n2\ttwo"
    assert len(list(project.home.state.rglob("goalkeep-note"))) == 1
