"""Runs that name one local port take turns."""

import json
from types import SimpleNamespace

import pytest

from goalkeep.agent.control import answers
from goalkeep.agent.control.stopping import stop
from goalkeep.agent.control.waiting import wait_for_all
from goalkeep.store.goal.contract import Allow
from goalkeep.store.log.queue import taking_turns
from support.api import call, in_turn
from support.project import FINISH, MEND, eventually, shell
from support.repository import Repository


@pytest.mark.parametrize(
    ("hosts", "in_use", "started"),
    [
        (["localhost:5432", "localhost:5432", "localhost:6379"], [], [0, 2]),
        (["localhost:5432", "localhost:6379"], [5432], [1]),
        (["localhost:1 localhost:2", "localhost:2 localhost:3", "localhost:3"], [], [0, 2]),
        (["packages", "packages", "db.example.org:5432", "db.example.org:5432", ""], [5432], [0, 1, 2, 3, 4]),
    ],
)
def test_only_runs_that_share_a_local_port_wait(hosts, in_use, started):
    goals = [SimpleNamespace(allow=Allow(hosts=tuple(named.split()))) for named in hosts]
    runs = [SimpleNamespace(id=number, goal=goal) for number, goal in enumerate(goals)]
    assert [run.id for run in taking_turns(runs, in_use)] == started


def test_an_answered_run_waits_for_the_one_that_has_its_port(project):
    goal = project.goal_file(allow={"hosts": [f"localhost:{project.api.server_port}"]}, review=False)
    Repository(project)
    project.api.worker = in_turn(call("escalate", kind="question", message="Which?"), shell(project.nap), MEND, FINISH)
    first, second = [run["id"] for run in json.loads(project.cli("queue", goal, goal, "--json").stdout)]
    eventually(project.nappers)
    assert project.show(first)["reason"] == "question"

    answers.resume(project.log, first, note="That one")
    assert project.show(first)["status"] == "queued"
    stop(project.log, second)
    wait_for_all(project.log)
    assert project.show(first)["status"] == "success"
    assert "That one" in project.api.heard()
