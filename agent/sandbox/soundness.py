"""Refuses a goal whose checks would reach past their tree, or whose hidden checks the worker's tree would show."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ...store.errors import UserError
from ..ecosystems.node import Package
from ..ecosystems.python import Sources, check_sees_workspace, linked_sources
from ..files.tree import Tree
from .environment import project_environment
from .sandbox import Sandbox
from .toolchains import SYSTEM
from .view import Location

_PACKAGE_NAME = re.compile(r"(@[\w.-]+/)?\w[\w.-]*")


def check_judges_the_tree(sandbox: Sandbox, tree: Tree) -> None:
    """Raises the start error, if there is one."""
    goal = sandbox.goal
    project = sandbox.project
    _check_hidden(sandbox)
    commands = [item.command for item in goal.checks if item.command]
    if not commands:
        return
    env = project_environment(sandbox.env, project, Location(project.checkout, project.checkout, project.checkout))
    if not sandbox.confinement.mounts:
        _check_does_without_mounts(sandbox, env["PATH"])
    if not goal.setup:
        sources = linked_sources(env["PATH"], env.get("PYTHONPATH", ""))
        check_sees_workspace(project.workspace, sources, commands)
        _check_links_stay_inside(sandbox, tree)


def _check_hidden(sandbox: Sandbox) -> None:
    project = sandbox.project
    for item in sandbox.goal.checks:
        for path in map(Path, item.reads if item.hidden else ()):
            if path.is_relative_to(project.checkout) and not path.is_relative_to(project.workspace):
                raise UserError(
                    f"The hidden check `{item.id}` reads {path}, and a worker on a branch can read the whole "
                    "repository. Move it out."
                )


def _check_does_without_mounts(sandbox: Sandbox, search_path: str) -> None:
    """Without mounts a tree has a path of its own, and what names the user's folder does not lead to it."""
    checkout = sandbox.project.checkout
    is_hidden = _hides_checkout(sandbox)
    if not (is_hidden or sandbox.project.point):
        return  # the folder is kept in step, so it has the same files
    for item in sandbox.goal.checks:
        if re.search(rf"{re.escape(str(checkout))}(?![\w.-])", item.command or ""):
            raise UserError(
                f"The check `{item.id}` names your checkout, {checkout}, and without bubblewrap the run's "
                "copy is not at that path. Write its paths relative to the workspace."
            )
    # PYTHONPATH leads to the tree first, but a module that the worker deleted would still be found in the checkout.
    leading_back = [path for path in _outside_python(checkout, search_path) if path.resolve().is_relative_to(checkout)]
    if leading_back and not sandbox.goal.setup and not is_hidden:
        raise UserError(
            f"The checks could import from your checkout, {leading_back[0]}, in place of the run's copy: their "
            "Python environment is outside the repository, and only bubblewrap can put the copy at its path. "
            f"Install bubblewrap, or make a `.venv` in the project{_or_set_up(sandbox)}."
        )


def _outside_python(checkout: Path, search_path: str) -> Sources:
    """What the checks' Python imports from, unless it is the project's own, which is pointed at each tree."""
    folders = [Path(folder) for folder in search_path.split(os.pathsep)]
    has_own = any(folder.is_relative_to(checkout) and (folder / "python3").exists() for folder in folders)
    return {} if has_own else linked_sources(search_path, "")


def _hides_checkout(sandbox: Sandbox) -> bool:
    goal = sandbox.goal
    granted = [*goal.allow.read, *(path for item in goal.checks for path in (*item.reads, *item.writes))]
    outside = [path for path in granted if not Path(path).is_relative_to(sandbox.project.checkout)]
    visible = (*SYSTEM, *sandbox.toolchains()[0], *outside)
    return sandbox.confinement.confines and not any(map(sandbox.project.checkout.is_relative_to, visible))


def _or_set_up(sandbox: Sandbox) -> str:
    """Without bubblewrap, only a `setup` with no sandbox at all can reach a registry."""
    if sandbox.confinement.confines:
        return ""
    if (sandbox.project.checkout / "uv.lock").exists():
        return ', or put setup = "UV_PROJECT_ENVIRONMENT=.venv uv sync" in the goal'
    return ', or put setup = "python3 -m venv .venv && .venv/bin/pip install -e ." in the goal'


def _check_links_stay_inside(sandbox: Sandbox, tree: Tree) -> None:
    """Refuses checks that would load one of this workspace's own Node packages from another checkout."""
    snapshots = tree.project.snapshots
    packages = {
        (tree.root / path).parent: Package.parse(snapshots.text(tree.current, path) or "")
        for path in snapshots.paths(tree.current)
        if path.rpartition("/")[2] == "package.json"
    }
    own = {package.name for package in packages.values() if _PACKAGE_NAME.fullmatch(package.name)}
    wanted = [(tree.root, name) for name in sorted(own)]  # npm and yarn link them all at the top, and pnpm where needed
    wanted += [(folder, name) for folder, package in packages.items() for name in sorted(own & package.needs)]
    for folder, name in wanted:
        found = _find_package(sandbox, tree, folder, name)
        if found and not found.is_relative_to(tree.top) and "node_modules" not in found.parts:
            raise UserError(
                f"The checks would load `{name}` from another checkout, {found}, and never see this workspace's. "
                "Give this one a node_modules of its own, with your package manager's install command."
            )


def _find_package(sandbox: Sandbox, tree: Tree, folder: Path, name: str) -> Path | None:
    """Where Node would load it from."""
    folder = sandbox.location(tree).in_checkout(folder)
    for above in (folder, *folder.parents):
        place = sandbox.resolve(tree, above / "node_modules" / name, "check")
        if os.access(sandbox.find(tree, place, "check"), os.F_OK):
            return place
    return None
