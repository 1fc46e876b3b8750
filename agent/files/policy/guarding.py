"""Makes a goal's policy, which also protects the files that its commands run."""

import os
from pathlib import Path

from ....store.goal.contract import Goal
from ..path_classes import DEPENDENCY_FOLDERS, RUNNER_CONFIGURATION, SETUP_INPUTS, TEST_FILES, is_dot_env
from ..snapshots import Snapshots
from .rules import PathClasses, Policy, strictest
from .scripts import guarded_paths

PATH_CLASSES = PathClasses(TEST_FILES, RUNNER_CONFIGURATION, SETUP_INPUTS, DEPENDENCY_FOLDERS, is_dot_env)


def policy_for(goal: Goal, goal_file: str | None, snapshots: Snapshots, original: str) -> Policy:
    """The target of a protected symlink is protected too, since a script could be changed through it."""
    guarded = guarded_paths(goal, goal_file, snapshots.as_project(original, Path(goal.workspace)))
    without_targets = Policy(goal, PATH_CLASSES, dict(guarded))
    vendored: set[str] = set()
    for path, node in snapshots.files(original):
        if not DEPENDENCY_FOLDERS.isdisjoint(path.split("/")[:-1]):
            vendored.add(path)
        protection = node.is_link and without_targets.protection(path, existed=False)
        if protection:
            target = os.path.relpath(Path(goal.workspace, path).parent / snapshots.link_target(node), goal.workspace)
            linked = protection._replace(reason=f"where the protected link {path} leads")
            guarded[target] = strictest([guarded.get(target, linked), linked])
    return Policy(goal, PATH_CLASSES, guarded, goal_file, vendored)
