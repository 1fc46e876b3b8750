from decimal import Decimal

import pytest

from goalkeep.store import events as ev
from goalkeep.store.prices import BUILT_IN_PRICES, Usage
from support.api import Answer, call, together
from support.project import FINISH, LOOK, MEND, shell


def busy(**usage):
    """A worker that never repeats itself and never finishes."""
    return lambda position, _: Answer(shell(f"echo {position}").calls, usage=usage)


@pytest.mark.parametrize(("cap", "limit"), [("usd", 0.3), ("tokens", 60_000), ("steps", 3), ("tool_calls", 3)])
def test_a_cap_ends_the_run_and_is_not_passed(project, cap, limit):
    project.api.worker = busy(output=3_000)
    run = project.ended(project.launch(budget={cap: limit}))
    assert (run["status"], run["reason"]) == ("budget", cap)
    assert limit / 2 < run["spent"][cap] <= limit
    assert run["spent"]["usd"] == float(project.api.billed)


def test_one_long_reply_is_cut_to_fit_under_the_cap(project):
    project.api.worker = busy(output=10**6)
    run = project.ended(project.launch(budget={"usd": 0.10}))
    assert project.api.requests["worker"][0]["max_tokens"] < 10_000
    assert (run["reason"], project.api.billed <= Decimal("0.10")) == ("usd", True)


def test_a_cap_too_small_for_any_reply_sends_nothing(project):
    run = project.ended(project.launch(FINISH, budget={"usd": 0.001}))
    assert (run["reason"], project.api.requests["worker"]) == ("usd", [])


def test_every_kind_of_token_is_priced_and_counted(project):
    usage = {"input": 3, "cache_write": 100_000, "cache_read": 20_000, "output": 100}
    run = project.ended(project.launch(Answer(LOOK.calls, usage=usage), budget={"steps": 1}))
    assert (run["spent"]["usd"], run["spent"]["tokens"]) == (0.255006, 120_103)


def test_the_calls_of_one_reply_stop_at_the_cap(project):
    run = project.play(together(*(shell(f"touch file{number}") for number in range(5))), budget={"tool_calls": 2})
    assert (run["reason"], project.has("file1"), project.has("file2")) == ("tool_calls", True, False)


@pytest.mark.parametrize("answer", [Answer(fault="pings"), shell("sleep 100"), call("wait", seconds=100)])
def test_the_clock_is_enforced_from_outside_the_call(project, answer):
    run = project.ended(project.launch(answer, budget={"minutes": 0.05}))
    assert (run["status"], run["reason"]) == ("budget", "minutes")
    assert run["spent"]["minutes"] < 1


def test_enough_is_kept_back_to_judge_work_that_is_done(project):
    project.api.worker = lambda position, _: Answer(MEND.calls, usage={"output": 10**6 if position else 50})
    run = project.ended(project.launch(budget={"usd": 0.15}))
    assert (run["status"], len(project.api.requests["reviewer"])) == ("success", 1)
    assert project.api.billed <= Decimal("0.15")


def test_the_daily_cap_holds_over_runs_and_needs_only_room(project):
    project.configure("daily_usd = 0.25")
    project.api.worker = busy(output=4_000)
    first, second = (project.ended(project.launch()) for _ in range(2))
    assert first["reason"] == second["reason"] == "daily_usd"
    assert project.log.spent_today() == project.api.billed <= Decimal("0.25")
    project.configure("daily_usd = 5")
    project.api.worker = lambda *_: together(MEND, FINISH)
    project.resume()
    assert project.ended()["status"] == "success"


def test_a_demo_spends_nothing_of_the_day(project):
    project.configure("daily_usd = 0")
    assert project.play(MEND, FINISH)["status"] == "success"
    assert project.events(ev.Reserved)
    assert project.log.spent_today() == 0


@pytest.mark.parametrize(
    ("model", "usage", "usd"),
    [
        ("claude-sonnet-5-6", Usage(input=1_000_000, output=100_000), "3"),
        ("claude-opus-5-6", Usage(cache_write=1_000_000, cache_write_1h=1_000_000, cache_read=1_000_000), "13.2"),
        ("claude-sonnet-5-6", Usage(cache_read=1_000_000), "0.10"),
        ("claude-sonnet-5", Usage(cache_read=1_000_000), "0.20"),
        ("claude-haiku-5-5", Usage(input=100_000), "0.01"),
        ("claude-haiku-5-5", Usage(input=100_000, cache_read=100_000), "0.055"),
        ("claude-sonnet-5-6", Usage(output=100_000, surcharge=Decimal("1.1")), "1.1"),
    ],
)
def test_prices_are_exact(model, usage, usd):
    assert BUILT_IN_PRICES[model].of(usage) == Decimal(usd)
