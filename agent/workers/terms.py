"""What each kind of worker means for a goal. It is light to import, since every command asks."""

from typing import NamedTuple

from ...store.goal.contract import BUILT_IN_AGENT, DEFAULT_TOOLS, NO_AGENT, Goal


class Terms(NamedTuple):
    label: str = ""  # how people are shown the worker, unless it goes without saying
    needs_branch: bool = False
    own_tools: tuple[str, ...] = ()  # no goal can take these away
    has_own_models: bool = False  # its default models may be others than the contract's


def terms_of(goal: Goal) -> Terms:
    if goal.agent in (BUILT_IN_AGENT, NO_AGENT):
        return Terms()
    return Terms(label=goal.agent, needs_branch=True, own_tools=DEFAULT_TOOLS, has_own_models=True)
