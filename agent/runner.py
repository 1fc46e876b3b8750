"""The runner: one detached process a run. It asks `decide` what to do, does it, and appends what happened.

usage: python -m goalkeep.agent.runner STATE_FOLDER CONFIG_FOLDER RUN

It inherits the workspace's lock from whoever launched it, and holds it until it exits.
"""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import assert_never

from msgspec.structs import replace

from ..store import events as ev
from ..store.errors import LogError, UserError
from ..store.home import Home
from ..store.log.database import Log
from ..store.log.journal import Journal, Overtaken
from ..store.log.locks import wait_until
from ..store.log.watches import HALTED, is_halted
from ..store.records import TreeDiff
from ..store.state.run import RunState
from . import actions as act
from .files.cleanup import remove_trees
from .files.reverting import revert_to
from .files.workspace import Workspace
from .interrupts import Stopped
from .keep_awake import keep_awake
from .landing.building_on import check_others, choose_start
from .loop.checking import baseline_of, check, is_setup_due, recover_check, set_up
from .loop.decide import decide, recover
from .loop.endings import ended, leave_builds, log_ending, succeed
from .loop.risks import signs_for_the_reviewer
from .loop.syncing import Syncer, take_over
from .notify import notify
from .review.evaluator import judge
from .review.probes import rerun_probe
from .runtime import Runtime
from .sandbox.soundness import check_judges_the_tree
from .spawning import wake_around
from .workers.tools.dispatch import recover_call, run_call

FULL_DISK_SECONDS = 2
OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at the default, a start searches the SDK and every file again and again


def run(runtime: Runtime) -> None:
    journal = runtime.journal
    state = runtime.state
    syncer = None
    while not state.ending and not state.queued:
        try:
            _stop_if_switched_off(runtime)
            _require_room(runtime)
            if syncer is None and state.files.layout is not None:
                runtime.workspace.open()
                syncer = Syncer(runtime.workspace)
            action = decide(state)
            if syncer and _needs_copy(state, action):
                runtime.workspace.make_copy()
            if syncer and syncer.is_due(state, action):
                syncer.sync(action)
            else:
                perform(runtime, action)
        except (Overtaken, Stopped):
            journal.catch_up()  # a person has acted: decide again
        except LogError:
            raise
        except (UserError, OSError) as error:
            runtime.worker.close()
            ending = _ending_for_fault(state, str(error))
            if journal.log.home.is_disk_full and not state.stop:
                ending = replace(ending, shared="disk")
            log_ending(runtime.workspace, ending, forced=True)
    runtime.workspace.close()


def _needs_copy(state: RunState, action: act.Action) -> bool:
    """A large copy is made while the first request is under way. A worker that needs it sooner asks for it."""
    return state.baselined and not isinstance(action, act.Append | act.WorkerAction | act.BackOff)


def _ending_for_fault(state: RunState, cause: str) -> ev.Ended:
    """The ending for a fault of the machine: a workspace that is gone, a full disk, unreadable settings."""
    if state.stop:
        return ended(state, "stopped", state.stop)
    if state.baselined:
        return ended(state, "needs_human", cause, "environment")
    return ended(state, "impossible", cause, "start")


def perform(runtime: Runtime, action: act.Action) -> None:
    journal = runtime.journal
    state = runtime.state
    workspace = runtime.workspace
    journal.decided_at = state.seq
    if isinstance(action, act.Succeed | act.End | act.Requeue):
        runtime.worker.close()
    match action:
        case act.Append():
            _append_all_due(journal, action)
        case act.Survey():
            _survey(runtime)
        case act.RunCheck() | act.TakeBaseline() if is_setup_due(workspace, runtime.sandbox):
            runtime.worker.close()  # it has the old dependencies mounted, and gets the new ones when it starts again
            set_up(workspace, runtime.sandbox)
        case act.RunCheck():
            check(workspace, runtime.sandbox, action.evidence, closing=action.closing)
        case act.CheckOthers():
            check_others(workspace, runtime.interrupts)
        case act.TakeBaseline():
            warnings = runtime.worker.start_warnings(runtime.worker_context)
            workspace.copy.make_in_background()  # only now, or it would count against a check's limit of disk
            baseline = baseline_of(workspace, runtime.sandbox)
            journal.append(baseline.as_event({"agent_version": warnings}, is_cycle=state.cycle is not None))
        case act.HandIn():
            workspace.restore("hand_in", TreeDiff(state.tree, workspace.with_changes(state.tree, [action.move])))
        case act.WorkerAction():
            runtime.worker.perform(action, runtime.worker_context)
        case act.BackOff():
            runtime.meter.back_off(action.seconds)
        case act.RunCall():
            run_call(workspace, runtime.sandbox, action.call, approved=action.approved)
        case act.Judge():
            judge(action.question, workspace, runtime.meter, runtime.clients)
        case act.BeginReview():
            runtime.reviewer.begin(runtime.worker_context, signs_for_the_reviewer(workspace))
        case act.AskReviewer():
            runtime.reviewer.ask(runtime.worker_context)
        case act.RunReviewersCall():
            runtime.reviewer.run_call(runtime.worker_context, action.call)
        case act.RerunProbe():
            rerun_probe(workspace, runtime.sandbox, action.probe)
        case act.TakeOver():
            take_over(workspace)
        case act.RecoverCall():
            recover_call(workspace, action.call)
        case act.RecoverCheck():
            recover_check(workspace, action.evidence)
        case act.Restore():
            workspace.restore(action.purpose, action.move)
        case act.FinishRestore():
            workspace.carry_out(action.intent)
        case act.FallBack():
            workspace.restore("wrap_up", workspace.diff_by(revert_to(workspace, action.checkpoint, state.tree).changes))
        case act.Succeed():
            succeed(workspace, runtime.sandbox, action.message)
        case act.Requeue():
            journal.append_if_current(ev.Requeued(afresh=True))
            remove_trees(workspace.trees_folder)
        case act.End():
            log_ending(workspace, ended(state, action.status, action.message, action.reason, action.request))
            if state.is_from_hook and state.baselined:
                leave_builds(workspace, runtime.sandbox)
        case _:
            assert_never(action)


