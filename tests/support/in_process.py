"""Runs a runner's own code without starting a new interpreter, for tests that need hundreds of runners."""

import os
import signal
from contextlib import contextmanager
from typing import NamedTuple

from goalkeep.agent import runner, spawning
from goalkeep.agent.control.locking import holding
from goalkeep.agent.night.dispatcher import Dispatcher
from goalkeep.agent.runtime import Runtime
from goalkeep.store.log.database import Log
from goalkeep.store.log.journal import Journal
from goalkeep.store.log.locks import Holder

from .warm import Process


class Crash(NamedTuple):
    """Where a runner dies: as soon as event `seq` is committed, or when it is `late`, just before its next commit."""

    seq: int
    late: bool


def spawn_no_runners(monkeypatch):
    """Starting, approving and the rest then only log their events, and leave the run to the test."""
    monkeypatch.setattr(spawning, "spawn", lambda *_: None)


@contextmanager
def as_runner(log, run):
    with holding(log, log.summary(run).lock_name) as lock:
        lock.sign(Holder(run, os.getpid()))
        yield


def run_here(log, run, model=None):
    """In this process, with any `model` in the place of both models."""
    with as_runner(log, run):
        journal = Journal(log, run)
        journal.start_clock()
        runtime = Runtime(journal)
        if model:
            runtime.clients.for_model = lambda _: model
        runner.run(runtime)


def fork_runner(home, run, crash=None):
    return Process(_run, home, run, crash)


def fork_pausing_runner(home, run, line):
    """Before and after each commit it writes `before` or `after` to the socket `line`, and waits for an answer."""
    return Process(_run_with_pauses, home, run, files=(line, 1, 2))


def fork_dispatcher(home, batch, dies_before_the_commit):
    """It exits 0 if the batch is at rest, and is otherwise killed at its first commit."""
    return Process(_dispatch, home, batch, dies_before_the_commit)


def _dispatch(home, batch, dies_before_the_commit):
    transaction = Log.transaction

    @contextmanager
    def fatal_transaction(self, *arguments):
        is_outermost = not self._db.in_transaction
        with transaction(self, *arguments):
            yield
            if is_outermost and dies_before_the_commit:
                os.kill(os.getpid(), signal.SIGKILL)
        if is_outermost:
            os.kill(os.getpid(), signal.SIGKILL)

    Log.transaction = fatal_transaction
    Dispatcher(Log(home), batch).run(leave=lambda: os._exit(0))


def _run(home, run, crash):
    transaction, observer = Log.transaction, Log(home)

    def die_if(due):
        if due and observer.last(run).seq >= crash.seq:
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def fatal_transaction(self, *arguments):
        die_if(crash.late)
        with transaction(self, *arguments):
            yield
        die_if(not crash.late)

    if crash:
        Log.transaction = fatal_transaction
    with as_runner(observer, run):
        runner.main(home, run)


def _run_with_pauses(home, run):
    transaction = Log.transaction

    def pause(when):
        os.write(0, when)
        os.read(0, 1)

    @contextmanager
    def pausing_transaction(self, *arguments):
        is_outermost = not self._db.in_transaction
        if is_outermost:
            pause(b"before")
        with transaction(self, *arguments):
            yield
        if is_outermost:
            pause(b"after")

    with as_runner(Log(home), run):
        Log.transaction = pausing_transaction
        runner.main(home, run)
