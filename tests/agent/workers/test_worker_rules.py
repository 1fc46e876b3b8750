"""What each kind of worker does next: events in, and an action out."""

import pytest
from msgspec.structs import replace

from goalkeep.agent.actions import BackOff
from goalkeep.agent.models.metering.reservations import FREE
from goalkeep.agent.workers.kinds import rules_for
from goalkeep.agent.workers.outside.rules import RecoverAgent, ReleaseAgent, StartAgent
from goalkeep.agent.workers.rules import AskModel, OpenConversation
from goalkeep.store import events as ev
from goalkeep.store.log.journal import Journal
from goalkeep.store.prices import BUILT_IN_PRICES
from goalkeep.store.records import Relay

OPENED = [ev.ConversationOpened("claude-sonnet-5-6", "", (), "the run began"), ev.Told("Begin.")]
MOVING = [*OPENED, ev.AgentStarted("claude", False)]
ASKING = [*MOVING, ev.AgentFrozen("", (), "")]
ANSWERED = [*ASKING, ev.Replied(({"type": "text", "text": "Done."},), "end_turn", True, FREE, relay=Relay("digest"))]
EXITED = [*ANSWERED, ev.AgentReleased(), ev.AgentExited("")]
OVERLOADED = ev.ModelFailed("worker", "Overloaded.", FREE, retry_in=2)


def action_after(project, agent, events):
    goal = replace(project.goal(), agent=agent)
    project.log.append("run", ev.RunStarted(goal, {}), ev.Launched("bubblewrap", BUILT_IN_PRICES), *events)
    state = Journal(project.log, "run").state
    rules = rules_for(state.worker_name)
    return rules.recover(state) or rules.continue_step(state) or rules.next_action(state)


@pytest.mark.parametrize(
    ("agent", "events", "action"),
    [
        ("builtin", [], OpenConversation("the run began")),
        ("builtin", OPENED, AskModel()),
        ("builtin", [*OPENED, OVERLOADED], BackOff(2)),
        ("claude", [], OpenConversation("the run began")),
        ("claude", OPENED, StartAgent()),
        ("claude", MOVING, RecoverAgent()),
        ("claude", ASKING, AskModel()),
        ("claude", [*ASKING, OVERLOADED], BackOff(2)),
        ("claude", ANSWERED, ReleaseAgent()),
        ("claude", EXITED, OpenConversation("your program was started afresh")),
    ],
)
def test_next_action(project, agent, events, action):
    assert action_after(project, agent, events) == action


def test_a_move_that_a_crash_left_open_is_settled_after_a_replan_to_the_built_in_worker(project):
    replanned = ev.Replanned(project.goal(), "me", "Do without the agent.", "", False, (), {})
    assert action_after(project, "claude", [*MOVING, replanned]) == RecoverAgent()
