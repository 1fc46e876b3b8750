"""The cache and configuration folders that commands get in place of the user's own.

They last for the run, so that a compiler need not start afresh at each check. What a command may read of the user's
own is linked into them, where its tools will look for it.
"""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from ...store.git import Git, config_text
from ...store.goal.contract import Evidence, Permissions
from ..ecosystems.table import ECOSYSTEMS, merged, package_stores, words
from ..ecosystems.user import User
from ..files.disk import is_folder, remove_path, remove_tree
from .view import Role, View

GIT_CONFIG = "gitconfig"
_CONFIG_VARIABLES = {GIT_CONFIG: "GIT_CONFIG_GLOBAL", **merged(each.config_variables for each in ECOSYSTEMS)}
_CHECKS = "checks/caches"
_HIDDEN_CHECKS = "checks/hidden-caches"
# Tools must be able to write in these, so none of them is ever a link to the user's read-only folder.
_WRITABLE_CACHES = words(each.writable_caches for each in ECOSYSTEMS)
# All that commands get of the user's own: no credential, hook, alias or signing key.
_GIT_SETTINGS = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|quotepath)|protocol\.file\.allow)$"


def add_tool_folders(
    view: View, folder: Path, role: Role, permissions: Permissions, env: Mapping[str, str], files: Mapping[str, str]
) -> dict[str, str]:
    """Adds a command's own folders to its view, with these configuration files, and returns the variables for them."""
    folders = _ToolFolders(folder / _whose(role, permissions), env)
    if role == "tool":
        remove_tree(folders.root)  # it may have more reach than other tools, so nothing of theirs is left for it
    settings = dict(files)
    shown = {*view.read, *(mount.at for mount in (*view.stacks, *view.binds))}
    for store in package_stores(env):
        if store.path in shown:
            settings |= {name: settings.get(name, "") + text for name, text in store.settings.items()}
    folders.prepare([*view.read, *view.write], settings)
    view.write.append(folders.root)
    return folders.variables(settings)


def users_own_path(path: Path, folder: Path, env: Mapping[str, str]) -> Path:
    """The user's own path for one in the checks' cache or configuration folder, and any other as it is."""
    user = User(env)
    for root in (folder / _CHECKS, folder / _HIDDEN_CHECKS):
        for own, users in ((root / "cache", user.cache), (root / "config", user.config)):
            if own in path.parents:
                return users / path.relative_to(own)
    return path


def git_config_for(checkout: Path, env: Mapping[str, str]) -> str:
    """The commands' global git configuration. Git is asked in the project, where `includeIf` may apply."""
    kept = Git(checkout, env).settings(_GIT_SETTINGS, "--global", "--includes")
    # A sandbox shows other users' files as nobody's, and what a repository could make git run is confined anyway.
    return config_text({"safe.directory": "*", **kept})


def _whose(role: Role, permissions: Permissions) -> str:
    """The worker must not plant a result in the checks' caches, nor read a hidden check's."""
    if role in ("worker", "tool"):
        return f"caches/{role}"
    return _HIDDEN_CHECKS if isinstance(permissions, Evidence) and permissions.hidden else _CHECKS


class _ToolFolders:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self.root = root
        self._user = User(env)
        self._cache = root / "cache"
        self._config = root / "config"

    def variables(self, files: Collection[str]) -> dict[str, str]:
        return {
            "XDG_CACHE_HOME": str(self._cache),
            "XDG_CONFIG_HOME": str(self._config),
            **{variable: str(self._config / name) for name, variable in _CONFIG_VARIABLES.items() if name in files},
            **merged(each.folder_variables(self._user, self._cache) for each in ECOSYSTEMS),
        }

    def prepare(self, readable: Sequence[Path], settings: Mapping[str, str]) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        for own, users in ((self._cache, self._user.cache), (self._config, self._user.config)):
            self._make_folder(own)
            for target in _readable_in(users, readable):
                self._link(own / target.relative_to(users), target)
        for name, text in settings.items():
            self._write(self._config / name, text)

    def _link(self, link: Path, target: Path) -> None:
        self._make_folder(link.parent)
        if not (link.is_symlink() and link.readlink() == target):
            remove_path(link)
            link.symlink_to(target)

    def _write(self, file: Path, text: str) -> None:
        self._make_folder(file.parent)
        remove_path(file)
        file.write_text(text, errors="surrogateescape")

    def _make_folder(self, folder: Path) -> None:
        """Follows no symlink on the way: commands write here, and the runner is not confined."""
        if folder != self.root:
            self._make_folder(folder.parent)
        if not is_folder(folder):
            remove_path(folder)
            folder.mkdir()
        elif not os.access(folder, os.W_OK | os.X_OK):
            folder.chmod(0o700)


def _readable_in(folder: Path, readable: Sequence[Path]) -> Iterator[Path]:
    """The topmost paths in one of the user's folders that a command may read."""
    above = {str(path) for path in (folder, *folder.parents)}
    inside = {path for path in readable if str(path).startswith(f"{folder}/")}
    if any(str(path) in above for path in readable) and os.access(folder, os.R_OK):
        inside = {entry for entry in folder.iterdir() if entry.name not in _WRITABLE_CACHES} | inside
    return (path for path in inside if inside.isdisjoint(path.parents))
