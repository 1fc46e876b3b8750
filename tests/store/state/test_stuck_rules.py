"""The rules alone, fed steps as the fold would feed them."""

from decimal import Decimal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkeep.store import events as ev
from goalkeep.store.goal.contract import Stuck, Threshold
from goalkeep.store.records import Call, Cost, FileChange
from goalkeep.store.state.step import Observation, Step, normalise
from goalkeep.store.state.stuck import RULES, Streaks

REPLY = ev.Replied((), "tool_use", True, Cost(Decimal(0), 0))


def made(command, output="", *, tool="shell", effect=None, files=()):
    return Call("id", tool, {"command": command}), ev.ToolReturned("id", tool, True, output, "", files, effect=effect)


WAIT = made(None, "Waited.", tool="wait")
CLAIM = made(None, "Noted.", tool="finish")
TEST = made("pytest", "1 failed")


class Watched:
    """Notes each step at which a rule gave an alert or a stop."""

    def __init__(self, thresholds=None):
        self.streaks, self.thresholds = Streaks(), thresholds or Stuck()
        self.files, self.steps, self.seen = "start", 0, []

    def step(self, *calls, files=None, **facts):
        before, self.files, self.steps = self.files, files or self.files, self.steps + 1
        seen = Observation(before, self.files, silent=not calls, **{"check_missing": True} | facts)
        step = Step(REPLY, 0, seen, [call for call, _ in calls])
        for _, result in calls:
            step.answer(result)
        self.streaks.observe(seen)
        self.seen += [(s.rule, s.level, self.steps) for s in self.streaks.symptoms(self.thresholds)]

    def first(self, rule, level):
        return next((step for *what, step in self.seen if what == [rule, level]), None)


def edit_look_and_edit_back(run, n):
    if n % 2:
        run.step(made(f"look {n}", f"line {n}"))
    else:
        run.step(made("edit"), files="start" if n % 4 else "other")


STUCK = {
    "repetition": (lambda run, n: run.step(made("pytest", f"1 failed in 0.{n}s")), 3, 5),
    "oscillation": (edit_look_and_edit_back, 9, 13),
    "thrashing": (lambda run, n: run.step(made(f"write {n}"), files=f"idea {n}"), 25, 50),
    "stalling": (lambda run, n: run.step(), 2, 3),
    "no_new_information": (lambda run, n: run.step(made(f"cat {'./' * n}a", "the same line")), 7, 9),
    "stagnation": (lambda run, n: run.step(CLAIM, refuted=True), 2, 3),
}


def test_every_rule_has_thresholds_and_a_case_here():
    assert list(RULES) == [field.name for field in msgspec.structs.fields(Stuck)] == list(STUCK)


@pytest.mark.parametrize("rule", STUCK)
def test_a_rule_alerts_and_then_stops(rule):
    take_step, alert, stop = STUCK[rule]
    run = Watched()
    for n in range(stop):
        take_step(run, n)
    assert (run.first(rule, "alert"), run.first(rule, "stop")) == (alert, stop)
    assert {name for name, _, _ in run.seen} == {rule}


def edit_and_test(run, n):
    run.step(made(f"edit {n}"), files=f"version {n}", evidence_moved=n % 20 == 19)
    run.step(TEST)


def wait_then_look(run, _):
    run.step(WAIT)
    run.step(made("status", "pending"))


def read_widely_and_check_the_index(run, n):
    run.step(made("ls", "the index"))
    for page in range(8):
        run.step(made(f"cat {n}-{page}", f"text {n}-{page}"))


def act_then_list(run, n):
    run.step(made(f"case {n}", "ok", tool="file_case", effect="verified"))
    run.step(made("list", "ok"))


def move_and_edit(run, n):
    old, new = FileChange(f"old/{n}", 0, 9), FileChange(f"new/{n}", 9, 0, created=True)
    run.step(made(f"mv {n}", files=(old, new)), files=f"moved {n}")
    for edit in range(2):
        run.step(made(f"edit {n} {edit}", files=(FileChange(new.path, 1, 1),)), files=f"edited {n} {edit}")


