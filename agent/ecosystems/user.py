"""Where the user's tools keep their files and settings."""

import os
import re
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Table = dict[str, Any]


class User:
    def __init__(self, env: Mapping[str, str], project: Sequence[Path] = ()) -> None:
        """`project` holds the workspace and the folders above it, the nearest last, if their settings count."""
        self.env = env
        self.project = project
        self.home = Path(env.get("HOME") or Path.home())
        self.cache = self.path("XDG_CACHE_HOME", self.home / ".cache")
        self.config = self.path("XDG_CONFIG_HOME", self.home / ".config")
        self.data = self.path("XDG_DATA_HOME", self.home / ".local/share")

    def path(self, variable: str, default: Path) -> Path:
        return Path(self.env.get(variable) or default)

    def native(self, usual: Path, on_macos: str) -> Path:
        """The folder of a tool that follows Apple's conventions on macOS. `on_macos` is relative to home."""
        return self.home / on_macos if sys.platform == "darwin" else usual

    def config_files(self, name: str) -> list[Path]:
        """The file in the machine's and the user's configuration folders, the strongest last."""
        shared = (self.env.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
        folders = ["/etc", *shared, self.home / "Library/Application Support", self.config]
        return [Path(folder, name) for folder in folders]

    def project_files(self, name: str) -> list[Path]:
        return [folder / name for folder in self.project]

    def variables(self, pattern: str) -> dict[str, str]:
        return {name: value for name, value in matching(self.env, pattern).items() if value}


def matching(settings: Mapping[str, str], pattern: str) -> dict[str, str]:
    return {name: value for name, value in settings.items() if re.fullmatch(pattern, name)}


def read_text(file: Path) -> str:
    """The text of a settings file, which is empty if the file cannot be read."""
    try:
        return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:
        return ""


def read_toml(file: Path) -> Table:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError:  # the tool itself will say so
        return {}
