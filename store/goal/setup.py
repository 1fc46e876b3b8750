"""The `setup` command that a project's lock files call for."""

from __future__ import annotations

from pathlib import Path

# Of each group, the first file that the project has decides. Each command installs what is locked, and locks nothing.
_INSTALLERS = (
    {"uv.lock": "uv sync --frozen --inexact", "poetry.lock": "poetry install", "pdm.lock": "pdm sync"},
    {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "package-lock.json": "npm ci",
        "npm-shrinkwrap.json": "npm ci",
    },
    {"Cargo.lock": "cargo fetch --locked", "Cargo.toml": "cargo fetch"},
    {"go.mod": "go mod download"},
)


def setup_for(workspace: Path) -> str | None:
    """Looks in the workspace and, if that has no lock file, in the folders above it up to the top of the repository."""
    for folder in (workspace, *workspace.parents):
        found = (
            next((command for name, command in group.items() if (folder / name).is_file()), "") for group in _INSTALLERS
        )
        if (commands := list(filter(None, found))) or (folder / ".git").exists():
            return " && ".join(commands) or None
    return None
