"""Merges a run's change onto a commit. It only writes objects: no file, index or ref of the user's is touched."""

from __future__ import annotations

import os
import stat
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import Git, complaint, join_fields, split_fields
from ...store.records import FileChange
from ..files.branches.commits import Files, commit
from ..files.git_plumbing import scratch_index
from ..files.snapshots import Node, Snapshots

_CONFLICT, _UNKNOWN_OPTION = 1, 129  # git's exit codes


class Conflict(NamedTuple):
    paths: list[str]


def merge_onto(git: Git, tip: str, result: ev.BranchWritten) -> str | Conflict:
    """A commit on `tip` with the run's change and message, merged three ways from the run's own start."""
    if tip == result.parent:
        return result.commit
    # merge-tree finds the base by ancestry, so the tip's files are given the run's start as their parent.
    ours = commit(git, f"{tip}^{{tree}}", [result.parent], "The files to land on\n")
    done = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, result.commit)
    if done.returncode == _UNKNOWN_OPTION:
        tree = _merge_as_a_patch(git, tip, result)
    elif done.returncode in (0, _CONFLICT) and (fields := split_fields(done.stdout)):
        tree = Conflict(fields[1:]) if done.returncode else fields[0]
    else:
        raise UserError(f"git could not merge in {git.folder}: {complaint(done)}")
    return tree if isinstance(tree, Conflict) else commit(git, tree, [tip], _message(git, result.commit))


def changed_paths(git: Git, before: str, after: str) -> dict[str, str]:
    """git's letter for each path that differs between two commits, such as A for added and D for deleted."""
    fields = git.fields("diff-tree", "-r", "-z", "--no-renames", "--name-status", before, after)
    return dict(zip(fields[1::2], fields[::2], strict=True))


def changed_lines(git: Git, result: ev.BranchWritten) -> tuple[FileChange, ...]:
    rows = git.fields("diff-tree", "-r", "-z", "--no-renames", "--numstat", result.parent, result.commit)
    return tuple(
        FileChange(path, int(added.replace("-", "0")), int(removed.replace("-", "0")))  # a binary file has dashes
        for added, removed, path in (row.split("\t", 2) for row in rows)
    )


def files_between(git: Git, snapshots: Snapshots, before: str, after: str) -> Files:
    """The files that going from one commit to the other would write, as git would check them out."""
    changes = changed_paths(git, before, after)
    written = [path for path, letter in changes.items() if letter != "D"]
    with scratch_index(git) as (scratch, index), snapshots.objects.batch():
        folder = index.with_name("files")
        scratch.run("read-tree", after)
        scratch.run("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=join_fields(written))
        return dict.fromkeys(changes) | {path: _store(snapshots, folder / path) for path in written}


def _store(snapshots: Snapshots, file: Path) -> Node:
    if file.is_symlink():
        return Node(stat.S_IFLNK, snapshots.objects.put(os.fsencode(os.readlink(file))))  # noqa: PTH115 (as written)
    return Node(file.stat().st_mode, snapshots.objects.put_file(str(file)))


def _merge_as_a_patch(git: Git, tip: str, result: ev.BranchWritten) -> str | Conflict:
    """Merges with git before 2.38. It takes a file that has been renamed since for a conflict."""
    patch = git.run("diff-tree", "-p", "--binary", "--full-index", "--no-renames", result.parent, result.commit)
    with scratch_index(git) as (scratch, _):
        scratch.run("read-tree", tip)
        if scratch.attempt("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch).returncode == 0:
            return scratch.text("write-tree")
    theirs = changed_paths(git, result.parent, result.commit)
    return Conflict([path for path in changed_paths(git, result.parent, tip) if path in theirs])


def _message(git: Git, revision: str) -> str:
    return git.run("cat-file", "commit", revision).partition(b"\n\n")[2].decode(errors="replace")
