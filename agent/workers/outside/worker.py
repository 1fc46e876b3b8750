"""An outside agent as the worker."""

from ....store import events as ev
from ....store.errors import UserError
from ....store.goal.contract import DEFAULT_TOOLS, Goal
from ....store.home import Home
from ....store.settings import Settings
from ...actions import WorkerAction
from ...models.choice import providers_of_worker, with_keys
from ...sandbox.selection import require_bubblewrap
from ..base import Worker, WorkerContext
from ..conversation import open_conversation
from ..rules import OpenConversation
from .moves import move, recover_agent, release_agent, start_agent
from .programs.registry import find_program, version_warnings
from .programs.running import RunningAgent
from .requests import ask_for_agent
from .rules import WORDING, OutsideRules, RecoverAgent, ReleaseAgent, StartAgent

_TOOLS_IT_HAS = (*DEFAULT_TOOLS, "finish")  # it claims success by exiting


class OutsideWorker(OutsideRules, Worker):
    def __init__(self) -> None:
        self._agent: RunningAgent | None = None

    def perform(self, action: WorkerAction, context: WorkerContext) -> None:
        context.workspace.make_copy()
        if isinstance(action, OpenConversation):
            self.close()
            state = context.state
            program, _ = find_program(state.goal.agent, context.journal.log.home, state.env["PATH"])
            open_conversation(context, action.why, WORDING, _TOOLS_IT_HAS, program.convention_file)
        elif isinstance(action, StartAgent):
            self.close()
            self._agent = start_agent(context)
            move(context, self._agent, is_first=True)
        elif isinstance(action, RecoverAgent):
            recover_agent(context)
        elif self._agent is None:
            # We killed the agent to end the run, but a message came first, so the run goes on.
            context.journal.append(ev.AgentExited(context.state.tree))
        elif isinstance(action, ReleaseAgent):
            release_agent(context, self._agent)
        else:
            ask_for_agent(context, self._agent)

    def close(self) -> None:
        if self._agent:
            self._agent.close()
            self._agent = None

    def check_installed(self, goal: Goal, home: Home, search_path: str) -> None:
        find_program(goal.agent, home, search_path)

    def check_launch(self, goal: Goal, settings: Settings, *, simulated: bool) -> None:
        if not simulated:
            _require_api_key(goal)
        require_bubblewrap(goal, settings)

    def start_warnings(self, context: WorkerContext) -> list[str]:
        context.workspace.make_copy()
        return version_warnings(context.sandbox, context.workspace.copy)


def _require_api_key(goal: Goal) -> None:
    providers = providers_of_worker(goal)
    needs_a_key = f"The agent `{goal.agent}` needs an API key."
    if not with_keys(providers):
        variables = " or ".join(provider.key_variables[0] for provider in providers)
        raise UserError(f"{needs_a_key} Set {variables}: a subscription is never used.")
    for provider in providers:
        if provider.has_sign_in:
            raise UserError(f"{provider.key_variable} holds a subscription's sign-in. {needs_a_key}")
