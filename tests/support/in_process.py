"""Runs a runner's own code without starting a new interpreter, for tests that need hundreds of runners."""

import multiprocessing.forkserver
import os
import signal
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from multiprocessing.reduction import DupFd
from operator import methodcaller
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from goalkeep.agent import runner
from goalkeep.agent.control import launch
from goalkeep.agent.runtime import Runtime
from goalkeep.store.journal import Journal
from goalkeep.store.locks import Holder
from goalkeep.store.log import Log


@cache
def _forks():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.warm_up"])
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
        multiprocessing.forkserver.ensure_running()
    return context


class Crash(NamedTuple):
    """Where a runner dies: as soon as event `seq` is committed, or when it is `late`, just before its next commit."""

    seq: int
    late: bool


def spawn_no_runners(monkeypatch):
    """Starting, approving and the rest then only log their events, and leave the run to the test."""
    monkeypatch.setattr(launch, "spawn", lambda *_: None)


def fork_runners(monkeypatch):
    """Runners are still processes of their own with the real SDK, but start in milliseconds."""

    def spawn(_module, home, run, lock):
        process = _forks().Process(target=_run_holding, args=(home, run, dict(os.environ), _Inherited(lock.fd)))
        process.start()
        lock.sign(Holder(run, process.pid))

    monkeypatch.setattr(launch, "spawn", spawn)


class _Inherited(NamedTuple):
    fd: int

    def __reduce__(self):
        return methodcaller("detach"), (DupFd(self.fd),)


@contextmanager
def as_runner(log, run):
    with launch.holding(log, log.summary(run).goal.workspace) as lock:
        lock.sign(Holder(run, os.getpid()))
        yield


def run_here(log, run, model):
    """In this process, with `model` in the place of both models."""
    with as_runner(log, run):
        journal = Journal(log, run)
        journal.start_clock()
        runtime = Runtime(journal)
        runtime.model = Future()
        runtime.model.set_result(model)
        runner.run(runtime)


def fork_runner(home, run, crash=None):
    process = _forks().Process(target=_run, args=(home, run, dict(os.environ), crash), daemon=True)
    process.start()
    return process


def _run_holding(home, run, env, lock_fd):
    os.set_inheritable(lock_fd, False)
    os.environ.clear()
    os.environ.update(env)
    runner.main(home, run)


def _run(home, run, env, crash):
    os.environ.clear()
    os.environ.update(env)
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
