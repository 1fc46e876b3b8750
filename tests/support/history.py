"""A run as events alone, for tests of `decide`. There is no log, file, model or process, so a run takes a millisecond.

A snapshot is a few words, and a check is met by a snapshot that has its id among them.
"""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from goalkeep.agent import actions as act
from goalkeep.agent.goals.file import make_goal
from goalkeep.agent.loop.decide import decide
from goalkeep.agent.models.metering.budget import worker_model
from goalkeep.agent.review.tools import Verdict, judged
from goalkeep.agent.workers.rules import AskModel, OpenConversation
from goalkeep.store import events as ev
from goalkeep.store.prices import Usage
from goalkeep.store.probes import Probe, ProbeRun
from goalkeep.store.records import REVIEW, Call, Cost, FileChange, Layout, TreeDiff
from goalkeep.store.settings import Settings
from goalkeep.store.state.run import RunState, fold

CHECK = {"id": "fixed", "run": "true"}
CENT = Cost(Decimal("0.01"), 1_100, Usage(input=1_000, output=100))


def edit(snapshot):
    """A call that leaves the files as this snapshot."""
    return Call("call", "write", {"path": "lib.py", "content": snapshot})


def look(path="lib.py"):
    return Call("call", "read", {"path": path})


def looks(count):
    """Steps that each show something new, and change nothing."""
    return [look(f"part{number}.py") for number in range(count)]


FIX = edit("fixed")
BREAK = edit("broken")
FAIL = Call("call", "shell", {"command": "false"})
WAIT = Call("call", "wait", {"seconds": 1})
FINISH = Call("call", "finish", {"summary": "Done."})
GIVE_UP = Call("call", "escalate", {"kind": "impossible", "message": "It cannot be done."})
ASK = Call("call", "escalate", {"kind": "question", "message": "Which way?"})
WORDS = ()  # a reply with no call


def probe(word):
    """A probe that passes on a snapshot with this word."""
    return Call("call", "probe", {"claim": f"It is {word}", "command": word})


def verdict(*probes, met=True, withdrawn=()):
    return Call("call", "verdict", {"met": met, "probes": probes, "withdrawn": withdrawn})


def goal(evidence=(CHECK,), **fields):
    document = {"objective": "Fix it", "success_evidence": list(evidence), **fields}
    return make_goal(document, Path("/"), Path("/project"))


def replanned(**fields):
    return ev.Replanned(goal(**fields), "dev", "Because.", "", False, (), {})


def reply(*calls):
    uses = [{"type": "tool_use", "id": call.id, "name": call.tool, "input": call.args} for call in calls]
    content = ({"type": "text", "text": "Here goes."}, *uses)
    return ev.Replied(content, "tool_use" if calls else "end_turn", True, CENT)


