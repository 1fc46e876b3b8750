"""What a dispatcher does next. Events go in and an action comes out, with no log and no process."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from goalkeep.agent.goals.file import make_goal
from goalkeep.agent.night.decide import Announce, Exit, Fit, LiftHold, Redo, Restart, Start, Wait, decide
from goalkeep.store import events as ev
from goalkeep.store import records
from goalkeep.store.state.batch import DISK_IS_FULL, Batch, BatchState
from goalkeep.store.state.summary import Summary, begin
from goalkeep.store.state.train import in_train_order

GOAL = make_goal({"objective": "Do it", "success_evidence": [{"run": "true"}], "branch": True}, Path("/"), Path("/w"))
FREE = records.Cost(Decimal(0), 0)
LAUNCHED = ev.Launched("off", {})
SUCCESS = ev.Ended("success", "REAL", "Done.")
SIGNOFF = ev.Ended("needs_human", "HANDED OFF", "Sign.", "signoff")
QUESTION = ev.Ended("needs_human", "HANDED OFF", "Which?", "question")
BAD_IMAGE = ev.Ended("needs_human", "HANDED OFF", "Bad image.", "provider")
NO_CREDIT = ev.Ended("needs_human", "HANDED OFF", "No credit.", "provider", shared="api")
NO_PYTEST = ev.Ended("impossible", "HANDED OFF", "No pytest.", "start", shared="start")
NO_CARGO = ev.Ended("impossible", "HANDED OFF", "No cargo.", "start", shared="start")
LIMITED = ev.ModelFailed("worker", "Slow down.", FREE, retry_in=20.0)
ANSWERED = ev.SideCallAnswered("title", FREE)
ALL_SPENT = ev.SideCallAnswered("title", records.Cost(GOAL.budget.usd, 1))
HELD = ev.BatchHeld("api", "No credit.")


class Night:
    """A batch in memory, with `parallel` places to itself."""

    def __init__(self, parallel=2, has_started=True, **runs):
        self.parallel = parallel
        self.state = BatchState(has_started)
        self.runs = {}
        self.live = set()
        self.disk_is_full = False
        self._clock = datetime(2026, 1, 1, tzinfo=UTC)
        for name, events in runs.items():
            self.queue(name)
            self.log(name, *events)

    def queue(self, name, **fields):
        return self.log(name, ev.RunStarted(GOAL, {}, batch="q", **fields))

    def log(self, name, *events):
        for event in events:
            self._clock += timedelta(seconds=1)
            entry = ev.Entry(name, self.runs[name].seq + 1 if name in self.runs else 1, self._clock, 1, 0, 0, event)
            if name not in self.runs:
                self.runs[name] = begin(entry, Summary)
            self.runs[name].apply(entry)
            if isinstance(event, ev.Launched):
                self.live.add(name)
            elif isinstance(event, ev.Ended | ev.Requeued):
                self.live.discard(name)
        return self

    def note(self, *events):
        for event in events:
            self.state.apply(event)
        return self

    def crash(self, name):
        self.live.remove(name)
        return self

    def fill_disk(self):
        self.disk_is_full = True
        return self

    def fit(self, *to_redo):
        return self.note(ev.TrainBuilt(self.batch.results_digest, to_redo=to_redo))

    @property
    def batch(self):
        return Batch("q", self.state, self.runs, live=frozenset(self.live), disk_is_full=self.disk_is_full)

    def decide(self):
        batch = self.batch
        places = max(self.parallel - len(self.live), 0)
        return decide(batch, {run.id for run in batch.ready[:places]})


def restarted_twice():
    return Night(a=[LAUNCHED]).crash("a").note(ev.RunnerRestarted("a"), ev.RunnerRestarted("a"))


def retry_of(name):
    return records.EarlierAttempt(name, "", "")


CASES = {
    "the oldest starts first": (Night(a=[], b=[]), Start("a")),
    "no place is free": (Night(1, a=[LAUNCHED], b=[]), Wait()),
    "a question frees its place": (Night(1, a=[QUESTION], b=[]), Start("b")),
    "nothing starts while a run waits for the API": (Night(a=[LAUNCHED, LIMITED], b=[]), Wait()),
    "nor during its retry": (Night(a=[LAUNCHED, LIMITED, ev.BackedOff()], b=[]), Wait()),
    "an answer ends that wait": (Night(a=[LAUNCHED, LIMITED, ANSWERED], b=[]), Start("b")),
    "no credit holds the batch": (Night(a=[NO_CREDIT], b=[]), Announce(HELD)),
    "a hold is announced once": (Night(a=[NO_CREDIT], b=[NO_CREDIT], c=[]).note(HELD), Exit()),
    "one run's bad request holds nothing": (Night(a=[BAD_IMAGE], b=[]), Start("b")),
    "nor do two different start errors": (Night(a=[NO_PYTEST], b=[NO_CARGO], c=[]), Start("c")),
    "one start error in two runs does": (
        Night(a=[NO_PYTEST], b=[NO_PYTEST], c=[]),
        Announce(ev.BatchHeld("start", "No pytest.")),
    ),
    "but not again, once a person has gone on": (
        Night(a=[NO_PYTEST], b=[NO_PYTEST], c=[]).note(ev.BatchStarted("ada", ("a", "b"))),
        Start("c"),
    ),
    "a full disk holds it, and mends no crash": (Night(a=[LAUNCHED]).crash("a").fill_disk(), Announce(DISK_IS_FULL)),
    "free space alone does not lift that": (Night(a=[]).note(DISK_IS_FULL), Exit()),
    "resuming the held run lifts the hold": (Night(a=[NO_CREDIT, LAUNCHED], b=[]).note(HELD), LiftHold()),
    "a retry starts in a held batch": (
        Night(a=[NO_CREDIT], b=[QUESTION], c=[]).note(HELD).queue("d", earlier=retry_of("b")),
        Start("d"),
    ),
    "a crash is mended before a new run starts": (Night(a=[], b=[LAUNCHED]).crash("b"), Restart("b")),
    "a third crash is announced": (restarted_twice(), Announce(ev.CrashAnnounced("a", 2))),
    "and only once": (restarted_twice().note(ev.CrashAnnounced("a", 2), ev.BatchEnded(1)), Exit()),
    "a kill for a stop is no crash": (Night(a=[LAUNCHED, ev.StopRequested("Stop.")], b=[]).crash("a"), Start("b")),
    "a follower waits for its result": (Night(a=[LAUNCHED]).queue("b", after="a"), Wait()),
    "it may start from a sign-off": (Night(a=[SIGNOFF]).queue("b", after="a"), Start("b")),
    "behind a question it needs a person": (Night(a=[QUESTION]).queue("b", after="a"), Announce(ev.BatchEnded(1))),
    "a run that asked for a later one lets it pass": (
        Night(a=[LAUNCHED, ev.Escalated("after", "", after="b"), ev.Requeued(afresh=True)], b=[]),
        Start("b"),
    ),
    "fitting waits for the last run": (Night(a=[SUCCESS], b=[LAUNCHED]), Wait()),
    "results are fitted": (Night(a=[SUCCESS], b=[SIGNOFF]), Fit()),
    "also in a held batch": (Night(a=[SUCCESS], b=[NO_CREDIT]).note(HELD), Fit()),
    "and again after a sign-off": (Night(a=[SIGNOFF]).fit().log("a", LAUNCHED, SUCCESS), Fit()),
    "a retry is not fitted": (
        Night(a=[QUESTION]).queue("b", earlier=retry_of("a")).log("b", SUCCESS),
        Announce(ev.BatchEnded(2)),
    ),
    "an older release's results are not redone unasked": (
        Night(has_started=False, a=[SUCCESS]).fit("a"),
        Announce(ev.BatchEnded(1)),
    ),
    "a dismissed run holds nothing": (Night(a=[NO_CREDIT, ev.Dismissed("ada")], b=[]), Start("b")),
    "successes are redone first": (Night(a=[SIGNOFF], b=[SUCCESS]).fit("a", "b"), Redo("b")),
    "only once": (Night(a=[SUCCESS]).fit("a").note(ev.RedoQueued("a", "x"), ev.BatchEnded(1)), Exit()),
    "not with no money": (Night(a=[ALL_SPENT, SUCCESS]).fit("a"), Announce(ev.BatchEnded(1))),
    "not while held": (Night(a=[SUCCESS], b=[NO_CREDIT]).note(HELD).fit("a"), Exit()),
    "a stopped batch stays stopped": (Night(a=[SUCCESS], b=[NO_CREDIT]).note(ev.BatchStopped("ada")), Exit()),
}


@pytest.mark.parametrize(("night", "action"), CASES.values(), ids=CASES)
def test_the_next_action(night, action):
    assert night.decide() == action


def test_a_train_has_the_landed_then_successes_then_sign_offs_each_behind_what_it_needs():
    fitted = ev.Fitted(True)
    night = Night(waits=[SIGNOFF], follows=[], new=[SUCCESS], fitted=[SUCCESS, fitted], landed=[SUCCESS])
    night.log("follows", ev.Escalated("after", "", after="waits"), SUCCESS, fitted)
    ordered = in_train_order(night.runs.values(), landed={"landed"})
    assert [run.id for run in ordered] == ["landed", "fitted", "new", "waits", "follows"]


def play(night, chance):
    """Does as `decide` says until it exits, while runs end, crash and wait at random. Gives the actions."""
    actions = []
    while not isinstance(action := night.decide(), Exit):
        actions.append(action)
        assert len(actions) < 2_000, "the dispatcher never exits"
        batch = night.batch
        match action:
            case Start(run=name):
                assert len(night.live) < night.parallel
                assert batch.hold is None
                assert not any(night.runs[other].waits_for_api for other in night.live)
                assert all(night.runs[other].is_finished for other in night.runs[name].needs)
                night.log(name, LAUNCHED)
            case Restart(run=name):
                night.note(ev.RunnerRestarted(name)).log(name, LAUNCHED)
            case Announce(news=news):
                night.note(news)
            case LiftHold():
                night.note(ev.HoldLifted())
            case Fit():
                assert not night.live
                night.fit(*(run.id for run in batch.results if chance.random() < 0.4))
            case Redo(run=name):
                assert not night.live
                assert night.runs[name].redo is None
                night.queue(f"{name} again", redo=records.Redo(name, ())).note(ev.RedoQueued(name, f"{name} again"))
            case Wait():
                assert night.live, "it waits for nothing"
                move_a_run(night, chance.choice(sorted(night.live)), chance)
    return actions


def move_a_run(night, name, chance):
    event = chance.choice([*[SUCCESS] * 5, SIGNOFF, QUESTION, NO_CREDIT, NO_PYTEST, LIMITED, ANSWERED, *[None] * 3])
    if event:
        night.log(name, event)
    else:
        night.crash(name)


@pytest.mark.parametrize("seed", range(100))
def test_any_night_comes_to_rest_with_nothing_left_undone(seed):
    chance = random.Random(seed)
    night = Night(chance.randint(1, 3))
    for number in range(chance.randint(1, 12)):
        night.queue(f"run {number}", after=chance.choice([None, None, *list(night.runs)[-2:]]))
    actions = play(night, chance)
    while night.batch.hold:
        assert night.state.held, "a hold was not announced"
        held = [run.id for run in night.batch.held_runs]
        night.note(ev.BatchStarted("ada", tuple(held)))
        for name in held:
            night.log(name, ev.Requeued())
        actions += play(night, chance)

    batch = night.batch
    times = Counter(actions)
    assert not night.live
    assert not batch.needs_fitting
    assert all(batch.awaited_by(run) for run in batch.queued)
    assert all(times[Restart(name)] <= 2 and times[Redo(name)] <= 1 for name in night.runs)
    assert all(times[Announce(ev.CrashAnnounced(run.id, run.seq))] == 1 for run in batch.crashed)
    assert isinstance(actions[-1].news, ev.BatchEnded)
