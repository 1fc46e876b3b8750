"""Runs a goal's `setup`, so that the checks have the dependencies that the manifests call for. It logs nothing."""

import hashlib
import shlex
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ...store import events as ev
from ...store.goal.contract import Goal
from ...store.text import clip, some
from ..ecosystems.ecosystem import Manifest
from ..ecosystems.table import ECOSYSTEMS
from ..files.path_classes import TEST_FILES, is_setup_input, named
from ..files.policy.scripts import guarded_paths
from ..files.project import Project
from ..files.tree import Tree
from ..paths import is_within
from ..sandbox.obstacles import network_hint
from ..sandbox.sandbox import SHELL, Sandbox
from .check_run import CheckResult, output_to_log

SETUP_SECONDS = 1800
# The checks do not depend on a manifest in one of these.
_ASIDE = named(["docs/ doc/ examples/ example/ fixtures/ __fixtures__/ templates/ node_modules/"])


def run_setup(sandbox: Sandbox, snapshot: str, worker: Tree | None = None) -> ev.SetupRan:
    """Installs from a snapshot's manifests. Later commands in this sandbox see the result, in any tree."""
    assert sandbox.goal.setup
    began = time.monotonic()
    sandbox.dependencies.begin_setup()
    sandbox.setup_tree.sync(snapshot)
    finished = sandbox.run(sandbox.setup_tree, [*SHELL, sandbox.goal.setup], SETUP_SECONDS, role="setup")
    if finished.code == 0:
        failure = ""
        copied_code = _has_copied_code(sandbox, sandbox.dependencies.finish_setup(worker))
    else:
        failure = f"{finished.ending}: {finished.last_line()}".rstrip(": ")
        copied_code = False
    inputs = setup_inputs(sandbox.goal, sandbox.project, snapshot, everything=copied_code)
    seconds = round(time.monotonic() - began, 3)
    return ev.SetupRan(inputs, failure, output_to_log(finished.output), seconds, copied_code)


def is_up_to_date(ran: ev.SetupRan | None, sandbox: Sandbox, snapshot: str) -> bool:
    """Whether `setup` has run on what these files would have it install."""
    if ran is None or not (ran.failure or sandbox.dependencies.has_setup):
        return False
    return ran.inputs == setup_inputs(sandbox.goal, sandbox.project, snapshot, everything=ran.copied_code)


def setup_inputs(goal: Goal, project: Project, snapshot: str, *, everything: bool) -> str:
    """A digest of all that decides what `setup` installs."""
    snapshots = project.snapshots
    changes = snapshots.changes(
        project.whole(project.start, project.captured.files if project.prefix else ""), project.whole(snapshot)
    )
    if not everything:
        only_setup = replace(goal, success_evidence=(), tools=())
        files = snapshots.as_project(snapshot, Path(goal.workspace))
        scripts = {project.prefix + path for path in guarded_paths(only_setup, None, files)}
        changes = [change for change in changes if is_setup_input(change.path) or is_within(change.path, scripts)]
    return hashlib.sha256(ascii((goal.setup, goal.allow.hosts, changes)).encode()).hexdigest()[:16]


def failed_setup(ran: ev.SetupRan) -> CheckResult:
    """The result of any check while `setup` fails."""
    return CheckResult("missing", f"`setup` failed with {ran.failure}", output=ran.output, failure=ran.failure)


def install_advice(goal: Goal, changed: Iterable[str]) -> list[str]:
    """Tells the user to install, if these changes call for it: what a run installs stays in its own trees."""
    manifests = sorted(set(filter(is_setup_input, changed)))
    if not manifests:
        return []
    if goal.setup:
        return [f"It changed {some(manifests, 3)}, so install the dependencies: `{goal.setup}`."]
    return [f"It changed {some(manifests, 3)}, so you may need to install the dependencies."]


def not_installed(sandbox: Sandbox, start: str, snapshot: str) -> list[str]:
    """What the manifests have come to ask for since the start, and the checks do not have."""
    snapshots = sandbox.project.snapshots
    tree = sandbox.check_tree

    def run(folder: str, command: str) -> str:
        tree.sync(snapshot)
        script = f"cd ./{shlex.quote(folder)} && {{ {command}; }}"
        return sandbox.run(tree, [*SHELL, script], 60, role="check").output

    missing: list[str] = []
    for change in snapshots.changes(start, snapshot):
        path = change.path
        if change.new and is_setup_input(path) and not (TEST_FILES.matches(path) or _ASIDE.matches(path)):
            before = snapshots.text(start, path) or ""
            after = snapshots.text(snapshot, path) or ""
            manifest = Manifest(path, before, after, partial(run, path.rpartition("/")[0]))
            missing += [name for each in ECOSYSTEMS for name in each.not_installed(manifest)]
    return missing


def start_error(sandbox: Sandbox, ran: ev.SetupRan) -> str:
    ending = "\n".join(ran.output.strip().splitlines()[-12:])
    failed = f"`setup` ({sandbox.goal.setup}) failed with {ran.failure.partition(':')[0]}."
    return f"{failed}{network_hint(sandbox)}\n{clip(ending, 2_000)}".strip()


def _has_copied_code(sandbox: Sandbox, folders: list[str]) -> bool:
    """Whether it installed the project itself, and not as a link. The checks would then judge that copy of the code."""
    tree = sandbox.setup_tree
    project = sandbox.location(tree).seen_at
    return any(each.has_copied_code(tree.top / name, project) for each in ECOSYSTEMS for name in folders)