def finish_interrupted(journal: Journal) -> Workspace:
    """Finishes what a dead runner left half done in the run's copy, and returns the run's files."""
    runtime = Runtime(journal)
    while action := recover(runtime.state):
        with suppress(Overtaken):
            perform(runtime, action)
    return runtime.workspace


def _survey(runtime: Runtime) -> None:
    """Logs the start, and refuses a goal whose checks would not judge their own tree."""
    workspace = runtime.workspace
    if runtime.state.starting_point and not runtime.state.files.copied:
        remove_trees(workspace.trees_folder)  # a run that starts afresh may have left some
        if runtime.state.is_from_hook:
            _take_builds(workspace)
        workspace.choose_start(choose_start(workspace))
    workspace.open()
    tree = runtime.sandbox.check_tree
    if runtime.state.goal.checks:
        if tree.is_slow_to_make:
            tree.make_in_background()
            with suppress(Stopped, UserError):  # either comes up again
                runtime.worker.warm_up(runtime.worker_context)
        tree.sync(workspace.project.as_delivered(runtime.state.tree))
    try:
        check_judges_the_tree(runtime.sandbox, tree)
    except UserError as error:
        runtime.journal.append(ev.Escalated("start", str(error)))


def _take_builds(workspace: Workspace) -> None:
    """Starts the checks' tree with the builds that `leave_builds` left."""
    workspace.trees_folder.mkdir(parents=True, exist_ok=True)
    left = workspace.journal.log.home.hook_builds(workspace.state.project)
    with suppress(OSError):  # there are none, or another session has them
        (left / "checks").rename(workspace.trees_folder / "checks")


def _append_all_due(journal: Journal, action: act.Action) -> None:
    """Logs the action's events, and those of any that follow and only log too, with one sync to the disk."""
    with journal.if_current():
        while isinstance(action, act.Append):
            journal.append(*action.events)
            action = decide(journal.state)


def _require_room(runtime: Runtime) -> None:
    """Ends the run on a full disk, while the log's reserve lasts. Another run's command may fill it for a moment."""
    home = runtime.journal.log.home
    if not wait_until(lambda: not home.is_disk_full, FULL_DISK_SECONDS, interval=0.1):
        raise UserError(f"The disk that holds {home.state} is full. Free some space.")


def _stop_if_switched_off(runtime: Runtime) -> None:
    """Reads the settings afresh, and logs a stop if a halt, `enabled = false` or a signal asks for one."""
    journal = runtime.journal
    journal.catch_up()
    if runtime.state.stop:
        return
    runtime.settings = journal.log.home.settings()
    switches = {
        HALTED: is_halted(journal.log),
        "Stopped by `enabled = false` in config.toml.": not runtime.settings.enabled,
        "Stopped by a signal to the runner.": runtime.interrupts.stopping,
    }
    if why := next((why for why, is_set in switches.items() if is_set), None):
        journal.append(ev.StopRequested(why))


def main(home: Home, run_id: str) -> None:
    journal = Journal(Log(home), run_id)
    journal.start_clock()
    runtime = Runtime(journal)
    runtime.interrupts.watch(home, run_id, after=journal.state.seq)
    _awake = keep_awake() if journal.state.batch else None
    with runtime.workspace.snapshots.in_use():
        run(runtime)
    if journal.state.ending:
        notify(journal.log, run_id)
    ending = journal.state.ending
    if not (ending and ending.status == "stopped"):  # a halt, a shutdown or a `kill` must not start anything
        wake_around(journal.log, run_id, journal.state.batch)


if __name__ == "__main__":
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    state_folder, config_folder, name = sys.argv[1:]
    try:
        main(Home(Path(state_folder), Path(config_folder)), name)
    except LogError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # frees the workspace now, not after the SDK has been torn down
