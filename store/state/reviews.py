"""The part of a run's state that follows its reviews: the one that is under way, and the probes that stand."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from .. import events as ev
from ..probes import Probe, Review, StandingProbe, after_rerun
from ..records import REVIEW, Call
from .conversation import Conversation
from .summary import Summary

MOST_STEPS = 30
MOST_MISSES = 2


class OpenReview(Struct):
    """A review with no verdict yet."""

    began: ev.ReviewBegan
    conversation: Conversation
    queue: list[Call] = []  # the calls with no result yet
    running: bool = False  # the first of them has been logged as begun
    made: list[str] = []  # the ids of its own probes
    is_hurried: bool = False  # it has been told to give its verdict now
    misses: int = 0  # replies in a row that should have had a readable verdict
    needs_reminder: bool = False
    latest: ev.Replied | None = None

    @property
    def is_spent(self) -> bool:
        """Whether the reviewer has had its last chance."""
        return self.misses >= MOST_MISSES or self.conversation.replies >= MOST_STEPS

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.ReviewerTold():
                self.conversation.add_text(event.text)
                self.is_hurried |= event.hurries
                self.needs_reminder = False
            case ev.Reserved(role="reviewer"):
                self.conversation.mark_sent()
            case ev.ReviewerReplied():
                self._add_reply(event.reply)
            case ev.ReviewerCalled():
                self.running = True
            case ev.ReviewerAnswered():
                self.conversation.add_result(event.call_id, event.text, ok=event.ok)
                self.queue.pop(0)
                self.running = False
            case ev.Probed():
                self.made.append(event.probe.id)

    def _add_reply(self, reply: ev.Replied) -> None:
        """A `verdict` call counts as a miss too. If it turns out to be readable, the review ends anyway."""
        self.conversation.add_reply(reply)
        self.latest = reply
        self.queue = reply.calls
        tools = [call.tool for call in reply.calls]
        self.needs_reminder = self.is_hurried or not tools or "verdict" in tools
        self.misses = self.misses + 1 if self.needs_reminder else 0


class ReviewsState(Struct):
    open: OpenReview | None = None
    standing: Review = Review()
    probes: dict[str, Probe] = {}  # all that were made, by id
    results: dict[str, ev.Probed] = {}  # the latest of each
    rerun: dict[str, str] = {}  # by id: the snapshot of its run since the last verdict
    verdicts: int = 0  # on the present objective
    objecting: int = 0  # verdicts that left objections, since a person last answered
    objected: int = 0  # the same over the whole run
    replies: int = 0
    cut_replies: int = 0  # those that max_tokens cut off
    usd: Decimal = Decimal(0)

    @property
    def next_probe_id(self) -> str:
        numbers = [int(name.removeprefix("p")) for name in self.probes]
        return f"p{max(numbers, default=0) + 1}"

    @property
    def for_a_redo(self) -> tuple[Probe, ...]:
        """The probes that another run of the same job must pass, to be given to its `RunStarted`."""
        return tuple(self.probes[each.id] for each in self.standing.probes if not each.late)

    def apply(self, event: ev.Event, run: Summary, objective_before: str) -> None:
        if self.open:
            self.open.apply(event)
        match event:
            case ev.RunStarted():
                self._inherit(event.probes)
            case ev.ReviewBegan():
                self.open = OpenReview(event, Conversation(event.opening, run.goal))
            case ev.ReviewerReplied():
                self.replies += 1
                self.cut_replies += event.reply.stop_reason == "max_tokens"
                self.usd += event.reply.cost.usd
            case ev.ModelFailed(role="reviewer"):
                self.usd += event.cost.usd
            case ev.Probed():
                self._note_result(event)
            case ev.Judged() if event.question == REVIEW and event.version == run.version:
                self._note_verdict(event.review or Review(event.explanation))
            case ev.Replied() | ev.SetupRan():
                self.open = None
            case ev.Ended(reason="provider", shared=None):  # the API would refuse the same conversation again
                self.open = None
            case ev.Ended() if self.open and self.open.is_spent:
                self.open = None
            case ev.Approved() | ev.Denied() | ev.Resumed() if run.ending:
                self.objecting = 0
            case ev.Replanned():
                self._replan(is_new_objective=event.goal.objective != objective_before)

    def _inherit(self, probes: tuple[Probe, ...]) -> None:
        """Takes over another run's probes. They count only once they have run here, before the first review."""
        self.probes = {probe.id: probe for probe in probes}
        standing = tuple(StandingProbe(probe.id, probe.claim, probe.command, "kept") for probe in probes)
        self.standing = Review(probes=standing)

    def _note_result(self, result: ev.Probed) -> None:
        name = result.probe.id
        self.probes[name] = result.probe
        self.results[name] = result
        self.rerun[name] = result.tree
        self.standing = replace(self.standing, probes=after_rerun(self.standing.probes, name, result.kind))

    def _note_verdict(self, review: Review) -> None:
        self.open = None
        self.standing = review
        self.rerun = {}
        self.verdicts += 1
        self.objecting += bool(review.objections)
        self.objected += bool(review.objections)

    def _replan(self, *, is_new_objective: bool) -> None:
        self.open = None
        self.rerun = {}
        self.objecting = 0
        if is_new_objective:
            self.standing = Review()
            self.verdicts = 0
