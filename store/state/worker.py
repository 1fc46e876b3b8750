"""The part of a run's state that follows the worker: what it has done, and what it has yet to be told."""

from collections import deque
from typing import NamedTuple

from msgspec import Struct, field

from .. import events as ev
from ..records import Call, Json, Role
from .stuck import Streaks

RECENT_CALLS = 40


class PastCall(NamedTuple):
    step: int
    call: Call
    ok: bool
    text: str


class WorkerState(Struct):
    news: list[ev.Event] = []  # what the worker has yet to be told
    failures: list[ev.ModelFailed] = []  # since the last reply of any model
    retry_in: float | None = None
    waited: float = 0  # seconds of pauses before retries, since the launch
    cut_replies: int = 0  # replies that were thrown away, since max_tokens cut them off
    unaffordable: dict[Role, ev.CapReached] = {}
    recent: deque[PastCall] = field(default_factory=lambda: deque[PastCall](maxlen=RECENT_CALLS))
    trail: list[Json] = []  # every call, as checks read it in GOALKEEP_TRAIL
    attempted: dict[str, bool] = {}  # declared tools' calls: is the outcome known?
    streaks: Streaks = field(default_factory=Streaks)

    @property
    def lost_replies(self) -> int:
        """How many of those failures may have been billed for more than their prompts."""
        return sum(failure.lost_a_reply for failure in self.failures)

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Launched():
                self.failures = []
                self.retry_in = None
                self.waited = 0
                self.streaks = Streaks()
                self.unaffordable = {}
            case ev.Replanned():
                self.streaks = Streaks()
                self.unaffordable = {}
            case ev.ConversationOpened():
                self.streaks.forget_output()
            case ev.Told():
                self.news = []
            case ev.Replied():
                self.failures = []
                self.cut_replies += event.stop_reason == "max_tokens" and not event.usable
            case ev.Judged() | ev.SideCallAnswered():
                self.failures = []
            case ev.ModelFailed():
                self.failures.append(event)
                self.retry_in = event.retry_in
                self.waited += event.retry_in or 0
            case ev.BackedOff():
                self.retry_in = None
            case ev.CapReached():
                self.unaffordable[event.role] = event

    def note_call(self, step: int, call: Call, result: ev.ToolReturned) -> None:
        self.recent.append(PastCall(step, call, result.ok, result.text))
        self.trail.append({"tool": call.tool, "args": call.args, "ok": result.ok})
        if result.effect:
            self.attempted[call.signature] = result.effect != "unknown"
