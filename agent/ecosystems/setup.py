"""The `setup` command that a project's lock files call for."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from ...store.goal.contract import Goal
from ...store.goal.hosts import PACKAGES
from .table import ECOSYSTEMS


def with_default_setup(goal: Goal) -> Goal:
    """Gives a goal that may reach the package registries a `setup`, if it has none."""
    if goal.setup or PACKAGES not in goal.allow.hosts:
        return goal
    return replace(goal, setup=_setup_for(Path(goal.workspace)))


def _setup_for(workspace: Path) -> str | None:
    """Looks in the workspace and, if that has no lock file, in the folders above it that are in the repository."""
    for folder in (workspace, *workspace.parents):
        command = _install(folder, (each.installers for each in ECOSYSTEMS))
        if command:
            return command
        if (folder / ".git").exists():
            break
    return _install(workspace, (each.unlocked_installers for each in ECOSYSTEMS))


def _install(folder: Path, tables: Iterable[Mapping[str, str]]) -> str | None:
    """The first command of each table whose paths are in this folder."""
    commands: list[str] = []
    for table in tables:
        fitting = [table[paths] for paths in table if all((folder / path).exists() for path in paths.split())]
        commands += fitting[:1]
    return " && ".join(commands) or None
