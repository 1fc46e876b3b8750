"""An outside agent as the worker. Only a run that has one imports this, and with it the gateway."""

from __future__ import annotations

from ....store import events as ev
from ...loop import actions as act
from ...runtime import Runtime
from .moves import recover_agent, release_agent, start_agent
from .requests import ask_for_agent


def perform(runtime: Runtime, action: act.AgentAction) -> None:
    match action, runtime.agent:
        case act.StartAgent(), _:
            start_agent(runtime)
        case act.RecoverAgent(), _:
            recover_agent(runtime)
        case _, None:  # it was killed for an ending, which a person's word then overtook
            runtime.journal.append(ev.AgentExited(runtime.state.tree))
        case act.AskForAgent(), agent:
            ask_for_agent(runtime, agent)
        case act.ReleaseAgent(), agent:
            release_agent(runtime, agent)
