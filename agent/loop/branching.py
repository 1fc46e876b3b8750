"""What a runner does for a run on a branch: it makes the private copy first, and writes the branch at each ending."""

from __future__ import annotations

from contextlib import suppress

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.journal import Journal
from ...store.records import StartingPoint
from ..files.branches.copies import layout_inside, make_copy
from ..files.branches.message import branch_name, commit_message, interim_message
from ..files.branches.result import split_change, write_later, write_result
from ..files.branches.start import at_commit, keep_start
from ..files.snapshots import EMPTY_TREE
from ..files.workspace import Workspace
from ..runtime import Runtime

LONGEST_COPY = 24 * 3600  # seconds; only a stop is meant to cut a copy short


def make_private_copy(runtime: Runtime) -> ev.Copied:
    state, workspace, sandbox = runtime.state, runtime.workspace, runtime.sandbox
    assert state.starting_point
    location = workspace.location
    location.check_checkout()
    point = _result_of(runtime, state.after) if state.after else state.starting_point
    mounted, overlays = sandbox.can.mounts, sandbox.has_layers
    try:
        with runtime.interrupts.allowed(LONGEST_COPY):
            copied = make_copy(
                workspace.snapshots, point, location.copy, branch_name(state), mounted=mounted, overlays=overlays
            )
    except OSError as error:
        raise UserError(f"The run's copy could not be made in {location.copy}: {error.strerror}.") from error
    runtime.journal.append(copied)
    workspace.learn_fresh_copy(layout_inside(copied, state.goal.workspace), point.tree)
    return copied


def branches_for(journal: Journal, workspace: Workspace, ending: ev.Ended) -> list[ev.BranchWritten]:
    """Writes the branches that go with an ending. A run in place has none."""
    state, snapshots = journal.state, workspace.snapshots
    if not state.files.copied:
        return []
    written = [write_result(snapshots, state, commit_message(state, ending), _secrets_written(journal, workspace))]
    if gone_back := state.files.gone_back:
        note = "These are the worker's last files. The run went back from them to an earlier state."
        written.append(write_later(snapshots, state, gone_back.before, interim_message(state, note)))
    return [event for event in written if event]


def update_branch(journal: Journal, workspace: Workspace, note: str) -> None:
    """Brings the branch up to date with files that changed after the ending, as by a rewind."""
    state = journal.state
    if state.files.copied:
        message, secrets = interim_message(state, note), _secrets_written(journal, workspace)
        if written := write_result(workspace.snapshots, state, message, secrets):
            journal.append(written)


def _result_of(runtime: Runtime, run: str) -> StartingPoint:
    """An earlier run's start with its branch's files put in, so that this run's commit follows that run's."""
    log, snapshots = runtime.journal.log, runtime.workspace.snapshots
    earlier = log.summary(run)
    copied = next(log.events(run, ev.Copied), None)
    if not (earlier and earlier.ending and earlier.ending.status == "success" and copied):
        raise UserError(f"This run was to start from the result of run {run}, and there is none.")
    point = copied.point
    if result := earlier.result:
        files, _ = split_change(snapshots, earlier, point, result.tree)
        point = at_commit(snapshots, point, result.commit, files)
    return keep_start(replace(point, id=runtime.state.id))


def _secrets_written(journal: Journal, workspace: Workspace) -> list[str]:
    """The files with a secret's name that were not in the copy at its start, or were empty then."""
    copied = journal.state.files.copied
    assert copied
    if workspace.latest.tree == EMPTY_TREE:  # this process has not looked yet
        with suppress(UserError):
            workspace.snapshot()
    stand_ins = {workspace.location.copy / name for name in copied.secrets}

    def is_written(name: str) -> bool:
        path = workspace.root / name
        return path.is_file() and not path.is_symlink() and (path not in stand_ins or path.stat().st_size > 0)

    return list(filter(is_written, workspace.latest.secrets))
