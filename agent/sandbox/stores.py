"""Where the user's tools keep packages and settings outside any project."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class UserFolders(NamedTuple):
    home: Path
    cache: Path
    config: Path
    data: Path

    @classmethod
    def of(cls, env: Mapping[str, str]) -> UserFolders:
        home = Path(env.get("HOME") or Path.home())
        defaults = {"XDG_CACHE_HOME": ".cache", "XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share"}
        return cls(home, *(Path(env.get(name) or home / default) for name, default in defaults.items()))


def package_stores(env: Mapping[str, str]) -> list[Path]:
    """The folders that hold a project's dependencies for cargo, Go, Poetry and pnpm. They may not exist yet."""
    user = UserFolders.of(env)
    cargo = cargo_home(env)
    go_path = Path(env.get("GOPATH", "").partition(":")[0] or user.home / "go")
    go = [Path(env.get("GOMODCACHE") or go_path / "pkg/mod"), go_path / "pkg/sumdb"]
    return [cargo / "registry", cargo / "git", *go, poetry_environments(env), pnpm_store(env)]


def cargo_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CARGO_HOME") or UserFolders.of(env).home / ".cargo")


def poetry_environments(env: Mapping[str, str]) -> Path:
    user = UserFolders.of(env)
    cache = (user.home / "Library/Caches" if sys.platform == "darwin" else user.cache) / "pypoetry"
    return Path(env.get("POETRY_VIRTUALENVS_PATH") or Path(env.get("POETRY_CACHE_DIR") or cache) / "virtualenvs")


def pnpm_store(env: Mapping[str, str]) -> Path:
    user = UserFolders.of(env)
    default = (user.home / "Library" if sys.platform == "darwin" else user.data) / "pnpm"
    return Path(env.get("PNPM_HOME") or default) / "store"
