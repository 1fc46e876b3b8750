"""Refuses a goal whose checks would reach past their tree, or whose hidden checks the worker's tree would show."""

import os
import re
from functools import partial
from pathlib import Path

from ...store.errors import UserError
from ..ecosystems.ecosystem import Checks
from ..ecosystems.table import ECOSYSTEMS, SHELL_READER
from ..files.tree import Tree
from .environment import users_environment
from .sandbox import Sandbox
from .toolchains import SYSTEM


def check_judges_the_tree(sandbox: Sandbox, tree: Tree) -> None:
    """Raises the start error, if there is one."""
    goal = sandbox.goal
    project = sandbox.project
    _check_hidden(sandbox)
    commands = [item.command for item in goal.checks if item.command]
    if not commands:
        return
    # Without mounts a tree has a path of its own, and the user's folder stays where it is.
    has_own_path = not sandbox.confinement.mounts
    is_hidden = has_own_path and _hides_checkout(sandbox)
    has_other_files = has_own_path and bool(project.point)  # off a branch the folder is kept in step
    if is_hidden or has_other_files:
        _check_names_no_checkout(sandbox)
    if goal.setup:
        return
    checks = Checks(
        scripts=[SHELL_READER.commands(script) for script in commands],
        env=users_environment(sandbox.env, project),
        project=project.snapshots.as_project(tree.current, project.workspace),
        checkout=project.checkout,
        copy=tree.top,
        resolve=partial(_resolve, sandbox, tree),
        see_checkout=has_other_files and not is_hidden,
        are_confined=sandbox.confinement.confines,
    )
    for ecosystem in ECOSYSTEMS:
        ecosystem.check_links(checks)


def _check_hidden(sandbox: Sandbox) -> None:
    project = sandbox.project
    for item in sandbox.goal.checks:
        for path in map(Path, item.reads if item.hidden else ()):
            if path.is_relative_to(project.checkout) and not path.is_relative_to(project.workspace):
                raise UserError(
                    f"The hidden check `{item.id}` reads {path}, and a worker on a branch can read the whole "
                    "repository. Move it out."
                )
            shown_by = [folder for folder in sandbox.goal.allow.read if path.is_relative_to(folder)]
            if shown_by and sandbox.confinement.confines and not sandbox.confinement.mounts:
                raise UserError(
                    f"The hidden check `{item.id}` reads {path}, and without bubblewrap that cannot be hidden inside "
                    f"{shown_by[0]}, which allow.read names. Move it out."
                )


def _check_names_no_checkout(sandbox: Sandbox) -> None:
    checkout = sandbox.project.checkout
    for item in sandbox.goal.checks:
        if re.search(rf"{re.escape(str(checkout))}(?![\w.-])", item.command or ""):
            raise UserError(
                f"The check `{item.id}` names your checkout, {checkout}, and without bubblewrap the run's "
                "copy is not at that path. Write its paths relative to the workspace."
            )


def _hides_checkout(sandbox: Sandbox) -> bool:
    goal = sandbox.goal
    granted = [*goal.allow.read, *(path for item in goal.checks for path in item.granted_paths)]
    outside = [path for path in granted if not Path(path).is_relative_to(sandbox.project.checkout)]
    visible = (*SYSTEM, *sandbox.toolchains().paths, *outside)
    return sandbox.confinement.confines and not any(map(sandbox.project.checkout.is_relative_to, visible))


def _resolve(sandbox: Sandbox, tree: Tree, path: Path) -> Path | None:
    place = sandbox.resolve(tree, path, "check")
    return place if os.access(sandbox.find(tree, place, "check"), os.F_OK) else None
