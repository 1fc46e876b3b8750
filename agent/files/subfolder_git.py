"""The `.git` of a workspace that lies below its repository's top, and may see nothing above itself.

The user's objects would show it the whole repository. So it gets a repository of its own, with its part of their
index, and one commit with its part of their HEAD.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ...store.git import SUBMODULE_MODE, Git, join_fields
from .own_git import GitFiles, excludes_of, filtered_paths, head_and_config

LARGEST_PACK = 200 << 20  # it is held in memory


def read_subfolder_git(git: Git, is_withheld: Callable[[str], bool]) -> GitFiles:
    """Writes nothing in the user's repository. A folder that git does not track, or a huge one, gets no files."""
    git = git.offline()

    def shown(rows: list[str]) -> list[str]:
        return [row for row in rows if not row.startswith(SUBMODULE_MODE) and not is_withheld(row.partition("\t")[2])]

    staged = shown(git.fields("ls-files", "--stage", "-z"))
    if not staged:
        return {}
    head = git.head()
    with tempfile.TemporaryDirectory(prefix="goalkeep-") as folder:
        own = Git(folder)
        git_dir = Path(folder, ".git")
        own.run("init", "--template=", f"--object-format={git.text('rev-parse', '--show-object-format')}")
        (git_dir / "objects/info/alternates").write_bytes(os.fsencode(git.path("objects")))
        commit = head and _commit_like(own, git, head, shown(git.fields("ls-tree", "-r", "-z", head)))
        _fill_index(own, staged)
        own.attempt("update-index", "--skip-worktree", "-z", "--stdin", stdin=join_fields(filtered_paths(git)))
        objects = own.run("rev-list", "--objects", "--indexed-objects", *filter(None, [commit]))
        own.run("pack-objects", "--window=0", ".git/objects/pack/pack", stdin=objects)
        packed = list(git_dir.glob("objects/pack/*"))
        if sum(file.stat().st_size for file in packed) > LARGEST_PACK:
            return {}
        files = {str(file.relative_to(git_dir)): file.read_bytes() for file in [*packed, git_dir / "index"]}
    branch = git.branch()
    if branch and commit:
        files["packed-refs"] = os.fsencode(f"{commit} {branch}\n")
    files["info/exclude"] = os.fsencode("".join(f"{rule}\n" for rule in _ignore_rules_from_above(git)))
    return files | head_and_config(git, branch, commit)


def _fill_index(own: Git, rows: list[str]) -> None:
    own.run("read-tree", "--empty")
    own.run("update-index", "-z", "--index-info", stdin=join_fields(rows))


def _commit_like(own: Git, git: Git, head: str, rows: list[str]) -> str:
    """A commit of these files, with the author, the date and the message of the user's."""
    _fill_index(own, rows)
    header, _, message = git.run("cat-file", "commit", head).partition(b"\n\n")
    people = [line for line in header.split(b"\n") if line.startswith((b"author ", b"committer "))]
    lines = [b"tree " + own.run("write-tree").strip(), *people, b"", message]
    return own.text("hash-object", "-t", "commit", "-w", "--literally", "--stdin", stdin=b"\n".join(lines))


def _ignore_rules_from_above(git: Git) -> Iterator[str]:
    """The rules of the lists outside the folder, the weakest first, as they would be written inside it."""
    way_down = Path(git.text("rev-parse", "--show-prefix")).parts
    lists = [(excludes_of(git), way_down)]
    for depth in range(len(way_down)):
        with suppress(OSError):
            above = git.folder.resolve().parents[len(way_down) - depth - 1]
            lists.append(((above / ".gitignore").read_bytes(), way_down[depth:]))
    for text, way in lists:
        yield from filter(None, (rule_inside(rule, way) for rule in os.fsdecode(text).splitlines()))


def rule_inside(rule: str, way_down: tuple[str, ...]) -> str | None:
    """A rule of a .gitignore, for the folder that these names lead to. None if it says nothing of its files."""
    pattern = rule.removeprefix("!")
    if "/" not in pattern.rstrip("/"):
        return rule
    rest = pattern.removeprefix("/")
    for name in way_down:
        if rest.startswith("**/"):
            break
        first, _, rest = rest.partition("/")
        if not (rest and fnmatchcase(name, first)):
            return None
    return f"{rule.removesuffix(pattern)}/{rest}"
