"""Turns files of a snapshot into a commit in the user's repository, without touching their index or their files."""

from __future__ import annotations

import stat
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from ....store.git import Git, join_fields
from ..git_plumbing import scratch_index, write_out
from ..snapshots import Node, Snapshots

Files = Mapping[str, Node | None]  # by their path from the top of the repository; None deletes one

_CONVERTING_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")
_PLAIN, _EXECUTABLE, _LINK = "100644", "100755", "120000"


def tree_with(git: Git, base: str, snapshots: Snapshots, files: Files, new_modes: Collection[str] = ()) -> str:
    """The git tree of the commit `base` with these files put in. `new_modes` are those whose mode the worker set."""
    with scratch_index(git) as (git, index):
        git.run("read-tree", base)
        present = {path: node for path, node in files.items() if node}
        blobs = _write_blobs(git, snapshots, present, index.parent)
        entries = [f"0 {'0' * len(base)}\t{path}" for path in files if path not in present]
        modes = {path: _git_mode(node) for path, node in present.items()}
        if git.ask("config", "--bool", "core.fileMode") == "false":  # the checkout's disk makes its modes up
            modes |= _committed_modes(git, [path for path in modes if modes[path] != _LINK and path not in new_modes])
        entries += [f"{modes[path]} {blobs[path]}\t{path}" for path in present]
        git.run("update-index", "-z", "--index-info", stdin=join_fields(entries))
        return git.text("write-tree")


def commit(git: Git, tree: str, parents: Iterable[str], message: str) -> str:
    """Writes a commit of the tree, and returns its id. No ref moves."""
    options = [word for parent in parents for word in ("-p", parent)]
    return git.text("commit-tree", *options, tree, stdin=message.encode(errors="replace"))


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
    rows = git.fields("ls-files", "--eol", "-z") if paths else []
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
