"""Three-way merges of commits. They only write objects: no file, index or ref of the user's is touched."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from ....store.errors import UserError
from ....store.git import Git, complaint, split_fields
from .commits import Entry, commit, differences, with_entries

_CONFLICT = 1  # git's exit codes
_UNKNOWN_OPTION = 129
_PROSE = re.compile(
    r"\.(md|markdown|mdx)\Z|(\A|/)(change_?log|changes|history|news|release[-_]?notes)(\.(txt|rst|adoc|org))?\Z",
    re.IGNORECASE,
)
_MARKER_SIZE = 43  # no file has such lines of its own
_BOTH_ADDED = re.compile(
    rb"^<{43} ours\r?\n((?:(?!\|{43}).*\n)*)\|{43} base\r?\n={43}\r?\n((?:(?!>{43}).*\n)*)>{43} theirs\r?\n",
    re.MULTILINE,
)
_HEADING = re.compile(rb"(\r?\n)*(#+ .*|.+\n[-=~]{3,}\r?)\n(\r?\n)*")  # with the blank lines around it


class Merged(NamedTuple):
    tree: str  # of no use if there are conflicts
    conflicts: list[str]


def merge(git: Git, base: str, ours: str, theirs: str) -> Merged:
    """Makes the change from `base` to `theirs` on `ours`, following renames.

    Where both only add lines at one place in a Markdown file or a changelog, both are kept, with ours first.
    """
    if ours == base:
        return Merged(git.tree_of(theirs), [])
    # merge-tree finds the base by ancestry, so both sides are given it as their parent.
    sides = [commit(git, f"{side}^{{tree}}", [base], "One side of a merge\n") for side in (ours, theirs)]
    done = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
    if done.returncode == _UNKNOWN_OPTION:  # before git 2.38
        return merge_by_file(git, base, ours, theirs, keep_both=True)
    fields = split_fields(done.stdout)
    if done.returncode not in (0, _CONFLICT) or not fields:
        raise UserError(f"git could not merge in {git.folder}: {complaint(done)}")
    merged = Merged(fields[0], fields[1:])
    if done.returncode == _CONFLICT:
        return _keep_both(git, base, ours, theirs, merged) if merged.conflicts else Merged("", ["a renamed folder"])
    return merged


def merge_by_file(git: Git, base: str, ours: str, theirs: str, *, keep_both: bool = False) -> Merged:
    """Merges each path on its own, so a file that one side has renamed conflicts with the other's change to it."""
    our_changes = differences(git, base, ours)
    their_changes = differences(git, base, theirs)
    entries: dict[str, Entry | None] = {}
    conflicts: list[str] = []
    for path, (old, new) in their_changes.items():
        if path not in our_changes or our_changes[path].new == new:
            entries[path] = new
        elif merged := _merge_file(git, old, our_changes[path].new, new, keep_both=keep_both and _is_prose(path)):
            entries[path] = merged
        else:
            conflicts.append(path)
    tree = with_entries(git, ours, entries)
    displaced = differences(git, ours, tree).keys() - entries.keys()  # by a file in place of a folder, or the reverse
    return Merged(tree, [*conflicts, *sorted(displaced)])


def _keep_both(git: Git, base: str, ours: str, theirs: str, merged: Merged) -> Merged:
    """Resolves the conflicts that are only two additions to prose."""
    our_changes = differences(git, base, ours)
    their_changes = differences(git, base, theirs)
    resolved: dict[str, Entry | None] = {}
    for path in filter(_is_prose, merged.conflicts):
        if path in our_changes and path in their_changes:
            old, new = their_changes[path]
            resolved[path] = _merge_file(git, old, our_changes[path].new, new, keep_both=True)
    conflicts = [path for path in merged.conflicts if not resolved.get(path)]
    if conflicts:
        return Merged(merged.tree, conflicts)
    return Merged(with_entries(git, merged.tree, resolved), [])


def _is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None


def _merge_file(
    git: Git, base: Entry | None, ours: Entry | None, theirs: Entry | None, *, keep_both: bool
) -> Entry | None:
    """A file with both changes in it, or None if they conflict."""
    if not (ours and theirs) or not all(entry.is_file for entry in (base or ours, ours, theirs)):
        return None
    mode = ours.mode if base and theirs.mode == base.mode else theirs.mode
    if base and base.sha in (ours.sha, theirs.sha):
        return Entry(mode, ours.sha if theirs.sha == base.sha else theirs.sha)
    versions = {"ours": ours, "base": base, "theirs": theirs}
    texts = {name: git.run("cat-file", "blob", entry.sha) if entry else b"" for name, entry in versions.items()}
    text = merge_texts(texts, keep_both=keep_both)
    if text is None:
        return None
    return Entry(mode, git.text("hash-object", "-w", "--stdin", stdin=text))


def merge_texts(texts: dict[str, bytes], *, keep_both: bool) -> bytes | None:
    """Merges the versions `ours`, `base` and `theirs`. None if they conflict, or are not text."""
    with tempfile.TemporaryDirectory(prefix="goalkeep-") as folder:
        for name, text in texts.items():
            # Otherwise a line that is added at the end would also change the line before it.
            Path(folder, name).write_bytes(_with_last_newline(text) if keep_both else text)
        options = "--stdout", "--quiet", "--diff3", f"--marker-size={_MARKER_SIZE}"
        done = Git(folder).attempt("merge-file", *options, "ours", "base", "theirs")
    if done.returncode == 0:
        return done.stdout
    if not keep_both:
        return None
    text, resolved = _BOTH_ADDED.subn(lambda hunk: _joined(hunk[1], hunk[2]), done.stdout)
    return text if resolved == done.returncode else None  # the code is the number of conflicts


def _joined(ours: bytes, theirs: bytes) -> bytes:
    """Two additions, one after the other. If both begin with the same headings, they share those."""
    shared = b""
    while (heading := _HEADING.match(ours, len(shared))) and theirs.startswith(shared + heading[0]):
        shared += heading[0]
    rest = theirs.removeprefix(shared)
    if not shared or _HEADING.match(rest):
        return ours + rest
    return _with_last_newline(ours.rstrip(b"\r\n"), like=ours) + rest


def _with_last_newline(text: bytes, like: bytes = b"") -> bytes:
    if not text or text.endswith(b"\n"):
        return text
    return text + (b"\r\n" if b"\r\n" in (like or text) else b"\n")
