"""The cache and configuration folders that commands get in place of the user's own.

They last for the run, so that a compiler need not start afresh at each check. What a command may read of the user's
own is linked into them, where its tools will look for it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..ecosystems.node import pnpm_store
from ..ecosystems.table import ECOSYSTEMS, merged, words
from ..ecosystems.user import User
from .folders import remove_path

# Tools must be able to write in these, so none of them is ever a link to the user's read-only folder.
_WRITABLE_CACHES = words(each.writable_caches for each in ECOSYSTEMS)


class ToolFolders:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self.root = root
        self._user = User(env)
        self._cache = root / "cache"
        self._config = root / "config"

    def variables(self) -> dict[str, str]:
        of_tools = merged(each.cache_variables(self._user, self._cache) for each in ECOSYSTEMS)
        return {"XDG_CACHE_HOME": str(self._cache), "XDG_CONFIG_HOME": str(self._config), **of_tools}

    def prepare(self, readable: Sequence[Path], git_config: str, *, has_pnpm_store: bool) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        for own, users in ((self._cache, self._user.cache), (self._config, self._user.config)):
            self._make_folder(own)
            for target in _readable_in(users, readable):
                self._link(own / target.relative_to(users), target)
        self._write(self.git_config, git_config)
        if has_pnpm_store:  # pnpm would otherwise start a store of its own on the workspace's mount
            store = str(pnpm_store(self._user))
            self._write(self._config / "pnpm/rc", f"store-dir={store}\n")
            # Newer versions of pnpm read only this file.
            self._write(self._config / "pnpm/config.yaml", json.dumps({"storeDir": store}, ensure_ascii=False))

    @property
    def git_config(self) -> Path:
        return self._config / "gitconfig"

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
        if folder.is_symlink() or not folder.is_dir():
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
