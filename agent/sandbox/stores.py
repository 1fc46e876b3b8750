"""Where the user's tools keep packages and settings outside any project."""

from __future__ import annotations

import re
import sys
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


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


def package_stores(env: Mapping[str, str]) -> dict[Path, str]:
    """The folders in which cargo, Go, Poetry and pnpm keep dependencies. They may not exist yet.

    With each comes the name of a file by which a project that uses it is known.
    """
    user = UserFolders.of(env)
    cargo = cargo_home(env)
    go_path = Path(env.get("GOPATH", "").partition(":")[0] or user.home / "go")
    return {
        cargo / "registry": "Cargo.toml",
        cargo / "git": "Cargo.toml",
        Path(env.get("GOMODCACHE") or go_path / "pkg/mod"): "go.mod",
        go_path / "pkg/sumdb": "go.mod",
        poetry_environments(env): "poetry.lock",
        pnpm_store(env): "pnpm-lock.yaml",
    }


def moved_stores(env: Mapping[str, str]) -> dict[str, str]:
    """Returns, as variables, where Go's and Poetry's own settings put their stores. Commands cannot read Go's."""
    user, found = UserFolders.of(env), dict[str, str]()
    config = user.home / "Library/Application Support" if sys.platform == "darwin" else user.config
    with suppress(OSError, ValueError):
        found.update(
            re.findall(r"^(GOPATH|GOMODCACHE|GOTOOLCHAIN)=(.+)", (config / "go/env").read_text(), re.MULTILINE)
        )
    poetry: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        poetry = tomllib.loads((config / "pypoetry/config.toml").read_text())
    cache = env.get("POETRY_CACHE_DIR") or poetry.get("cache-dir")
    path = poetry.get("virtualenvs", {}).get("path", "{cache-dir}/virtualenvs")
    if cache or "{cache-dir}" not in path:
        found["POETRY_VIRTUALENVS_PATH"] = str(Path(path.replace("{cache-dir}", str(cache))).expanduser())
    return found


def cargo_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CARGO_HOME") or UserFolders.of(env).home / ".cargo")


def poetry_environments(env: Mapping[str, str]) -> Path:
    user = UserFolders.of(env)
    cache = (user.home / "Library/Caches" if sys.platform == "darwin" else user.cache) / "pypoetry"
    return Path(env.get("POETRY_VIRTUALENVS_PATH") or cache / "virtualenvs")


def pnpm_store(env: Mapping[str, str]) -> Path:
    user = UserFolders.of(env)
    default = (user.home / "Library" if sys.platform == "darwin" else user.data) / "pnpm"
    return Path(env.get("PNPM_HOME") or default) / "store"
