"""The part of a run's state that follows an outside agent: where its program is, and what its session holds.

off ─ started ▸ moving ─ frozen ▸ asking ─ replied ▸ answered ─ released ▸ moving ─ exited ▸ off
"""

from collections import defaultdict
from typing import Literal

from msgspec import Struct, field

from .. import events as ev
from ..records import REVIEW, Call, Relay
from .worker import PastCall

PROMPTS_REMEMBERED = 32  # one for each of the agent's threads is enough


class Session(Struct):
    """What the agent has been given since its conversation was opened."""

    seq: int = 0
    runners_tools: frozenset[str] = frozenset()
    has_started: bool = False  # a program has been started for this conversation
    replies: int = 0
    first_prompt: int = 0  # a bound on its tokens, with the program's own instructions and tools
    resumable: bool = False  # a new process can take it up
    compacts: bool = False  # the program keeps its own history short
    # The runner's messages that are not yet delivered, and how many the live process was started with.
    undelivered: list[str] = []
    in_prompt: int = 0
    # The messages that were added to earlier requests, by the place in the history that they follow.
    added: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # The tokens of recent requests, by their digests.
    prompt_tokens: dict[str, int] = {}

    @property
    def messages_to_add(self) -> list[str]:
        return self.undelivered[self.in_prompt :]

    def note_reply(self, reply: ev.Replied, relay: Relay) -> None:
        self.replies += 1
        if relay.words_after:
            self.added[relay.words_after] += self.messages_to_add
        if not relay.aside:
            self.undelivered = []
            self.in_prompt = 0
        usage = reply.cost.usage
        if usage.prompt and not reply.cost.estimated:
            # Hidden thinking comes back in the next prompt, and has no bytes to be counted by.
            self.prompt_tokens[relay.digest] = usage.total if reply.usable else usage.prompt
            self.prompt_tokens = dict(list(self.prompt_tokens.items())[-PROMPTS_REMEMBERED:])


class AgentState(Struct):
    """In a run that starts no program, the phase stays `off`."""

    phase: Literal["off", "moving", "asking", "answered"] = "off"
    housekeeping: str = ""  # the purpose of the pending request, if it is no step
    has_replies: bool = False  # a step's request of the live process has been answered
    last_output: str = ""  # of a process that had to be killed
    rejection: str = ""  # the API's error, if that was the last answer that the live process got
    # The calls of a reply that the agent has not seen.
    withheld: list[PastCall] = []
    # Kept until a person is asked about them.
    changed_while_frozen: list[str] = []
    session: Session = field(default_factory=Session)

    @property
    def has_lost_session(self) -> bool:
        """Whether the program has exited, and a new process would remember nothing of its replies."""
        return self.phase == "off" and self.session.replies > 0 and not self.session.resumable

    def runs_itself(self, call: Call) -> bool:
        """Whether the call is for one of the agent's own tools, and not one of the runner's."""
        return call.tool not in self.session.runners_tools

    def failed_to_resume(self, exited: ev.AgentExited) -> bool:
        """Whether it was to resume a session, and exited before any request. A kill can spoil a session."""
        return exited.code is not None and self.session.replies > 0 and not self.has_replies

    def apply(self, event: ev.Event, seq: int) -> None:
        self._follow_session(event, seq)
        match event:
            case ev.Launched() | ev.Ended() | ev.ConversationOpened() | ev.SetupBegan() if self.phase != "moving":
                self.phase = "off"
                self.last_output = ""
            case ev.AgentStarted():
                self.phase = "moving"
                self.has_replies = False
                self.rejection = ""
            case ev.AgentReleased():
                self.phase = "moving"
                self.withheld = []
            case ev.AgentFrozen():
                self.phase = "asking"
                self.housekeeping = event.housekeeping
            case ev.AgentExited():
                self.phase = "off"
                self.last_output = event.output if event.code is None else ""
            case ev.Replied(relay=Relay()):
                self.phase = "answered" if event.usable else "asking"
                self.has_replies = True
                self.rejection = ""
            case ev.SideCallAnswered() if event.purpose != REVIEW:
                self.phase = "answered"
                self.rejection = ""
            case ev.ModelFailed(relayed=True):
                self.phase = "answered"
                self.rejection = event.message
            case ev.Told():
                self.withheld = []
            case ev.OperatorEdited() if self.phase in ("asking", "answered"):
                self.changed_while_frozen = [file.path for file in event.files]
            case ev.Escalated(reason="environment"):
                self.changed_while_frozen = []

    def note_call(self, past: PastCall) -> None:
        """Notes a call's result. If one of the agent's own calls does not run, the whole reply is withheld."""
        if self.session.has_started and self.phase != "moving":
            self.withheld.append(past)
        if self.phase == "answered" and self.runs_itself(past.call):
            self.phase = "asking"

    def _follow_session(self, event: ev.Event, seq: int) -> None:
        session = self.session
        match event:
            case ev.ConversationOpened():
                self.session = Session(seq, frozenset(tool["name"] for tool in event.tools))
            case ev.Told():
                session.undelivered.append(event.text)
            case ev.AgentStarted():
                session.has_started = True
                session.resumable = event.resumable
                session.compacts = event.compacts
                session.in_prompt = len(session.undelivered)
            case ev.Reserved(role="worker") if session.has_started and not session.replies:
                session.first_prompt = event.tokens - event.max_tokens
            case ev.Replied(relay=Relay() as relay):
                session.note_reply(event, relay)
            case ev.Ended(reason="environment"):  # the program may be failing on the session itself
                session.resumable = False
            case ev.AgentExited() | ev.Ended() if self.rejection:  # the API would reject the same history again
                session.resumable = False
            case ev.AgentExited() if self.failed_to_resume(event):
                session.resumable = False
