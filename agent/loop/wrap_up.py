"""Ending a run whose worker met the evidence and never claimed success.

Met evidence is not a finished job, so the worker goes on. When it can go no further, the last files that met the
evidence are put back, checked and reviewed. The run ends on them, or else the later files return.
"""

from ...store.records import TreeDiff
from ...store.state.files import Checkpoint
from ...store.state.run import RunState
from ..actions import Restore
from ..checks import status

IDLE_STEPS = 10  # with no new state that meets the evidence


def is_due(state: RunState, cap: str | None) -> bool:
    """Whether the last state that met the evidence is to be reviewed now. A claim is judged on its own files."""
    if state.is_trying_earlier_files:
        return True
    if state.met.latest is None or state.claim_open or not may_succeed(state):
        return False
    is_idle = state.spent.steps >= state.met.step + IDLE_STEPS and not state.met.was_refused_unclaimed
    return cap is not None or (state.goal.review and is_idle) or is_stuck_with_review(state)


def may_succeed(state: RunState) -> bool:
    """False while a direction is unread, or the run must go to a person."""
    has_files_to_review = is_stuck_with_review(state) and state.met.latest is not None
    return not state.unread and (state.operator.escalation is None or has_files_to_review)


def is_stuck_with_review(state: RunState) -> bool:
    """Whether a stuck rule has stopped a run that has a review. No other escalation can still become a success."""
    escalation = state.operator.escalation
    return state.goal.review and escalation is not None and escalation.reason == "stuck"


def is_newly_met(state: RunState) -> bool:
    """Whether to remember the present files as meeting the evidence.

    For the first such state, what the evaluator judges must hold too. For later ones the checks are enough.
    """
    met = state.met
    if state.claim_open or state.files.gone_back or state.tree in met.refused:
        return False
    if met.latest and met.latest.tree == state.tree:
        return False
    if not status.checks_hold(state, guards=False) or status.unmet(state):
        return False
    return bool(met.seen) or (state.turned_met and status.is_met(state, guards=False))


def earlier_files(state: RunState) -> Checkpoint | None:
    """The state to go back to, unless the files are in it already."""
    earlier = state.met.latest
    if earlier is None or earlier.tree == state.tree or state.files.gone_back:
        return None
    return earlier


def return_to_later_files(state: RunState) -> Restore:
    assert state.files.gone_back
    return Restore("go_on", TreeDiff(state.files.gone_back.after, state.files.gone_back.before))
