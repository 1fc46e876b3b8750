"""Asks git about files that are only in snapshots: which it would ignore, and how two changes to one merge."""

import shutil
import tempfile
from collections.abc import Collection, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...store.errors import UserError
from ...store.git import Git, complaint, join_fields, split_fields
from ..paths import folders_of
from .snapshots import Node, Snapshots


@contextmanager
def scratch_index(git: Git) -> Generator[tuple[Git, Path]]:
    """Git with an index of its own, and that index's file, which has a temporary folder to itself."""
    with tempfile.TemporaryDirectory(prefix="goalkeep-") as folder:
        yield git.with_env(GIT_INDEX_FILE=f"{folder}/index"), Path(folder, "index")


def write_out(snapshots: Snapshots, node: Node, file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as output:
        output.writelines(snapshots.objects.read(node.sha))
    return file


def ignore_files_of(path: str) -> list[str]:
    """The .gitignore files that have a say about a path."""
    return [".gitignore", *(f"{folder}/.gitignore" for folder in folders_of(path))]


def ignored_in_folder(git_dir: Path, folder: Path, paths: Collection[str]) -> set[str]:
    """The paths that a folder's .gitignore files, or the lists of that repository, tell git to ignore.

    A folder that is not there needs a last slash.
    """
    git = Git(folder, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(folder)})
    asked = join_fields(f"./{path}" for path in paths)  # a leading colon would be read as a pathspec's magic
    done = git.attempt("check-ignore", "--no-index", "--stdin", "-z", stdin=asked)
    if done.returncode > 1:
        raise UserError(f"git could not read the ignore files: {complaint(done)}")
    return {path.removeprefix("./") for path in split_fields(done.stdout)}


def ignored_in_snapshot(git_dir: Path, snapshots: Snapshots, tree: str, paths: Collection[str]) -> set[str]:
    with tempfile.TemporaryDirectory(prefix="goalkeep-") as folder:
        for name in {name for path in paths for name in ignore_files_of(path)}:
            node = snapshots.find(tree, name)
            if node and not node.is_link:
                write_out(snapshots, node, Path(folder, name))
        return ignored_in_folder(git_dir, Path(folder), paths)


def ignored_from_above(folder: Path, paths: Collection[str]) -> set[str]:
    """The paths in a folder below a repository's top that the lists outside that folder tell git to ignore."""
    git = Git(folder)
    top = Path(git.text("rev-parse", "--show-toplevel"))
    inside = Path(git.text("rev-parse", "--show-prefix"))
    with tempfile.TemporaryDirectory(prefix="goalkeep-") as scratch:
        Path(scratch, inside).mkdir(parents=True, exist_ok=True)
        for name in ignore_files_of(str(inside)):
            with suppress(OSError):
                shutil.copyfile(top / name, Path(scratch, name))
        found = ignored_in_folder(git.git_dir(), Path(scratch), [f"{inside}/{path}" for path in paths])
    return {path.removeprefix(f"{inside}/") for path in found}


def merge_file(snapshots: Snapshots, base: Node | None, ours: Node | None, theirs: Node | None) -> Node | None:
    """A text file with both changes in it, or None if they conflict."""
    if not (base and ours and theirs):
        return None
    versions = {"ours": ours, "base": base, "theirs": theirs}
    if any(node.is_link for node in versions.values()):
        return None
    mode = ours.mode if theirs.mode == base.mode else theirs.mode
    if base.sha in (ours.sha, theirs.sha):
        return Node(mode, ours.sha if theirs.sha == base.sha else theirs.sha)
    with tempfile.TemporaryDirectory(prefix="goalkeep-") as folder:
        for name, node in versions.items():
            write_out(snapshots, node, Path(folder, name))
        done = Git(folder).attempt("merge-file", "--stdout", "--quiet", *versions)
    return None if done.returncode else Node(mode, snapshots.objects.put(done.stdout))
