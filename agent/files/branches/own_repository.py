"""The files of a private copy's own `.git`. It borrows the checkout's objects, and has its HEAD, index and refs."""

from __future__ import annotations

import os
from pathlib import Path

from ....store.git import Git, config_text
from ....store.log.landings import BRANCH_PREFIX

# Nothing else is taken from the user's configuration, which may hold credentials and name programs.
_COPIED_SETTINGS = r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)|user\.(name|email))$"
# The copied index then still describes the copied files, and `git status` need not read them all.
_OWN_SETTINGS = {"core.repositoryformatversion": "1", "core.checkstat": "minimal", "core.trustctime": "false"}


def repository_files(git: Git, head: str, index: bytes) -> dict[str, bytes]:
    """The contents of each, by its path inside `.git`."""
    branch = git.branch()
    own_settings = {**_OWN_SETTINGS, "extensions.objectformat": git.text("rev-parse", "--show-object-format")}
    files = {
        "HEAD": f"ref: {branch}\n" if branch else f"{head}\n",
        "config": config_text(git.settings(_COPIED_SETTINGS) | own_settings),
        "packed-refs": _refs(git, branch, head),
    }
    copied = {"index": index, "shallow": _read(git.path("shallow")), "info/exclude": _excludes(git)}
    return {name: os.fsencode(text) for name, text in files.items()} | {n: data for n, data in copied.items() if data}


def link_objects(copy: Path, checkout: Path, link: Path) -> None:
    """Points the copy's repository at the checkout's objects, through `link`: in the sandbox the copy covers them."""
    link.unlink(missing_ok=True)
    link.symlink_to(Git(checkout).path("objects"))
    for folder in ("refs", "objects/info"):
        (copy / ".git" / folder).mkdir(parents=True, exist_ok=True)
    (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(link) + b"\n")


def _refs(git: Git, branch: str | None, head: str) -> str:
    """The text of `packed-refs`: branches and tags, for `git describe` and `git diff main`, but no run's result."""
    listed = git.refs("refs/heads", "refs/tags", "refs/remotes")
    refs = {name: target for name, target in listed.items() if not name.startswith(f"refs/heads/{BRANCH_PREFIX}")}
    refs |= {branch: head} if branch else {}
    return "".join(f"{target} {name}\n" for name, target in refs.items())


def _excludes(git: Git) -> bytes:
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    own = git.ask("config", "--path", "core.excludesFile") or default
    return b"\n".join(_read(file) for file in (git.folder / own, git.path("info/exclude"))) + b"\n"


def _read(file: Path) -> bytes:
    return file.read_bytes() if os.path.isfile(file) else b""  # noqa: PTH113 (Path's raises if it may not look)
