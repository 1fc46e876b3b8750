"""The part of a run's state that follows an outside agent: where its program is, and what its session holds.

off ─ started ▸ moving ─ frozen ▸ asking ─ replied ▸ answered ─ released ▸ moving ─ exited ▸ off
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from .. import events as ev
from ..records import Call, Relay
from .worker import PastCall

PROMPTS_REMEMBERED = 32  # one for each of the agent's threads is enough


@dataclass
class Session:
    """What the agent has been given since its conversation was opened."""

    seq: int = 0
    runners_tools: frozenset[str] = frozenset()
    replies: int = 0
    first_prompt: int = 0  # the bound on its tokens, which include the program's own instructions and tools
    resumable: bool = False  # a new process can take it up
    unsent: list[str] = field(default_factory=list[str])  # words that no answered request has held
    in_prompt: int = 0  # how many of those the live process was started with
    added: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by the place they follow
    prompt_tokens: dict[str, int] = field(default_factory=dict[str, int])  # of recent requests, by their digests

    @property
    def words_to_add(self) -> list[str]:
        return self.unsent[self.in_prompt :]

    def note_reply(self, reply: ev.Replied, relay: Relay) -> None:
        self.replies += 1
        if relay.words_after:
            self.added[relay.words_after] += self.words_to_add
        if not relay.aside:
            self.unsent, self.in_prompt = [], 0
        if reply.cost.usage.prompt and not reply.cost.estimated:
            # The reply's hidden thinking comes back in the next prompt, and has no bytes to be counted by.
            self.prompt_tokens[relay.digest] = reply.cost.usage.total if reply.usable else reply.cost.usage.prompt
            self.prompt_tokens = dict(list(self.prompt_tokens.items())[-PROMPTS_REMEMBERED:])


@dataclass
class AgentState:
    phase: Literal["off", "moving", "asking", "answered"] = "off"
    housekeeping: str = ""  # the purpose of the held request, if it is no step
    has_replies: bool = False  # a step's request of the live process has been answered
    withheld: list[PastCall] = field(default_factory=list[PastCall])  # calls of a reply that the agent has not seen
    last_output: str = ""  # of a process that had to be killed
    changed_while_frozen: list[str] = field(default_factory=list[str])  # until a person is asked about them
    session: Session = field(default_factory=Session)

    def runs_itself(self, call: Call) -> bool:
        """Whether the call is for one of the agent's own tools, and not for one that the runner offers it."""
        return call.tool not in self.session.runners_tools

    def failed_to_resume(self, exited: ev.AgentExited) -> bool:
        """Whether it exited before any request in a session that it was to take up, which a kill may have spoilt."""
        return exited.code is not None and self.session.replies > 0 and not self.has_replies

    def apply(self, event: ev.Event, seq: int) -> None:
        self._follow_session(event, seq)
        match event:
            case ev.Launched() | ev.Ended() | ev.ConversationOpened() | ev.SetupBegan() if self.phase != "moving":
                self.phase, self.last_output = "off", ""
            case ev.AgentStarted():
                self.phase, self.has_replies = "moving", False
            case ev.AgentReleased():
                self.phase, self.withheld = "moving", []
            case ev.AgentFrozen():
                self.phase, self.housekeeping = "asking", event.housekeeping
            case ev.AgentExited():
                self.phase, self.last_output = "off", event.output if event.code is None else ""
            case ev.Replied():
                self.phase, self.has_replies = "answered" if event.usable else "asking", True
            case ev.SideCallAnswered():
                self.phase = "answered"
            case ev.Told():
                self.withheld = []
            case ev.OperatorEdited() if self.phase in ("asking", "answered"):
                self.changed_while_frozen = [file.path for file in event.files]
            case ev.Escalated(reason="environment"):
                self.changed_while_frozen = []

    def note_call(self, past: PastCall) -> None:
        """Notes a call's result. If one of the agent's own calls is not to run, the whole reply is withheld."""
        if self.phase != "moving":
            self.withheld.append(past)
        if self.phase == "answered" and self.runs_itself(past.call):
            self.phase = "asking"

    def _follow_session(self, event: ev.Event, seq: int) -> None:
        session = self.session
        match event:
            case ev.ConversationOpened():
                self.session = Session(seq, frozenset(tool["name"] for tool in event.tools))
            case ev.Told():
                session.unsent.append(event.text)
            case ev.AgentStarted():
                session.resumable, session.in_prompt = event.resumable, len(session.unsent)
            case ev.Reserved(role="worker") if not session.replies:
                session.first_prompt = event.tokens - event.max_tokens
            case ev.Replied(relay=Relay() as relay):
                session.note_reply(event, relay)
            case ev.Ended(reason="environment"):  # the session itself may be what the program fails on
                session.resumable = False
            case ev.AgentExited() if self.failed_to_resume(event):
                session.resumable = False
