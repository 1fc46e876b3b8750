"""Writes a run's ending."""

from contextlib import suppress

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.records import Ending, Request
from ...store.state.run import RunState
from ...store.text import some
from ..checks.setup import install_advice
from ..checks.stamps import success_stamp, workers_own
from ..files.branches.result import branches_for
from ..files.cleanup import remove_trees, remove_unused_trees
from ..files.folder import Folder
from ..files.workspace import Workspace
from ..sandbox.sandbox import Sandbox
from .checking import lack_of_packages
from .risks import residual_risks
from .signoff import signoff_request


def ended(
    state: RunState, status: Ending, message: str, reason: str | None = None, request: Request | None = None
) -> ev.Ended:
    """Builds any ending but success."""
    escalation = state.operator.escalation
    ending = ev.Ended(status, "CLAIMED" if state.refuted else "HANDED OFF", message, reason, request)
    if escalation and escalation.message == message:
        ending = replace(ending, wanted=escalation.wanted, shared=escalation.shared)
    if reason in ("total_usd", "daily_usd", "start"):
        ending = replace(ending, shared=reason)
    return ending


def succeed(workspace: Workspace, sandbox: Sandbox, message: str) -> None:
    """Ends the run as a success, or asks for the sign-off if that is all that is left."""
    state = workspace.state
    lack = lack_of_packages(workspace, sandbox)
    if lack:
        log_ending(workspace, ev.Ended("needs_human", "HANDED OFF", lack.message, lack.reason, wanted=lack.wanted))
        return
    request = signoff_request(workspace)
    if request:
        ending = ev.Ended("needs_human", "HANDED OFF", request.summary, "signoff", request)
    else:
        ending = ev.Ended("success", success_stamp(state, workers_own(workspace, sandbox)), message)
    log_ending(workspace, ending.with_risks(residual_risks(workspace)))
    if state.is_from_hook:
        leave_builds(workspace, sandbox)
    if state.has_succeeded:
        with suppress(OSError):  # `forget` deletes what is left
            _give_up_trees(workspace, sandbox)


def log_ending(workspace: Workspace, ending: ev.Ended, *, forced: bool = False) -> None:
    """Hands the run's work over, to its branch or the user's folder, and logs the ending. Every ending comes here.

    It raises Overtaken if a person has acted since the ending was decided, unless it is `forced`.
    """
    state = workspace.state
    branches: list[ev.BranchWritten] = []
    if state.starting_point:
        if not forced and ending.status != "success" and workspace.copy.current:
            workspace.copy.drop_unnoticed_changes()  # the next runner would take them for the operator's edits
        try:
            branches = branches_for(workspace, ending)
            ending = _with_carried_files(ending, branches)
        except (UserError, OSError) as error:
            ending = _without_branch(state, ending, str(error))
    elif state.baselined:
        with suppress(UserError, OSError):  # the cause of this very ending may be that the folder is gone
            if forced and not state.files.restoring:
                Folder(workspace).sync_paths(())
            ending = replace(ending, message=" ".join([ending.message, *_left_for_the_user(workspace)]))
    if forced:
        workspace.journal.append(*branches, ending)
    else:
        workspace.journal.append_if_current(*branches, ending)


def _left_for_the_user(workspace: Workspace) -> list[str]:
    """What the run had in its copy, and the user's folder has not got."""
    state = workspace.state
    changes = [*workspace.workers_changes(), *workspace.accepted_changes()]
    notes = install_advice(state.goal, [change.path for change in changes])
    secrets = workspace.secrets_written()
    if secrets:
        notes.append(f"The worker wrote {some(secrets)}, which has a secret's name and is not in your folder.")
    return notes


def _with_carried_files(ending: ev.Ended, branches: list[ev.BranchWritten]) -> ev.Ended:
    carried = sorted({path for branch in branches for path in branch.carried})
    if not carried:
        return ending
    note = f"It builds on your uncommitted lines in {some(carried, 20)}, so its branch has those in a first commit."
    return replace(ending, message=f"{ending.message} {note}")


def _without_branch(state: RunState, ending: ev.Ended, cause: str) -> ev.Ended:
    """The ending when the branch cannot be written. A success becomes `needs_human`, since nobody could land it."""
    said = "" if cause in ending.message else f" {cause}"
    note = f"Its branch could not be written.{said} `goalkeep diff {state.id}` has the changes."
    if ending.status == "success":
        return ended(state, "needs_human", f"The evidence is met. {note}", "environment")
    return replace(ending, message=f"{ending.message} {note}")


def leave_builds(workspace: Workspace, sandbox: Sandbox) -> None:
    """Spares the hook's next run a cold build. It gets no other output, since its base must not see this change."""
    with suppress(OSError):  # another session has just left its own
        sandbox.hand_check_tree_to(workspace.journal.log.home.hook_builds(workspace.state.project), only_builds=True)


def _give_up_trees(workspace: Workspace, sandbox: Sandbox) -> None:
    """A live watch keeps them for its next cycle, and `land` gets the checks' warm builds if it has none."""
    state = workspace.state
    log = workspace.journal.log
    if state.cycle:
        remove_unused_trees(log, state.cycle.watch)
        return
    if state.starting_point and not state.is_from_hook:
        sandbox.hand_check_tree_to(log.home.landing_folder(state.project))
    remove_trees(sandbox.folder)
