"""The files of a private tree's own `.git`. It borrows the user's objects, and has their HEAD, index and refs."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...store.git import Git, config_text, join_fields, split_fields
from ...store.log.landings import BRANCH_PREFIX
from .disk import remove_path
from .git_plumbing import scratch_index

GitFiles = dict[str, bytes]  # by their path inside `.git`

# Nothing else is taken from the user's configuration, which may hold credentials and name programs.
_COPIED_SETTINGS = r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)|user\.(name|email))$"
# The copied index then still describes the copied files, and `git status` need not read them all.
_OWN_SETTINGS = {"core.repositoryformatversion": "1", "core.checkstat": "minimal", "core.trustctime": "false"}


def read_git_files(git: Git, is_withheld: Callable[[str], bool]) -> GitFiles:
    """Reads them from the user's repository, and writes nothing there. `is_withheld` says which files a tree lacks."""
    branch = git.branch()
    head = git.head()
    files = {
        **head_and_config(git, branch, head),
        "packed-refs": os.fsencode(_refs(git, branch, head)),
        "index": _index(git, is_withheld),
        "shallow": _read(git.path("shallow")),
        "info/exclude": excludes_of(git),
    }
    return {name: data for name, data in files.items() if data}


def head_and_config(git: Git, branch: str | None, head: str | None) -> GitFiles:
    settings = git.settings(_COPIED_SETTINGS) | _OWN_SETTINGS
    settings["extensions.objectformat"] = git.text("rev-parse", "--show-object-format")
    return {
        "HEAD": os.fsencode(f"ref: {branch}\n" if branch else f"{head}\n"),
        "config": os.fsencode(config_text(settings)),
    }


def filtered_paths(git: Git) -> list[str]:
    """The files under a filter such as LFS, which a tree's git does not run."""
    return split_fields(git.attempt("ls-files", "-z", "--", ":(exclude,attr:!filter)").stdout)


def write_git_files(top: Path, files: GitFiles, objects: Path | None, link: Path) -> None:
    """Makes `top/.git` afresh. It borrows `objects` through `link`, since a mounted tree covers their path."""
    link.unlink(missing_ok=True)
    if objects:
        link.symlink_to(objects)
        files = {**files, "objects/info/alternates": os.fsencode(link) + b"\n"}
    remove_path(top / ".git")
    (top / ".git/refs").mkdir(parents=True)
    for name, data in files.items():
        file = top / ".git" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)


def _index(git: Git, is_withheld: Callable[[str], bool]) -> bytes:
    """The user's index, with the withheld and the filtered files marked so that they do not show as changed."""
    with scratch_index(git.offline()) as (scratch, index):
        with suppress(FileNotFoundError):
            shutil.copy2(git.path("index"), index)
        marked = join_fields([*filter(is_withheld, scratch.fields("ls-files", "-z")), *filtered_paths(scratch)])
        scratch.attempt("update-index", "--force-write-index", "--skip-worktree", "-z", "--stdin", stdin=marked)
        return _read(index)


def _refs(git: Git, branch: str | None, head: str | None) -> str:
    """The text of `packed-refs`: branches and tags, for `git describe` and `git diff main`, but no run's result."""
    listed = git.refs("refs/heads", "refs/tags", "refs/remotes")
    refs = {name: target for name, target in listed.items() if not name.startswith(f"refs/heads/{BRANCH_PREFIX}")}
    if branch and head:
        refs[branch] = head
    return "".join(f"{target} {name}\n" for name, target in refs.items())


def excludes_of(git: Git) -> bytes:
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    own = git.ask("config", "--path", "core.excludesFile") or default
    return b"\n".join(_read(file) for file in (git.folder / own, git.path("info/exclude"))) + b"\n"


def _read(file: Path) -> bytes:
    return file.read_bytes() if os.path.isfile(file) else b""  # noqa: PTH113 (Path's raises if it may not look)