class History:
    """Its keywords are the goal's. `refuses` has the questions to which a model says no.

    `reviewer` has the reviewer's steps, through all the reviews. After them it gives its verdict at once.
    """

    def __init__(self, start="start", refuses=(), reviewer=(), probes=(), check_seconds=0.1, **fields):
        self.start = start
        self.refuses = refuses
        self.reviewer = list(reviewer)
        self.check_seconds = check_seconds
        self.worked = 0
        self.events = [ev.RunStarted(goal(**fields), {}, probes=probes)]
        self.state = fold([self._entry(self.events[0])], RunState)
        self.launch()

    def add(self, *events):
        for event in events:
            self.events.append(event)
            self.state.apply(self._entry(event))
        return self

    def launch(self, *answers):
        """A person's answers, if any, and then a new runner."""
        return self.add(*answers, ev.Launched("bubblewrap", Settings().prices_for(self.state.goal), format=3))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def decide(self):
        return decide(self.state)

    def play(self, *steps, until=()):
        """Does as `decide` says, and returns the action that ends the run, asks for one step more, or is an `until`.

        A step is a call, or a tuple of calls and of the events that a person appends while the model thinks.
        """
        remaining = list(steps)
        for _ in range(2_000):
            action = self.decide()
            if isinstance(action, (act.End, act.Succeed, until)):
                return action
            if not isinstance(action, AskModel):
                self.add(*self._results_of(action))
            elif remaining:
                self._take_step(remaining.pop(0))
            else:
                return action
        raise AssertionError(f"`decide` goes round in circles, last with {action}")

    def _take_step(self, step):
        parts = step if isinstance(step, tuple) else (step,)
        self.add(ev.Reserved("worker", worker_model(self.state), CENT.usd, CENT.tokens, 100))
        self.add(*(part for part in parts if not isinstance(part, Call)))
        self.add(reply(*(part for part in parts if isinstance(part, Call))))

    def _results_of(self, action):
        """The events that a runner would log for the action."""
        state = self.state
        match action:
            case act.Append():
                return action.events
            case act.Survey():
                return [ev.Surveyed(Layout(), self.start, self.start)]
            case act.TakeBaseline():
                return [ev.BaselineTaken((), 0)]
            case OpenConversation():
                return [ev.ConversationOpened(worker_model(state), "", (), action.why)]
            case act.RunCall():
                return self._call(action.call)
            case act.RunCheck():
                return self._check(action.evidence.id)
            case act.Judge():
                met = action.question not in self.refuses
                return [ev.Judged(action.question, met, 1, "I looked.", state.tree, state.version, CENT)]
            case act.BeginReview():
                opening = ev.ConversationOpened(state.goal.models.reviewing, "", (), "")
                return [ev.ReviewBegan(opening, state.tree, state.version), ev.ReviewerTold("Review it.")]
            case act.AskReviewer():
                return self._reviewers_reply()
            case act.RunReviewersCall():
                return self._reviewers_call(action.call)
            case act.RerunProbe():
                return [self._probed(action.probe)]
            case act.FallBack():
                return self._restore("wrap_up", TreeDiff(state.tree, action.checkpoint.tree))
            case act.Restore():
                return self._restore(action.purpose, action.move)
        raise AssertionError(f"no test plays {action}")

    def _call(self, call):
        tree = call.args.get("content", self.state.tree)
        files = (FileChange("lib.py", 1, 1),) if tree != self.state.tree else ()
        result = ev.ToolReturned(call.id, call.tool, call != FAIL, call.signature, tree, files)
        if call.tool == "escalate":
            return [ev.ToolCalled(call), result, ev.Escalated(call.args["kind"], call.args["message"])]
        return [ev.ToolCalled(call), result]

    def _reviewers_reply(self):
        step = self.reviewer.pop(0) if self.reviewer else verdict(met=REVIEW not in self.refuses)
        calls = step if isinstance(step, tuple) else (step,)
        reserved = ev.Reserved("reviewer", self.state.goal.models.reviewing, CENT.usd, CENT.tokens, 100)
        return [reserved, ev.SideCallAnswered(REVIEW, CENT), ev.ReviewerReplied(reply(*calls))]

    def _reviewers_call(self, call):
        state = self.state
        events = [ev.ReviewerCalled(call), ev.ReviewerAnswered(call.id, call.tool, True, "")]
        if call.tool == "probe":
            events.append(self._probed(Probe(state.reviews.next_probe_id, **call.args)))
        if call.tool == "verdict":
            events.append(judged(state, Verdict("I looked.", confidence=1, **call.args)))
        return events

    def _probed(self, probe):
        start, result = (ProbeRun(probe.command in tree.split(), "") for tree in (self.start, self.state.tree))
        return ev.Probed(probe, start, result, self.state.tree)

    def _check(self, name):
        state = self.state
        met = name in state.tree.split()
        moved = met and state.baselined and not state.checks.best.get(name)
        word = "met" if met else "missing"
        if not met and not state.baselined and any(item.id == name for item in state.goal.guards):
            return [ev.CheckBegan(name), ev.GuardLeftOut(name, word, "")]
        result = ev.Checked(name, word, float(met), word, "", state.tree, state.version, self.check_seconds, moved)
        return [ev.CheckBegan(name), result]

    def _restore(self, purpose, move):
        return [ev.Restoring(purpose, move), ev.Restored(purpose, move.after, ("lib.py",))]

    def _entry(self, event):
        return ev.Entry("abc123", len(self.events), datetime(2026, 1, 1, tzinfo=UTC), 1, 0, self.worked, event)


def outcome(action):
    """What `History.play` returned, in the words that the tables use."""
    match action:
        case act.Succeed():
            return "success"
        case act.End():
            return ": ".join(filter(None, [action.status, action.reason]))
        case AskModel():
            return "goes on"
    return action
