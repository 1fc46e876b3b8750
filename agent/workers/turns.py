"""The rule that every worker with a conversation follows before it asks its model."""

from __future__ import annotations

from dataclasses import dataclass

from ...store import events as ev
from ...store.state.run import RunState
from ..actions import Action, Append, BackOff, WorkerAction
from ..models.metering.budget import why_fresh_conversation
from .prompts.briefing import briefing
from .prompts.goal_text import Wording


@dataclass(frozen=True)
class OpenConversation(WorkerAction):
    why: str


@dataclass(frozen=True)
class AskModel(WorkerAction):
    pass


def prepare_turn(state: RunState, wording: Wording) -> Action | None:
    """Opens a conversation if one is needed, and tells the worker the news. None if both are done."""
    if why := why_fresh_conversation(state):
        return OpenConversation(why)
    if state.briefed:
        return None
    if news := briefing(state, wording):
        return Append(ev.Told(news))
    return None


def ask_or_back_off(state: RunState) -> Action:
    if state.worker.retry_in is None:
        return AskModel()
    return BackOff(state.worker.retry_in)
