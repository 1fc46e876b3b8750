"""Runs a goal's real baseline, with no model, in a log that is thrown away, and then puts the workspace back."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal import Goal
from ...store.journal import Journal, Overtaken
from ...store.locks import Lock
from ...store.log import Log
from ...store.records import Move, SandboxKind, TestOutcome
from ...store.settings import Home
from ...store.text import count, some
from ..control.launch import check_paths, holding
from ..decide import decide
from ..runner import perform, tie_loose_ends
from ..runtime import Runtime
from ..workspace.names import CACHE_FILES, CACHE_FOLDERS
from ..workspace.sandbox.confinement import choose_sandbox
from ..workspace.sandbox.environment import freeze_environment

RUN = "rehearsal"
E = TypeVar("E", bound=ev.Event)


@dataclass(frozen=True)
class Rehearsal:
    sandbox: SandboxKind
    results: list[ev.Checked]
    tests: dict[str, dict[str, TestOutcome]]  # by evidence id
    baseline: ev.BaselineTaken


def rehearse(log: Log, goal: Goal, goal_file: Path, say: Callable[[str], None]) -> Rehearsal:
    """`log` is only asked for the workspace's lock. What would be a run's start error is raised."""
    home, env = log.home, freeze_environment()
    if not Path(goal.workspace).is_dir():
        raise UserError(f"The workspace {goal.workspace} is not a folder.")
    if Lock(home.lock_file(goal.workspace)).holder():
        raise UserError(f"A run or a command is busy in {goal.workspace}. Wait for it, or lint with --no-baseline.")
    check_paths(home, goal, env["PATH"])
    settings = home.settings()
    launched = ev.Launched(choose_sandbox(goal, settings), settings.prices_for(goal))
    kept_in = home.state / "lint" / f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}"
    with (
        holding(log, goal.workspace),
        tempfile.TemporaryDirectory(prefix="rehearsal-", dir=home.state) as folder,
        closing(Log(Home(Path(folder), home.config))) as scratch,
    ):
        (scratch.home.run_folder(RUN) / "tmp").mkdir(parents=True)
        (scratch.home.run_folder(RUN) / "empty").touch()
        scratch.append(RUN, ev.RunStarted(goal, env, str(goal_file.resolve())), launched)
        runtime = Runtime(Journal(scratch, RUN))
        found = set(runtime.workspace.root.iterdir())
        if goal.checks:
            say(f"Running {count(len(goal.checks), 'check')}. Leave the files alone meanwhile: changes are put back.")
        try:
            _take_baseline(runtime)
        finally:
            if undone := _put_back(runtime, found, kept_in):
                kept = f" The changed versions are in {kept_in}." if kept_in.exists() else ""
                say(f"Put back what changed while the checks ran: {some(undone)}.{kept}")
        return _gather(runtime)


def _take_baseline(runtime: Runtime) -> None:
    state = runtime.state
    while not state.baselined:
        with suppress(Overtaken):
            perform(runtime, decide(state))
        if state.ending:
            raise UserError(state.ending.message)


def _put_back(runtime: Runtime, found: set[Path], kept_in: Path) -> list[str]:
    """A file that a person saved during a check looks like the check's work, so only caches are deleted."""
    tie_loose_ends(runtime)
    state, workspace = runtime.state, runtime.workspace
    root, snapshots = workspace.root, workspace.snapshots
    first = next(_events(runtime, ev.Surveyed), None)
    if first is None:
        return []
    for path in set(root.iterdir()) - found:
        if path.name in CACHE_FOLDERS | CACHE_FILES or os.path.lexists(path / "CACHEDIR.TAG"):
            _remove(path)
    now = workspace.snapshot()
    changes, _ = workspace.way_back(state.checkpoints[0], now)
    changes = [change for change in changes if str(root / change.path) != state.goal_file]
    freed = set(workspace.layout.caches) - set(first.layout.caches)
    made = [
        path
        for path in sorted(freed)
        if os.path.lexists(root / path)
        and not (snapshots.find(first.start, path) or snapshots.holds_folder(first.start, path))
    ]
    for change in changes:
        if change.old:
            shutil.copy2(root / change.path, _place(kept_in, change.path), follow_symlinks=False)
    for path in made:
        shutil.move(root / path, _place(kept_in, path))
    restored = workspace.restore("rewind", Move(now, snapshots.patched(now, changes)))
    return sorted([*restored.paths, *made])


def _gather(runtime: Runtime) -> Rehearsal:
    state = runtime.state
    results = {result.evidence: result for result in _events(runtime, ev.Checked)}
    tests = {item.id: state.baselines.get(item.tests, {}) for item in state.goal.checks if item.tests}
    return Rehearsal(state.sandbox, [*results.values()], tests, next(_events(runtime, ev.BaselineTaken)))


def _events(runtime: Runtime, kind: type[E]) -> Iterator[E]:
    return (entry.event for entry in runtime.journal.log.read(RUN, only=[kind]) if isinstance(entry.event, kind))


def _place(folder: Path, path: str) -> Path:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return folder / path


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink()