WORKING = {
    "moving and editing many files": move_and_edit,
    "polling with the sleep last": lambda run, n: run.step(made("cat status; sleep 5", "pending")),
    "polling in a loop": lambda run, n: run.step(made("for i in 1 2; do cat status && sleep 5; done", "pending")),
    "slow steady progress, testing after each edit": edit_and_test,
    "polling with sleep": lambda run, n: run.step(made("sleep 5; cat status", "pending")),
    "polling with wait": lambda run, n: run.step(WAIT),
    "waiting and looking in one reply": lambda run, n: run.step(WAIT, made("status", "pending")),
    "waiting and looking by turns": wait_then_look,
    "reading widely": read_widely_and_check_the_index,
    "the same look beside each new one": lambda run, n: run.step(made("ls", "a"), made(f"cat {n}", f"text {n}")),
    "a count that goes down": lambda run, n: run.step(made("queue", f"{100 - n} left")),
    "one edit across many files, with the checks met": lambda run, n: run.step(
        made(f"sed {n}"), files=f"version {n}", check_missing=False
    ),
    "verified effects outside the workspace": act_then_list,
    "a declared tool that answers ok": lambda run, n: run.step(made(f"{n}", "ok", tool="send", effect="unchecked")),
    "claims that each come nearer": lambda run, n: run.step(CLAIM, refuted=True, evidence_moved=True),
}


@pytest.mark.parametrize("work", WORKING)
def test_a_working_run_gets_no_alert(work):
    run = Watched()
    for n in range(60):
        WORKING[work](run, n)
    assert run.seen == []


def test_editing_the_same_files_or_making_scratch_files_is_still_thrashing():
    run = Watched()
    for n in range(30):
        changed = FileChange("lib.py", 1, 1) if n % 2 else FileChange(f"try{n}.py", 1, 0, created=True)
        run.step(made(f"write {n}; echo sleep", files=(changed,)), files=f"idea {n}")
    assert run.first("thrashing", "alert") == 27


def test_two_calls_by_turns_are_still_repetition():
    run = Watched()
    for _ in range(5):
        run.step(TEST)
        run.step(made("cat a", "text"))
    assert run.first("repetition", "stop") == 9


def test_a_little_that_is_new_between_repeats_does_not_hide_them():
    run = Watched()
    for n in range(5):
        run.step(TEST)
        run.step(made(f"echo {n}", f"{n}"))
    assert run.first("repetition", "stop") == 9


def test_a_fresh_conversation_may_read_everything_again():
    run = Watched()
    for _ in range(2):
        for n in range(10):
            run.step(made(f"cat {n}", f"text {n}"))
        run.streaks.forget_output()
    assert run.seen == []


def test_thresholds_are_the_goals():
    run = Watched(Stuck(repetition=Threshold(2, 7)))
    for _ in range(7):
        run.step(TEST)
    assert (run.first("repetition", "alert"), run.first("repetition", "stop")) == (2, 7)


A_CALL = st.sampled_from([WAIT, CLAIM, TEST, made("a", "x"), made("b", "x"), made("c", "y"), made("d", "z")])
A_STEP = st.tuples(st.lists(A_CALL, max_size=3), st.sampled_from([None, None, None, "start", "other"]), st.booleans())


@given(st.lists(A_STEP, min_size=10, max_size=40))
def test_no_stop_comes_without_an_earlier_alert(steps):
    run = Watched(Stuck(*[Threshold(2, 3)] * len(RULES)))
    for calls, files, refuted in steps:
        run.step(*calls, files=files, refuted=refuted)
    for rule in RULES:
        assert run.first(rule, "stop") is None or run.first(rule, "alert") < run.first(rule, "stop")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1 failed in 0.11s", "1 failed in 12.50s"),
        ("real 0m0.012s", "real 1m2.500s"),
        ("Duration 59ms", "Duration 1h 2m 3s"),
        ("Start at 09:15:02", "Start at 10:00:59"),
        ("2026-01-01T10:11:12.123 up", "2026-01-02T00:00:00.9 up"),
        ("<Thing at 0x7f3a2c1d9e50>", "<Thing at 0x7f0000aa0010>"),
        ("/tmp/tmpa1b2c3_d/x /tmp/tmp.Zx81kLmQ0p", "/tmp/tmpzzzz9999/x /tmp/tmp.aaaaaaaaaa"),
        ("/tmp/pytest-of-me/pytest-3/a", "/tmp/pytest-of-me/pytest-14/a"),
    ],
)
def test_durations_times_addresses_and_temporary_names_do_not_count(one, other):
    assert normalise(one) == normalise(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [("3 failed", "2 failed"), ("a.py:10:5", "a.py:11:5"), ("got 0x1f", "got 0x2f"), ("5 steps", "6 steps")],
)
def test_other_numbers_count(one, other):
    assert normalise(one) != normalise(other)
