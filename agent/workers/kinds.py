"""Finds a worker's rules by its name. Unlike registry.py it imports nothing that acts, so `decide` can use it."""

from ...store.goal.contract import BUILT_IN_AGENT, NO_AGENT
from .finished.rules import FinishedRules
from .outside.rules import OutsideRules
from .rules import Rules


def rules_for(name: str) -> Rules:
    if name == BUILT_IN_AGENT:
        return Rules()
    if name == NO_AGENT:
        return FinishedRules()
    return OutsideRules()
