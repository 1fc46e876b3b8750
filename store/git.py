"""Runs git in a user's checkout: with their configuration, identity and filters, and with no hook."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .errors import UserError
from .text import shorten, some

SUBMODULE_MODE = "160000"

_SETTINGS = (
    f"core.hooksPath={os.devnull}",  # even plumbing runs `reference-transaction` and `post-index-change`
    "core.fsmonitor=false",
    "core.splitIndex=false",  # a scratch index would otherwise leave its other half in the repository
    "core.safecrlf=false",  # it would refuse a file with mixed line endings, and so a whole result
    "index.sparse=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
)
# A goalkeep that is started by a hook or an alias inherits these, and they would lead git to another place.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
}
# With reftable these are no files.
_UNFINISHED_REFS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


class Git:
    def __init__(self, folder: Path | str, env: Mapping[str, str] = {}) -> None:
        self.folder = Path(folder)
        self._env = env

    def attempt(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Runs a command and leaves its exit code to the caller."""
        with self._starting(arguments) as (command, env):
            return subprocess.run(command, cwd=self.folder, env=env, input=stdin, capture_output=True)

    def start_detached(self, *arguments: str, output: IO[bytes], pass_fds: Sequence[int]) -> subprocess.Popen[bytes]:
        """Starts a command in a session of its own, where no signal to this process or its terminal reaches it."""
        with self._starting(arguments) as (command, env):
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=pass_fds,
                start_new_session=True,
            )

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """A command's output. A failure is raised, in git's words."""
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode:
            raise UserError(f"`git {arguments[0]}` failed in {self.folder}: {complaint(done)}")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).removesuffix("\n")

    def fields(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return split_fields(self.run(*arguments, stdin=stdin))

    def ask(self, *arguments: str) -> str | None:
        """The output of a command that fails when it has no answer, as `config` and `rev-parse --verify` do."""
        done = self.attempt(*arguments)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def with_env(self, **variables: str) -> Git:
        return Git(self.folder, {**self._env, **variables})

    def offline(self) -> Git:
        """Git that downloads none of the objects that a partial clone lacks."""
        return self.with_env(GIT_NO_LAZY_FETCH="1")

    def path(self, name: str) -> Path:
        """Where a file of the repository is, such as `index` or `objects`. A worktree keeps them in two folders."""
        return (self.folder / self.text("rev-parse", "--git-path", name)).resolve()

    def git_dir(self) -> Path:
        return Path(self.text("rev-parse", "--absolute-git-dir"))

    def head(self) -> str | None:
        """The commit that is checked out, if the branch has one."""
        return self.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")

    def has_commit(self, revision: str) -> bool:
        return self.offline().ask("cat-file", "-e", f"{revision}^{{commit}}") is not None

    def tree_of(self, revision: str) -> str:
        return self.text("rev-parse", f"{revision}^{{tree}}")

    def paths_in(self, revision: str) -> list[str]:
        return self.fields("ls-tree", "-r", "-z", "--name-only", "--full-tree", revision)

    def messages(self, *revisions: str, stdin: bytes = b"") -> dict[str, str]:
        """The message of each commit that `git log` lists for these arguments, in its order."""
        output = self.run("log", "-z", "--format=%H %B", *revisions, "--", stdin=stdin)
        rows = (row.partition(" ") for row in output.decode(errors="replace").split("\0")[:-1])
        return {commit: message for commit, _, message in rows}

    def branch(self) -> str | None:
        """The full ref of the current branch, or None if HEAD is detached."""
        return self.ask("symbolic-ref", "--quiet", "HEAD")

    def refs(self, *patterns: str) -> dict[str, str]:
        """What each matching ref points to."""
        listing = self.text("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return dict(row.split(" ") for row in listing.split("\n") if row)

    def status(self) -> list[tuple[str, str]]:
        """Each changed or untracked path, with git's two letters for it. A path may be listed twice."""
        options = "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"
        return [(row[3:], row[:2]) for row in self.fields("status", *options)]

    def marked(self) -> list[str]:
        """The paths that `git status` passes over, since they are marked skip-worktree or assume-unchanged."""
        return [row[2:] for row in self.fields("ls-files", "-v", "-z") if row[0] in "Ssh"]

    def tracked(self) -> frozenset[str]:
        """The paths in the index, from this folder. Outside a repository there are none."""
        return frozenset(split_fields(self.attempt("ls-files", "-z").stdout))

    def settings(self, pattern: str, *options: str) -> dict[str, str]:
        """The settings whose keys match a regex. A key that stands with no value is true."""
        listing = self.ask("config", *options, "-z", "--get-regexp", pattern) or ""
        settings: dict[str, str] = {}
        for row in listing.split("\0")[:-1]:
            key, has_value, value = row.partition("\n")
            settings[key] = value if has_value else "true"
        return settings

    def check_nothing_unfinished(self) -> None:
        """Refuses a checkout in which a merge, a rebase or the like has stopped half way, or a file has a conflict."""
        git_dir = self.git_dir()
        commands = [command for name, command in _UNFINISHED.items() if (git_dir / name).exists()]
        commands += [command for name, command in _UNFINISHED_REFS.items() if self.has_commit(name)]
        if commands:
            raise UserError(
                f"A {commands[0]} is in progress in {self.folder}. Finish it with `git {commands[0]} --continue`, "
                f"or drop it with `git {commands[0]} --abort`, and try again."
            )
        conflicts = sorted({row.partition("\t")[2] for row in self.fields("ls-files", "--unmerged", "-z")})
        if conflicts:
            raise UserError(f"{some(conflicts)} has a conflict in {self.folder}. Resolve it, and `git add` the file.")

    @contextmanager
    def _starting(self, arguments: Sequence[str]) -> Generator[tuple[list[str], dict[str, str]]]:
        """Gives the command line and the environment, and explains a failure to start git."""
        if not self.folder.is_dir():
            raise UserError(f"The checkout {self.folder} is gone. Put it back to go on.")
        env = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        env |= {"LANGUAGE": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **self._env}
        command = ["git"]
        for setting in _SETTINGS:
            command += ["-c", setting]
        try:
            yield [*command, *arguments], env
        except OSError as error:
            raise UserError(f"git cannot be run in {self.folder}: {error.strerror}.") from error


def find_checkout(folder: Path | str) -> Path:
    """The top of the checkout that holds a folder."""
    done = Git(folder).attempt("rev-parse", "--show-toplevel")
    if b"not a git repository (or any" in done.stderr:
        raise UserError(
            f"A run on a branch needs a git repository, and {folder} is in none. "
            "Make one with `git init && git add -A && git commit -m Start`."
        )
    if done.returncode:
        raise UserError(f"git cannot use the repository around {folder}: {complaint(done)}")
    return Path(os.fsdecode(done.stdout).removesuffix("\n")).resolve()


def folders_up_to_repository(folder: Path) -> list[Path]:
    """The folder, and those above it up to the top of its repository. Outside a repository, only the folder."""
    folders = [folder, *folder.parents]
    top = next((above for above in folders if os.path.lexists(above / ".git")), folder)
    return folders[: folders.index(top) + 1]


def config_text(settings: Mapping[str, str]) -> str:
    """A git configuration file with these settings."""
    text = ""
    for key, value in settings.items():
        section, *subsection, name = key.split(".")
        header = " ".join([section, *(f'"{part}"' for part in subsection)])
        text += f'[{header}]\n\t{name} = "{value.translate(_ESCAPES)}"\n'
    return text


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return shorten(done.stderr.decode(errors="replace"), 500).removeprefix("fatal: ") or f"exit {done.returncode}"


def join_fields(fields: Iterable[str]) -> bytes:
    """Input for a command that is given `-z`."""
    return b"".join(os.fsencode(field) + b"\0" for field in fields)


def split_fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def parse_numstat(output: bytes) -> dict[str, tuple[int, int]]:
    """The lines added and removed in each file, from `--numstat -z`. A binary file has dashes, and so none."""
    rows = (row.split("\t", 2) for row in split_fields(output))
    return {path: (int(added.replace("-", "0")), int(removed.replace("-", "0"))) for added, removed, path in rows}
