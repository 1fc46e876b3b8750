"""A batch with nearly every kind of event, whose dispatcher is killed before and after each of its commits."""

import json
import os
import signal
from decimal import Decimal

from goalkeep.agent.control.queueing import Job, enqueue, go_on
from goalkeep.agent.control.stopping import stop_batch
from goalkeep.store.log.locks import Holder, Lock
from goalkeep.store.log.queue import Queue
from support.api import Answer, call
from support.evidence import claim
from support.in_process import Crash, fork_dispatcher, fork_runner, spawn_no_runners
from support.project import shell
from support.repository import Repository

NO_CREDIT = Answer(status=400, error=("invalid_request_error", "Your credit balance is too low."))
NAMES = ("alpha", "beta", "gamma", "doomed")


def see_through(project, batch, doomed):
    """The test starts the runners, and none for the doomed run. Each is killed once too, a few events on."""
    while fork_dispatcher(project.home, batch, dies_before_the_commit=True).wait():
        assert fork_dispatcher(project.home, batch, dies_before_the_commit=False).wait() == -signal.SIGKILL
        for run in Queue(project.log).batch(batch).crashed:
            if run.id != doomed and fork_runner(project.home, run.id, Crash(run.seq + 1, late=True)).wait():
                assert fork_runner(project.home, run.id).wait() == 0


def play_batch(project, monkeypatch):
    """Alpha meets no credit, and then needs beta. Gamma conflicts with beta, and its redo first breaks beta's check."""
    spawn_no_runners(monkeypatch)
    project.configure("parallel = 1\n")
    project.write("names.txt", "first\n")
    Repository(project)
    goals = [
        project.goal(objective=f"Add {name}", evidence=[{"run": f"cat *.txt | grep -qx {name}"}], branch=True)
        for name in NAMES
    ]
    alpha, beta, gamma, doomed = enqueue(project.log, [Job(goal) for goal in goals], total_usd=Decimal(5))
    turns = {
        "alpha": [
            NO_CREDIT,
            call("escalate", kind="after", run=beta, message="It builds on that."),
            claim(shell("tail -1 names.txt | sed s/beta/alpha/ > alpha.txt")),
        ],
        "beta": [claim(shell("echo beta >> names.txt"))],
        "gamma": [
            claim(shell("echo gamma >> names.txt")),
            claim(shell("sed -i s/beta/gamma/ names.txt")),
            claim(shell("printf 'first\\nbeta\\ngamma\\n' > names.txt")),
        ],
    }
    project.api.worker = lambda _, body: next(
        turns[n].pop(0) for n in turns if f"Add {n}" in json.dumps(body["system"])
    )
    batch = project.log.summary(alpha).batch
    lock = Lock(project.home.lock_file(batch))  # so that no runner starts a dispatcher of its own
    assert lock.acquire(5)
    lock.sign(Holder(batch, os.getpid()))
    try:
        see_through(project, batch, doomed)
        assert project.log.summary(beta).queued
        assert alpha in go_on(project.log)
        see_through(project, batch, doomed)
    finally:
        lock.release()
    stop_batch(project.log, batch, "ada")

    assert not any(turns.values())
    return batch, alpha, beta, gamma
