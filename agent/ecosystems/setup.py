"""The `setup` command that a project's lock files call for."""

from __future__ import annotations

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
        commands: list[str] = []
        for ecosystem in ECOSYSTEMS:
            fitting = [command for name, command in ecosystem.installers.items() if (folder / name).is_file()]
            commands += fitting[:1]
        if commands:
            return " && ".join(commands)
        if (folder / ".git").exists():
            break
    return None
