"""Keeps the user's secrets from commands, lends each those that it was granted, and redacts what it prints.

A tree has empty files in their place. Those in the user's dependencies and large folders, which commands see as they
are at that moment, are searched for again and again.
"""

import os
import re
import time
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path

from ...store.goal.contract import Goal, Permissions
from ..files.disk import write_atomically
from ..files.path_classes import has_credentials_name, is_dot_env
from ..files.project import Project
from ..files.redaction import MOST_FILES, Redactor
from ..files.secrets import SecretFinder
from ..files.tree import Tree
from ..paths import is_within, topmost
from .reach import borrowed_paths
from .view import Role

MOST_MASKS = 200  # each makes every command slower to start. Past that, their folders are masked.
QUICK_SEARCH = 0.005  # seconds. A folder that takes no longer is searched before every command.
SEARCHING_SHARE = 0.02  # of the time, for one that takes longer
_LOADED_SETTINGS = re.compile(r"inject(ing|ed) env|Environments: ")  # as dotenv and Next.js say when all is well


class Secrets:
    """Paths are from the top of the project."""

    def __init__(self, project: Project, redactor: Redactor) -> None:
        self._project = project
        self.redact = redactor
        self._found: dict[str, list[str]] = {}  # by the user's folder that they are in
        self._due: dict[str, float] = {}  # when each is to be searched again

    def covers(self, path: str) -> bool:
        layout = self._project.layout
        is_in_users_folder = is_within(path, (*layout.dependencies, *layout.large_ignored))
        return path in layout.secrets or (is_in_users_folder and is_within(path, self._in_users_folders()))

    def withheld_in_users_folders(self, permissions: Permissions) -> list[str]:
        granted = self._granted(permissions)
        found = [name for name in self._in_users_folders() if not is_within(name, granted)]
        return [name for name in found if os.path.lexists(self._project.checkout / name)]

    @contextmanager
    def lent(self, tree: Tree, goal: Goal, permissions: Permissions, role: Role) -> Generator[None]:
        """Fills the granted secrets in a tree during the block."""
        project = self._project
        self.redact.follow(goal)
        self.redact.refresh()
        # A crash may have left one filled, and the worker must not choose the settings of a check or a tool.
        emptied = self._to_lend(*goal.success_evidence, *goal.tools) if role == "worker" else tree.secrets
        tree.empty_secrets(name for name in emptied if os.path.lexists(tree.top / name))
        names = [name for name in self._to_lend(permissions) if tree.can_hold_file(name)]
        lent = {name: _read(project.checkout / name) for name in names if (tree.top / name).parent.is_dir()}
        self.redact.read(project.checkout / name for name in lent)
        try:
            for name, data in lent.items():
                write_atomically(tree.top / name, [data], 0o600)
            yield
        finally:
            if not project.point:
                _hand_back(tree, self._to_lend(Permissions(writes=permissions.writes)), lent)
                self.redact.read(project.checkout / name for name in lent)
            tree.empty_secrets(lent)

    def named_in(self, lines: Iterable[str], permissions: Permissions) -> list[str]:
        """The secrets that these lines name, and that a command with these permissions found empty."""
        project = self._project
        text = "\n".join(line for line in lines if not _LOADED_SETTINGS.search(line))
        granted = self._granted(permissions)
        named: list[str] = []
        for path in (*project.layout.secrets, *self._in_users_folders()):
            name = path.removeprefix(project.prefix)
            is_telling = is_dot_env(Path(path).name) or has_credentials_name(path)
            word = Path(path).name if is_telling and path in project.layout.secrets else name
            is_named = word in text and re.search(rf"(?<![\w.)\]-]){re.escape(word)}(?![\w-]|\.\w)", text)
            if is_named and not is_within(path, granted) and _read(project.checkout / path).strip():
                named.append(os.path.relpath(project.checkout / path, project.workspace))
        return named

    def _granted(self, *granted: Permissions) -> set[str]:
        """The files, and the folders below the workspace, that these permissions name."""
        checkout = self._project.checkout
        paths = {Path(os.path.realpath(path)) for each in granted for path in each.granted_paths}
        inside = [
            path for path in paths if checkout in path.parents and not self._project.workspace.is_relative_to(path)
        ]
        return {str(path.relative_to(checkout)) for path in inside}

    def _to_lend(self, *granted: Permissions) -> set[str]:
        """The secrets in a tree that these permissions name. Only `reads` can name a whole folder of them."""
        layout = self._project.layout
        folders = self._granted(*(Permissions(reads=each.reads) for each in granted))
        named = [name for name in self._granted(*granted) if name in layout.secrets or is_dot_env(Path(name).name)]
        in_folders = [name for name in layout.secrets if is_within(name, folders)] if folders else []
        shown_as_they_are = (*layout.dependencies, *borrowed_paths(self._project))
        return {name for name in (*named, *in_folders) if not is_within(name, shown_as_they_are)}

    def _in_users_folders(self) -> list[str]:
        project = self._project
        folders = dict.fromkeys(borrowed_paths(project), False) | dict.fromkeys(project.layout.dependencies, True)
        for folder, is_installed in folders.items():
            if time.monotonic() >= self._due.get(folder, 0):
                self._search(folder, is_installed=is_installed)
        return [name for folder in folders for name in self._found[folder]]

    def _search(self, folder: str, *, is_installed: bool) -> None:
        checkout = self._project.checkout
        began = time.monotonic()
        found = set(SecretFinder(checkout).search(folder, is_installed=is_installed))
        took = time.monotonic() - began
        self._due[folder] = began + took / SEARCHING_SHARE if took > QUICK_SEARCH else 0
        self.redact.read(checkout / name for name in sorted(found)[:MOST_FILES])
        while len(found) > MOST_MASKS and not is_installed:
            found = {name if name == folder else str(Path(name).parent) for name in found}
        self._found[folder] = list(topmost(found))


def _hand_back(tree: Tree, names: set[str], lent: dict[str, bytes]) -> None:
    """Writes to the user's own secret what a command that `writes` it has put there."""
    for name in names & lent.keys():
        users = tree.project.checkout / name
        data = _read(tree.top / name) if tree.can_hold_file(name) else lent[name]
        if data != lent[name] and _read(users) == lent[name]:
            write_atomically(users, [data], users.stat().st_mode if users.exists() else 0o600)


def _read(path: Path) -> bytes:
    is_readable = os.access(path, os.R_OK) and path.is_file()  # some secret stores serve .env through a pipe
    return path.read_bytes() if is_readable else b""
