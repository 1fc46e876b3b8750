import os
import resource
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from goalkeep.agent.files.disk import DRAFT
from goalkeep.agent.files.snapshots import EMPTY_TREE, limits, objects
from goalkeep.agent.files.snapshots import survey as surveying
from goalkeep.store.errors import UserError
from support.trees import Folder, commit_all, contents, git, plant

# Few enough that two trees often use one name for a file, a folder and a symlink.
NAMES = st.sampled_from(
    ["a", "a.b", "a-", "a b ", "-rf", "é", "e\u0301", "line\nbreak", 'q"\\*', "\udcff\udcfe", "n" * 255, ".gitignore"]
)
FILES = st.tuples(
    st.binary(max_size=20) | st.sampled_from([b"*\n", b"one\r\ntwo\r\n", b"blob 0\0"]),
    st.sampled_from([0o644, 0o755, 0o600, 0o444, 0o664, 0o4711]),
)
LINKS = st.sampled_from(["a", ".", "..", "/", "nowhere", "\udcff"]).map(Path)
TREES = st.dictionaries(
    NAMES,
    st.recursive(FILES | LINKS, lambda inner: st.dictionaries(NAMES, inner, max_size=3), max_leaves=6),
    max_size=5,
)


def replace_all(root, tree):
    shutil.rmtree(root)
    root.mkdir()
    plant(root, tree)


