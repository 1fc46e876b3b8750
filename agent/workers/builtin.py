"""The built-in worker: asks the model for the conversation's next reply. The runner runs its calls."""

import re

from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.providers import ANTHROPIC, OPENAI
from ...store.settings import Settings
from ..actions import WorkerAction
from ..models.metering.budget import why_fresh_conversation, worker_quote
from .base import Worker, WorkerContext
from .conversation import next_reply, open_conversation, reply_events
from .rules import WORDING, OpenConversation


class BuiltInWorker(Worker):
    def perform(self, action: WorkerAction, context: WorkerContext) -> None:
        if isinstance(action, OpenConversation):
            open_conversation(context, action.why, WORDING)
        elif why := _why_shared_cap_needs_fresh_conversation(context):
            open_conversation(context, why, WORDING)
        else:
            _ask_model(context)

    def warm_up(self, context: WorkerContext) -> None:
        context.clients.for_model(context.state.goal.models.worker)

    def check_launch(self, goal: Goal, settings: Settings, *, simulated: bool) -> None:
        if simulated or ANTHROPIC.base_url != ANTHROPIC.default_url:
            return  # another server may serve a model of any name
        for model in goal.models.named:
            if re.match(OPENAI.models, model):
                raise UserError(
                    f"`{model}` is OpenAI's, and the built-in worker speaks only Anthropic's API. Try --agent codex."
                )


def _why_shared_cap_needs_fresh_conversation(context: WorkerContext) -> str | None:
    """`decide` knows only the run's own caps, and one that it shares with others may be tighter."""
    shared = context.meter.shared_room()
    return why_fresh_conversation(context.state, shared) if shared else None


def _ask_model(context: WorkerContext) -> None:
    state = context.state
    assert state.conversation
    if answer := next_reply(context, state.conversation, worker_quote(state), state.goal.models.effort):
        context.journal.append(*reply_events(*answer))
