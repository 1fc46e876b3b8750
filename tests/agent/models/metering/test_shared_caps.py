"""Runs side by side under one cap, and a queued run in an outage."""

import os
import signal
import threading
from dataclasses import replace
from decimal import Decimal

import pytest

from goalkeep.agent.control.launch import start_run
from goalkeep.agent.goals.file import make_goal
from goalkeep.agent.models.base import ModelError
from goalkeep.agent.models.metering.budget import cap_message
from goalkeep.agent.models.metering.retries import after_failure
from goalkeep.store import events as ev
from goalkeep.store.log.journal import Journal
from goalkeep.store.prices import Usage
from goalkeep.store.records import Cost
from support.api import in_turn, together
from support.project import BROKEN, FINISH, MEND, eventually

DONE = together(MEND, FINISH)


@pytest.fixture
def two_runs(project):
    """The first run's call holds most of the daily cap until the gate opens, and the second run waits for it."""
    gate, elsewhere = threading.Event(), project.root / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "numbers_lib.py").write_text(BROKEN)
    project.configure("daily_usd = 0.32")
    project.api.worker = in_turn(replace(DONE, gate=gate), DONE)
    first = project.launch()
    eventually(lambda: project.api.requests["worker"])
    second = start_run(project.log, make_goal(project.document(), project.root, elsewhere))
    eventually(lambda: project.events(ev.RoomAwaited, run=second))
    assert project.log.summary(second).activity == "waiting for room under daily_usd"
    return first, second, gate


def test_a_call_waits_for_the_room_that_a_live_run_holds_and_is_not_made_smaller(project, two_runs):
    first, second, gate = two_runs
    assert len(project.api.requests["worker"]) == 1
    gate.set()
    assert [project.ended(run)["status"] for run in (first, second)] == ["success", "success"]
    assert [request["max_tokens"] for request in project.api.requests["worker"]] == [16_000, 16_000]


def test_the_reservation_of_a_runner_that_died_is_spent_and_not_waited_for(project, two_runs):
    first, second, _ = two_runs
    os.kill(project.show(first)["runner_pid"], signal.SIGKILL)
    assert project.ended(second)["status"] == "success"
    assert project.api.requests["worker"][1]["max_tokens"] < 16_000
    assert project.log.spent_today() <= Decimal("0.32")


def pauses_before_giving_up(project, batch, error, cost):
    """The pause after each failure, for at most fifty of them in an hour's run."""
    project.log.append(batch or "alone", ev.RunStarted(project.goal(), {}, batch=batch))
    journal, pauses = Journal(project.log, batch or "alone"), []
    while len(pauses) < 50:
        failure, *escalation = after_failure(journal.state, ev.ModelFailed("worker", "Down", cost), error, 3_600)
        if escalation:
            break
        pauses.append(failure.retry_in)
        journal.append(failure)
    return pauses


def test_only_a_queued_run_rides_out_an_outage_and_only_while_that_is_cheap(project):
    down, free, lost = ModelError("Down", "transient"), Cost(Decimal(0), 0), Cost(Decimal("0.2"), 0, estimated=True)
    assert pauses_before_giving_up(project, None, down, free) == [1, 2, 4, 8, 16, 32]
    assert pauses_before_giving_up(project, "q1", down, free) == [1, 2, 4, 8, 16, 32, *[60] * 44]
    assert pauses_before_giving_up(project, "q2", replace(down, retry_after=0), free)[6:8] == [0, 60]
    assert pauses_before_giving_up(project, "q3", replace(down, retry_after=40_000), free) == [40_000] * 2
    assert len(pauses_before_giving_up(project, "q4", down, lost)) == 6
    assert len(pauses_before_giving_up(project, "q5", down, Cost(Decimal("0.25"), 100_000))) == 10


def test_an_evaluator_that_refuses_with_no_output_is_asked_only_once_more(project):
    prompt_only = Cost(Decimal(0), 1_000, Usage(input=1_000))
    assert pauses_before_giving_up(project, "q1", ModelError("Refused", "no_answer"), prompt_only) == [0]


def test_a_queued_run_whose_minutes_end_in_an_outage_says_so(project):
    project.log.append("queued", ev.RunStarted(project.goal(), {}, batch="q1"))
    failure = ev.ModelFailed("worker", "Down", Cost(Decimal(0), 0), retry_in=60.0)
    project.log.append("queued", failure, failure, worked=3_600)
    message = cap_message(Journal(project.log, "queued").state)
    assert message == "The `minutes` cap is reached. The last 2 calls to the model failed. Down"
