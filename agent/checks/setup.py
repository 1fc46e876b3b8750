"""Runs a goal's `setup`, so that the checks have the dependencies that the branch's manifests call for."""

from __future__ import annotations

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...store import events as ev
from ...store.goal.contract import Permissions
from ...store.records import TreeDiff
from ...store.text import clip
from ..files.path_classes import is_setup_input, is_within, topmost
from ..files.policy.scripts import guarded_paths
from ..runtime import Runtime
from ..sandbox.sandbox import SHELL
from .branch_sites import branch_site
from .probe import Result, output_to_log

SETUP_SECONDS = 1800


def set_up_if_due(runtime: Runtime) -> bool:
    """Runs `setup` unless it has run on these manifests, and says whether it did."""
    state, latest = runtime.state, runtime.state.setup.latest
    if not state.goal.setup:
        return False
    inputs = _inputs(runtime, everything=bool(latest and latest.copied_code))
    may_differ_now = state.setup.began < max(state.last.claimed, state.last.launched)  # a registry may be back
    if latest and latest.inputs == inputs and not (latest.failure and may_differ_now):
        return False
    _set_up(runtime, state.goal.setup, inputs)
    return True


def setup_failure(runtime: Runtime) -> Result | None:
    """The result of any check while `setup` fails."""
    latest = runtime.state.setup.latest
    if not (runtime.state.goal.setup and latest and latest.failure):
        return None
    return Result("missing", f"`setup` failed with {latest.failure}", output=latest.output, failure=latest.failure)


def _set_up(runtime: Runtime, command: str, inputs: str) -> None:
    workspace, sandbox, state = runtime.workspace, runtime.sandbox, runtime.state
    site, began = branch_site(runtime), time.monotonic()
    runtime.journal.append_if_current(ev.SetupBegan(command))
    runtime.worker.close()  # it has the old layers mounted, and gets the new ones when it is started again
    with site.opened(for_setup=True):
        stack, scratch = site.stack(discard_writes=False), sandbox.fresh_scratch()
        reach = Permissions(network=not sandbox.can.confines)
        finished = sandbox.run(
            [*SHELL, command], SETUP_SECONDS, reach=reach, scratch=scratch, stack=stack, is_setup=True
        )
        made = site.keep_installed(succeeded=finished.code == 0)
    workspace.log_layout(replace(workspace.layout, dependencies=topmost([*workspace.layout.dependencies, *made])))
    output = output_to_log(finished.output)
    failure = "" if finished.code == 0 else f"{finished.ending}: {finished.last_line()}".rstrip(": ")
    copied_code = not failure and _has_copied_code(runtime)
    inputs = _inputs(runtime, everything=True) if copied_code else inputs
    events: list[ev.Event] = [ev.SetupRan(inputs, failure, output, round(time.monotonic() - began, 3), copied_code)]
    if failure and not state.baselined:
        events.append(ev.Escalated("start", _start_error(runtime, failure, output)))
    runtime.journal.append(*events)
    sandbox.dependencies.finish_setup()


def _inputs(runtime: Runtime, *, everything: bool) -> str:
    """A digest of all that decides what `setup` installs."""
    workspace, goal = runtime.workspace, runtime.state.goal
    changes = workspace.changes(TreeDiff(runtime.state.start, runtime.state.tree))
    only_setup = replace(goal, success_evidence=(), tools=())
    scripts = tuple(guarded_paths(only_setup, None, lambda path: workspace.text_in(runtime.state.tree, path)))
    inputs = [
        change for change in changes if everything or is_setup_input(change.path) or is_within(change.path, scripts)
    ]
    return hashlib.sha256(ascii((goal.setup, goal.allow.hosts, inputs)).encode()).hexdigest()[:16]


def _has_copied_code(runtime: Runtime) -> bool:
    """Whether it installed the project itself, and not as a link. The checks would then judge that copy of the code."""
    workspace, sandbox = runtime.workspace, runtime.sandbox
    project = workspace.location.as_seen(workspace.location.copy).as_uri()
    for folder in workspace.dependency_folders:
        installed = sandbox.dependencies.layer_of_setup(folder).files if sandbox.has_layers else folder
        if any(
            _is_copy_of(project, file) for file in installed.glob("lib/*/site-packages/*.dist-info/direct_url.json")
        ):
            return True
    return False


def _is_copy_of(project: str, record: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        origin = json.loads(record.read_bytes() if record.is_file() else b"")
        return is_within(origin["url"], (project,)) and not origin["dir_info"].get("editable")
    return False


def _start_error(runtime: Runtime, failure: str, output: str) -> str:
    goal, can, hint = runtime.state.goal, runtime.sandbox.can, ""
    if can.confines and not goal.allow.hosts:
        needs = "" if can.hosts else "under bubblewrap, "
        hint = f" It has no network: {needs}`--allow packages` opens the package registries."
    ending = "\n".join(output.strip().splitlines()[-12:])
    return f"`setup` ({goal.setup}) failed with {failure.partition(':')[0]}.{hint}\n{clip(ending, 2_000)}".strip()
