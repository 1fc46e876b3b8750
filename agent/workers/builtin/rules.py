"""What the built-in worker does next."""

from __future__ import annotations

from ....store.state.run import RunState
from ...actions import Action
from ..prompts.goal_text import Wording
from ..rules import Rules, ask_or_back_off, prepare_turn

WORDING = Wording(how_to_claim="call `finish`", processes="All that a command starts ends with it.")


class BuiltInRules(Rules):
    def next_action(self, state: RunState) -> Action:
        return prepare_turn(state, WORDING) or ask_or_back_off(state)
