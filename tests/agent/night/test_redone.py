"""A job that was redone lands once, whatever the user does with its two runs."""

from types import SimpleNamespace

import pytest

from goalkeep.agent.control.forgetting import cannot_land_without, forget
from goalkeep.agent.control.landing import dismiss, land, ready_runs
from goalkeep.agent.control.queueing import Job, enqueue
from goalkeep.agent.control.retrying import retry
from goalkeep.agent.control.stopping import stop
from goalkeep.agent.control.waiting import wait_for_all
from goalkeep.agent.goals.amending import Options
from goalkeep.agent.night.fitting import fit_batch
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.queue import Queue
from support.project import FINISH, shell
from support.repository import Repository


def job(project, command, check, after=None, **fields):
    script = {"turns": [{"calls": answer.calls} for answer in (shell(command), FINISH)]}
    goal = project.goal(branch=True, evidence=[{"id": "own", "run": check}], **fields)
    return Job(goal, script=script, after=after)


@pytest.fixture
def night(project):
    """`first` conflicts with `rival`, and is replaced by `redo`. `follower` builds on `first`."""
    project.write("list.txt", "start\n")
    Repository(project)
    jobs = [
        job(project, "echo one >> list.txt", "grep one list.txt"),
        job(project, "echo two >> list.txt", "grep two list.txt"),
        job(project, "touch third", "test -e third", after=1),
    ]
    rival, first, follower = enqueue(project.log, jobs)
    wait_for_all(project.log)
    return SimpleNamespace(rival=rival, first=first, follower=follower, redo=project.show(first)["replaced_by"])


def landed(project, *runs):
    return [landing.landed for landing in land(project.log, runs)]


def test_forgetting_a_landed_redo_does_not_bring_the_first_run_back(project, night):
    assert cannot_land_without(project.log, {night.rival, night.first}) == []
    with pytest.raises(UserError, match=f"replaced by run {night.redo}"):
        dismiss(project.log, night.first)
    assert landed(project, night.rival, night.first) == [True, True]
    forget(project.log, night.redo)
    batch = Queue(project.log).batch(project.log.summary(night.first).batch)
    assert night.first not in fit_batch(project.log, batch).outcomes
    assert ready_runs(project.log, project.workspace) == [night.follower]
    (again,) = land(project.log, [night.first])
    assert again.why == f"Its redo, run {night.redo}, has landed in its place."
    assert landed(project, night.follower) == [True]


def test_a_follower_lands_behind_the_redo_of_a_run_that_was_forgotten(project, night):
    assert landed(project, night.rival, night.redo) == [True, True]
    forget(project.log, night.first)
    assert landed(project, night.follower) == [True]


def test_a_redo_lands_neither_beside_a_retry_nor_beside_its_first_run(project, night):
    again = retry(project.log, night.first, Options())
    assert night.redo not in ready_runs(project.log, project.workspace)
    stop(project.log, again)
    wait_for_all(project.log)
    project.log.append(night.first, ev.Fitted(False))  # as before the redo is fitted
    assert cannot_land_without(project.log, {night.first}) == [night.follower]
    _, second = land(project.log, [night.first, night.redo])
    assert f"It does run {night.first} again" in second.why


def test_the_retry_of_a_redo_has_the_money_of_the_job(project, night):
    whole = project.log.summary(night.first).goal.budget.usd
    assert project.log.summary(night.redo).goal.budget.usd < whole
    again = retry(project.log, night.redo, Options())
    assert project.log.summary(again).goal.budget.usd == whole


def test_the_follower_of_a_failed_run_starts_from_its_retry_and_lands_behind_it(project):
    repo = Repository(project)
    jobs = [
        job(project, "cp supply first", "test -e first", budget={"iterations": 1}),
        job(project, "cp first second", "test -e second", after=0),
    ]
    failed, follower = enqueue(project.log, jobs)
    wait_for_all(project.log)
    project.write("supply", "")
    repo.commit("Supply")
    again = retry(project.log, failed, Options())
    wait_for_all(project.log)
    assert project.show(follower)["after"] == [again]
    assert project.show(follower)["fits"] is None
    assert ready_runs(project.log, project.workspace) == [again, follower]
    assert landed(project, again, follower) == [True, True]
