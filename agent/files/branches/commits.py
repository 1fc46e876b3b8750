"""Carries files between snapshots and commits in the user's repository, without touching their index or their files."""

import os
import stat
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ....store.git import SUBMODULE_MODE, Git, join_fields, parse_numstat
from ....store.records import FileChange
from ..git_plumbing import scratch_index, write_out
from ..snapshots import Change, Node, Snapshots

Files = Mapping[str, Node | None]  # by their path from the top of the repository; None deletes one

_CONVERTING_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")
_MOST_ARGUMENTS = 500
_PLAIN = "100644"
_EXECUTABLE = "100755"
_LINK = "120000"


class Entry(NamedTuple):
    """What a git tree has at a path."""

    mode: str
    sha: str

    @property
    def is_file(self) -> bool:
        return self.mode in (_PLAIN, _EXECUTABLE)

    @property
    def is_submodule(self) -> bool:
        return self.mode == SUBMODULE_MODE


class Difference(NamedTuple):
    old: Entry | None
    new: Entry | None


def differences(git: Git, before: str, after: str) -> dict[str, Difference]:
    """The paths that differ between two commits or trees."""
    fields = git.fields("diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", before, after)
    found: dict[str, Difference] = {}
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_sha, new_sha, letter = about.removeprefix(":").split()
        old = None if letter == "A" else Entry(old_mode, old_sha)
        new = None if letter == "D" else Entry(new_mode, new_sha)
        found[path] = Difference(old, new)
    return found


def changed_lines(git: Git, before: str, after: str) -> tuple[FileChange, ...]:
    counts = parse_numstat(git.run("diff-tree", "-r", "-z", "--no-renames", "--numstat", before, after))
    return tuple(FileChange(path, added, removed) for path, (added, removed) in counts.items())


def tree_with(git: Git, base: str, snapshots: Snapshots, files: Files, new_modes: Collection[str] = ()) -> str:
    """The git tree of `base` with these files put in. `new_modes` are those whose mode the worker set."""
    with scratch_index(git.offline()) as (git, index):
        git.run("read-tree", base)
        present = {path: node for path, node in files.items() if node}
        blobs = _write_blobs(git, snapshots, present, index.parent)
        modes = {path: _git_mode(node) for path, node in present.items()}
        if git.ask("config", "--bool", "core.fileMode") == "false":  # the checkout's disk makes its modes up
            modes |= _committed_modes(git, [path for path in modes if modes[path] != _LINK and path not in new_modes])
        entries = {path: Entry(modes[path], blobs[path]) for path in present}
        return _write_tree(git, base, dict.fromkeys(files) | entries)


def with_entries(git: Git, base: str, entries: Mapping[str, Entry | None]) -> str:
    """The git tree of `base` with these entries put in. None deletes one."""
    with scratch_index(git.offline()) as (git, _):
        git.run("read-tree", base)
        return _write_tree(git, base, entries)


def checked_out(git: Git, snapshots: Snapshots, commit: str, paths: Collection[str]) -> list[Change]:
    """The changes that put these files of a commit into a snapshot, as git would check them out."""
    if not paths:
        return []
    with scratch_index(git) as (scratch, index), snapshots.objects.batch():
        folder = index.with_name("files")
        scratch.run("read-tree", commit)
        scratch.run("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=join_fields(paths))
        return [Change(path, None, store_file(snapshots, folder / path)) for path in paths]


def changes_between(git: Git, snapshots: Snapshots, before: str, after: str) -> list[Change]:
    """What checking out `after` would do to the files of `before`. Submodules stay as they are."""
    changed = differences(git, before, after)
    deleted = [Change(path, None, None) for path, (_, new) in changed.items() if not new]
    written = [path for path, (_, new) in changed.items() if new and not new.is_submodule]
    return deleted + checked_out(git, snapshots, after, written)


def commit(git: Git, tree: str, parents: Iterable[str], message: str, *, signed: bool = False) -> str:
    """Writes a commit of the tree, and returns its id. No ref moves."""
    options = [word for parent in parents for word in ("-p", parent)]
    options += ["--gpg-sign"] if signed else ["--no-gpg-sign"]
    return git.text("commit-tree", *options, tree, stdin=message.encode(errors="replace"))


def _write_tree(git: Git, base: str, entries: Mapping[str, Entry | None]) -> str:
    """Puts the entries into the index, deletions first, and writes its tree. A partial clone lacks some blobs."""
    rows = [f"0 {'0' * len(base)}\t{path}" for path, entry in entries.items() if not entry]
    rows += [f"{entry.mode} {entry.sha}\t{path}" for path, entry in entries.items() if entry]
    git.run("update-index", "-z", "--index-info", stdin=join_fields(rows))
    return git.text("write-tree", "--missing-ok")


def store_file(snapshots: Snapshots, file: Path) -> Node:
    if file.is_symlink():
        return snapshots.put_link(os.readlink(file))  # noqa: PTH115 (as written)
    return Node(file.stat().st_mode, snapshots.objects.put_file(str(file)))


def _write_blobs(git: Git, snapshots: Snapshots, files: dict[str, Node], folder: Path) -> dict[str, str]:
    """Stores the files in the repository, and returns their ids. Only those that git may convert need a process."""
    unpacked = {path: write_out(snapshots, node, folder / str(n)) for n, (path, node) in enumerate(files.items())}
    converted = _converted(git, {path: file for path, file in unpacked.items() if not files[path].is_link})
    plain = [path for path in files if path not in converted]
    listed = "".join(f"{unpacked[path]}\n" for path in plain).encode()
    ids = git.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listed).split()
    # `--path` makes git run the filter in the checkout, where the worker cannot have changed its script.
    filtered = {path: git.text("hash-object", "-w", f"--path={path}", str(unpacked[path])) for path in converted}
    return dict(zip(plain, ids, strict=True)) | filtered


def _converted(git: Git, files: dict[str, Path]) -> set[str]:
    """The paths that have a filter, or line endings that git may normalise."""
    rows = git.fields("check-attr", "--stdin", "-z", *_CONVERTING_ATTRIBUTES, stdin=join_fields(files))
    by_attribute = {path for path, value in zip(rows[::3], rows[2::3], strict=True) if value != "unspecified"}
    with_crlf = {path for path, file in files.items() if path not in by_attribute and b"\r\n" in file.read_bytes()}
    return by_attribute | (with_crlf - _committed_with_crlf(git, with_crlf))


def _committed_with_crlf(git: Git, paths: set[str]) -> set[str]:
    """The files committed with CRLF. `git add` leaves their line endings alone, and `hash-object` would not."""
    pathspecs = [f":(literal){path}" for path in paths]
    rows: list[str] = []
    for first in range(0, len(pathspecs), _MOST_ARGUMENTS):
        rows += git.fields("ls-files", "--eol", "-z", "--", *pathspecs[first : first + _MOST_ARGUMENTS])
    return {row.partition("\t")[2] for row in rows if row.startswith(("i/crlf", "i/mixed"))}


def _git_mode(node: Node) -> str:
    if node.is_link:
        return _LINK
    return _EXECUTABLE if node.mode & stat.S_IXUSR else _PLAIN


def _committed_modes(git: Git, paths: list[str]) -> dict[str, str]:
    """The mode that the index has for each of these regular files. A new one is not executable."""
    rows = git.fields("ls-files", "--stage", "-z")
    executable = {row.partition("\t")[2] for row in rows if row.startswith(_EXECUTABLE)}
    return {path: _EXECUTABLE if path in executable else _PLAIN for path in paths}