@contextmanager
def room_for(size):
    """Writing a larger file fails part of the way through, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@settings(max_examples=80)
@given(TREES, TREES)
@example({"a": {"a": {"a": b"deep"}}, "b": b"file", "c": Path("a")}, {"a": Path("c"), "b": {"b": b""}, "c": {"a": b""}})
def test_any_tree_is_restored_byte_for_byte_from_any_other(tmp_path_factory, first, second):
    folder = Folder(tmp_path_factory.mktemp("tree"), first)
    was, before = contents(folder.root), folder.snapshot()
    replace_all(folder.root, second)
    became, after = contents(folder.root), folder.snapshot()
    assert folder.snapshots.patched(before, folder.snapshots.changes(before, after)) == after

    for _ in range(2):  # twice is as once
        folder.go(after, before)
        assert (contents(folder.root), folder.snapshot()) == (was, before)
    folder.go(before, after)
    assert contents(folder.root) == became


def test_a_large_file_is_restored_whole(tmp_path):
    data = os.urandom(objects.CHUNK) + bytes(3 * objects.CHUNK + 1)
    folder = Folder(tmp_path, {"big": data})
    before = folder.snapshot()
    (folder.root / "big").unlink()
    folder.go(folder.snapshot(), before)
    assert (folder.root / "big").read_bytes() == data


def test_nested_repositories_keep_their_files_in_the_snapshot_and_their_git_data_untouched(tmp_path):
    folder = Folder(tmp_path, {".gitattributes": "* text=auto\n", "crlf": "a\r\n", "vendor/lib.py": "1", "new/x": "2"})
    commit_all(folder.root / "vendor")
    commit_all(folder.root)
    git(folder.root / "new", "init", "-q")
    plant(folder.root, {".gitignore": "ignored\n", "ignored": "mine"})
    was, before = contents(folder.root), folder.snapshot()
    stamps = {path: path.stat().st_ctime_ns for path in folder.root.glob("**/.git/**/*")}
    plant(folder.root, dict.fromkeys(["crlf", "vendor/lib.py", "new/x", "ignored"], "spoilt"))
    after = folder.snapshot()
    folder.snapshots.patch(before, after)

    assert sorted(folder.go(after, before)) == ["crlf", "ignored", "new/x", "vendor/lib.py"]
    assert contents(folder.root) == was
    assert stamps == {path: path.stat().st_ctime_ns for path in folder.root.glob("**/.git/**/*")}


def test_git_applies_a_patch(tmp_path):
    tree = {"text": "a\r\nb", "binary": b"\0\1", "run": ("x", 0o600), "gone": "1", "é \udcff": "odd", "link": Path("a")}
    folder = Folder(tmp_path, tree)
    before = folder.snapshot()
    replace_all(folder.root, {"text": "a\r\nc", "binary": b"\0\2", "run": ("x", 0o755), "é \udcff/x": "", "link": "1"})
    plant(copy := tmp_path / "copy", tree)
    git(copy, "apply", input=folder.snapshots.patch(before, folder.snapshot()), umask=0o022)
    assert contents(copy) == contents(folder.root)


def test_an_edit_that_keeps_the_size_and_the_modification_time_is_seen(tmp_path, monkeypatch):
    folder = Folder(tmp_path, {"a": "1"})
    time.sleep(0.02)  # past the kernel's tick
    monkeypatch.setattr(time, "time_ns", lambda: 2**62)  # so every file counts as long settled
    before, status = folder.snapshot(), (folder.root / "a").stat()
    (folder.root / "a").write_text("2")
    os.utime(folder.root / "a", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert folder.snapshot() != before


def test_a_restored_file_has_a_fresh_modification_time(tmp_path):
    folder = Folder(tmp_path, {"a": "1"})
    os.utime(folder.root / "a", (1, 1))
    before = folder.snapshot()
    plant(folder.root, {"a": "2"})
    edited = (folder.root / "a").stat().st_mtime_ns
    folder.go(folder.snapshot(), before)
    assert (folder.root / "a").stat().st_mtime_ns >= edited


def test_what_a_person_saved_since_the_snapshot_is_left_alone(tmp_path):
    folder = Folder(tmp_path, {"edited": "old", "deleted": "old", "folder": "old", "plain": "old"})
    before = folder.snapshot()
    replace_all(folder.root, {"edited": "new", "added": "new", "plain": "new"})
    after = folder.snapshot()
    theirs = {"edited": "theirs", "added": "theirs", "deleted": "theirs", "folder/.env": "theirs"}
    plant(folder.root, theirs)
    assert folder.go(after, before) == ["plain"]
    assert {(folder.root / path).read_text() for path in theirs} == {"theirs"}


def test_a_save_in_the_middle_of_a_restore_wins(tmp_path, monkeypatch):
    folder = Folder(tmp_path, {"a": "old"})
    before = folder.snapshot()
    plant(folder.root, {"a": "new"})
    after = folder.snapshot()
    monkeypatch.setattr(os, "fsync", lambda _: plant(folder.root, {"a": "theirs"}))
    assert folder.go(after, before) == []
    assert contents(folder.root) == {"a": (b"theirs", 0o644)}


def test_a_restore_writes_nothing_through_a_symlink(tmp_path):
    folder = Folder(tmp_path, {"sub/a": "old", "sub/b": "old"})
    before = folder.snapshot()
    replace_all(folder.root, {"sub/b": "new", "sub/c": "new"})
    after = folder.snapshot()
    (folder.root / "sub").rename(decoy := tmp_path / "decoy")
    (folder.root / "sub").symlink_to(decoy)
    folder.go(after, before)
    assert contents(decoy) == dict.fromkeys("bc", (b"new", 0o644))


def test_caches_a_pipe_and_a_crashs_draft_are_not_in_the_way(tmp_path):
    folder = Folder(tmp_path, {"a": "1", "b": "2"})
    was, before = contents(folder.root), folder.snapshot()
    replace_all(folder.root, {"a/deep/__pycache__/x.pyc": ""})
    os.mkfifo(folder.root / "b")
    after = folder.snapshot()
    plant(folder.root, {DRAFT: "half"})
    folder.go(after, before)
    assert contents(folder.root) == was


def test_a_restore_removes_the_folders_that_it_empties_and_no_other(tmp_path):
    folder = Folder(tmp_path, {"private/a": "1"})
    (folder.root / "private").chmod(0o700)
    before = folder.snapshot()
    (folder.root / "private/a").rename(folder.root / "private/b")
    plant(folder.root, {"new/deep/c": "2"})
    folder.go(folder.snapshot(), before)
    assert [(path.name, path.stat().st_mode & 0o777) for path in folder.root.iterdir()] == [("private", 0o700)]


def test_a_folder_made_read_only_does_not_stop_a_restore(as_a_user):
    folder = Folder(as_a_user, {"tests/a": "old"})
    was, before = contents(folder.root), folder.snapshot()
    plant(folder.root, {"tests/a": "new", "tests/b": "new"})
    (folder.root / "tests").chmod(0o555)
    folder.go(folder.snapshot(), before)
    assert contents(folder.root) == was
    assert (folder.root / "tests").stat().st_mode & 0o777 == 0o555


@pytest.mark.parametrize("path", ["sub", "sub/file"])
def test_what_becomes_unreadable_is_named_and_never_taken_for_deleted(as_a_user, path):
    folder = Folder(as_a_user, {"sub/file": "1", "locked": ("1", 0)})
    before = folder.snapshot()
    assert folder.layout.large_ignored == ("locked",)
    mode = (folder.root / path).stat().st_mode
    (folder.root / path).chmod(0)
    with pytest.raises(UserError, match=f"{path}/?: Permission denied. Make it readable"):
        folder.snapshot()
    (folder.root / path).chmod(mode)
    assert folder.snapshot() == before


def test_a_full_disk_spoils_neither_the_store_nor_the_workspace(tmp_path):
    old, new = os.urandom(50_000), os.urandom(50_000)
    folder = Folder(tmp_path, {"big": old})
    before = folder.snapshot()
    plant(folder.root, {"big": new} | {f"sub{number}/small": str(number) for number in range(8)})
    stored = contents(folder.snapshots.folder)
    with room_for(10_000), pytest.raises(UserError, match="No snapshot can be saved in"):
        folder.snapshot()
    assert contents(folder.snapshots.folder) == stored

    became, after = contents(folder.root), folder.snapshot()
    with room_for(10_000), pytest.raises(OSError):
        folder.go(after, before)
    assert contents(folder.root) == {"big": (new, 0o644)}
    folder.go(after, before)
    assert contents(folder.root) == {"big": (old, 0o644)}
    folder.go(before, after)
    assert contents(folder.root) == became


def test_every_object_and_its_name_are_on_the_disk_before_a_snapshot_is_returned(tmp_path, monkeypatch):
    folder, synced = Folder(tmp_path, {"a": "1", "sub/b": "2"}), set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    folder.snapshot()
    stored = list(folder.snapshots.folder.glob("objects/??/*"))
    assert len(stored) == 4
    assert synced == {path.stat().st_ino for file in stored for path in (file, *file.parents[:2])}


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:9] + b"?" + data[10:], lambda _: b""])
def test_a_damaged_object_is_never_written_over_a_file(tmp_path, damage):
    folder = Folder(tmp_path, {"a": "the old text"})
    before = folder.snapshot()
    sha = folder.snapshots.find(before, "a").sha
    stored = folder.snapshots.folder / "objects" / sha[:2] / sha[2:]
    stored.write_bytes(damage(stored.read_bytes()))
    plant(folder.root, {"a": "new"})
    with pytest.raises(UserError, match="is damaged"):
        folder.go(folder.snapshot(), before)
    assert contents(folder.root) == {"a": (b"new", 0o644)}


def test_letting_go_of_one_snapshot_keeps_all_of_another(tmp_path):
    folder = Folder(tmp_path, {"sub/shared": "1", "own": "2"})
    first = folder.snapshot()
    dropped = folder.snapshots.find(first, "own").sha
    plant(folder.root, {"own": "3"})
    was, second = contents(folder.root), folder.snapshot()
    folder.snapshots.prune(lambda: [second])
    replace_all(folder.root, {})
    folder.go(EMPTY_TREE, second)
    assert contents(folder.root) == was
    assert not folder.snapshots.objects.holds(dropped)


def test_paths_are_sorted_into_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(surveying, "LARGE_BYTES", 100)
    kept = {
        ".gitignore": "data/\n*.bin\n",
        "tracked": "x" * 200,
        "small.bin": "",
        ".env.example": "",
        "loop": Path("loop"),
    }
    left_out = [
        "env/pyvenv.cfg",
        "web/node_modules/x",
        "target/CACHEDIR.TAG",
        "__pycache__/x",
        "web/.env.local",
        ".git/x",
    ]
    folder = Folder(tmp_path, kept | dict.fromkeys(left_out, "") | {"data/deep/x": "x" * 200, "large.bin": "x" * 200})
    assert folder.snapshots.paths(folder.snapshot()) == sorted(kept)
    assert folder.layout.dependencies == ("env", "web/node_modules")
    assert (folder.layout.caches, folder.layout.large_ignored) == (("target",), ("data", "large.bin"))


def test_a_file_past_the_limit_is_refused_unread_unless_it_is_ignored(tmp_path):
    folder = Folder(tmp_path, {"a": "1", "huge": ""})
    os.truncate(folder.root / "huge", limits.MAX_FILE_BYTES + 1)
    with pytest.raises(UserError, match="huge is larger than the limit of 1 GB"):
        folder.snapshot()
    assert not list(folder.snapshots.folder.glob("objects/*/*"))
    plant(folder.root, {".gitignore": "huge*\n"})
    folder.snapshot()
    os.link(folder.root / "huge", folder.root / "huge-later")
    with pytest.raises(UserError, match="huge-later is larger"):
        folder.snapshot()


def test_too_many_files_are_refused_at_the_start_and_later(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 20)
    monkeypatch.setattr(surveying, "LARGE_FILES", 5)
    many = {f"{number % 6}/{number}": "" for number in range(30)}
    folder = Folder(tmp_path, {"many": many})
    with pytest.raises(UserError, match="more than the limit of 20 files"):
        folder.snapshot()
    plant(folder.root, {".gitignore": "many\n"})
    assert folder.snapshots.paths(folder.snapshot()) == [".gitignore"]
    plant(folder.root, {"more": many})
    with pytest.raises(UserError, match="more than the limit"):
        folder.snapshot()


def test_folders_nested_past_the_limit_are_refused(tmp_path):
    with pytest.raises(UserError, match="nested deeper"):
        Folder(tmp_path, {"d/" * (limits.MAX_DEPTH + 1) + "file": ""}).snapshot()
