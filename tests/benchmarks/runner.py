"""The runner's speed and memory, each beside its baseline in the same run.

usage: python tests/benchmarks/runner.py [loop] [stop] [append] [flood] [scale] [watching]
"""

import compileall
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from statistics import median, quantiles

sys.path.insert(0, str(Path(__file__).parents[1]))

import pytest

from goalkeep.agent.actions import Survey
from goalkeep.agent.runner import perform
from goalkeep.agent.runtime import Runtime
from goalkeep.agent.sandbox.limits import LimitWatcher
from goalkeep.agent.sandbox.sandbox import SHELL
from goalkeep.store import events as ev
from goalkeep.store.log.journal import Journal
from goalkeep.store.log.locks import wait_until
from goalkeep.store.log.runs import find_run, runner_of
from support.api import Handler
from support.in_process import spawn_no_runners
from support.project import BIN, GIVE_UP, Project, eventually, shell

BARE_LOOP = [sys.executable, "-P", str(Path(__file__).with_name("bare_loop.py"))]
ROOMY = {"usd": 100_000, "steps": 10_000, "tool_calls": 10_000}
NEVER_MET = [{"run": "false"}]


@contextmanager
def fresh_project():
    with tempfile.TemporaryDirectory() as root, closing(Project(Path(root))) as project:
        os.environ.update(project.env)
        for number in range(98):
            project.write(f"src/module_{number}.py", f"VALUE = {number}\n")
        yield project


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


class Drive:
    """Takes the bare loop or goalkeep through the same replies, and times it from the server's side."""

    def __init__(self, who, replies):
        self.asked, self.answered = [], []
        drive = self

        class Timed(Handler):
            def do_POST(self):
                drive.asked.append(time.perf_counter())
                super().do_POST()
                drive.answered.append(time.perf_counter())

        def answer(_request):
            position = len(self.asked) - 1
            if position < len(replies):
                return position, replies[position]
            self.peak_mb = peak_mb(process.pid if who == "bare" else find_run(project.log, "last").runner_pid)
            return position, GIVE_UP

        with fresh_project() as project:
            project.api.RequestHandlerClass, project.api.answer = Timed, answer
            goal = project.goal_file(evidence=NEVER_MET, budget=ROOMY)
            command = BARE_LOOP if who == "bare" else [BIN / "goalkeep", "run", goal]
            began, quiet = time.perf_counter(), subprocess.DEVNULL
            with subprocess.Popen(command, cwd=project.workspace, stdin=quiet, stdout=quiet, stderr=quiet) as process:
                pass
        assert len(self.asked) == len(replies) + 1, f"{who} ended after {len(self.asked)} requests"
        self.start_ms = (self.asked[0] - began) * 1000

    def step_ms(self, step):
        """The median of the twenty steps up to this one."""
        return median(self.asked[n] - self.answered[n - 1] for n in range(step - 19, step + 1)) * 1000


def echoes(steps):
    return [shell(f"echo step {step}") for step in range(steps)]


def report(figure, value, baseline_name, baseline, unit="ms"):
    print(f"{figure:<46}{value:>8.1f} {unit}   {baseline_name:<18}{baseline:>8.1f} {unit}   {value / baseline:.2f}×")


def loop():
    starts = [[Drive(who, []).start_ms for who in ("goalkeep", "bare")] for _ in range(7)]
    ours, bare = map(median, zip(*starts, strict=True))
    report("start to the first request", ours, "bare loop", bare)
    ours, bare = Drive("goalkeep", echoes(500)), Drive("bare", echoes(500))
    for step in (25, 500):
        report(f"reply to next request at step {step}", ours.step_ms(step), "bare loop", bare.step_ms(step))
    report("peak memory after 500 steps", ours.peak_mb, "bare loop", bare.peak_mb, "MB")


def flood():
    flooded, calm = (Drive("goalkeep", [shell(f"head -c {size} /dev/urandom")]) for size in ("200M", "200"))
    report("peak memory when a command prints 200 MB", flooded.peak_mb, "200 bytes", calm.peak_mb, "MB")


def stop():
    """From before the stop event is appended until the runner, its command and a detached child are all gone."""
    times = []
    with fresh_project() as project:
        for _ in range(100):
            run = project.start_playing(shell(f"setsid {project.nap} & {project.nap}"), evidence=NEVER_MET)
            eventually(lambda: len(project.nappers()) == 2)
            summary, nappers, began = project.log.summary(run), project.nappers(), time.perf_counter()
            project.log.append(run, ev.StopRequested("Benchmark."))
            assert wait_until(lambda summary=summary: runner_of(project.log, summary) is None, 10, interval=0.001)
            assert not any(napper.is_running() and napper.status() != "zombie" for napper in nappers)
            times.append((time.perf_counter() - began) * 1000)
    report("stop event to no process left, p99", quantiles(times, n=100, method="inclusive")[98], "p50", median(times))


def append():
    with fresh_project() as project, closing(sqlite3.connect(project.root / "bare.db", isolation_level=None)) as bare:
        bare.executescript("pragma journal_mode = wal; pragma synchronous = full; create table events (data)")
        project.log.append("abc123", ev.RunStarted(project.goal(), {}))
        text = "x" * 500
        pairs = [
            (
                timed(lambda: project.log.append("abc123", ev.Told(text))),
                timed(lambda: bare.execute("insert into events values (?)", [text])),
            )
            for _ in range(2_000)
        ]
    ours, plain = (median(times) * 1000 for times in zip(*pairs, strict=True))
    report("a durable append, p50", ours, "a bare insert", plain, "µs")


def scale():
    """Ten times the usual size against the usual size."""
    long, usual = Drive("goalkeep", echoes(2_000)), Drive("goalkeep", echoes(200))
    report("reply to next request at step 2,000", long.step_ms(2_000), "at step 200", usual.step_ms(200))
    report("peak memory after 2,000 steps", long.peak_mb, "after 200", usual.peak_mb, "MB")
    commands = (["ls"], ["show", "last"], ["stop", "last"], ["audit"])
    with fresh_project() as project:
        events = [entry.event for entry in project.log.read(project.play(*echoes(2), GIVE_UP)["id"])]
        times = []
        for first, last in ((1, 1_000), (1_000, 10_000)):
            with project.log.transaction():
                for number in range(first, last):
                    project.log.append(f"{number:07x}", *events)
            times.append(
                [min(timed(lambda c=command: project.cli(*c, cold=True)) for _ in range(3)) for command in commands]
            )
    for command, few, many in zip(commands, *times, strict=True):
        report(f"goalkeep {' '.join(command)} with 10,000 runs", many, "with 1,000", few)


def watching():
    """A step's command with and without the watch on its disk, memory and processes. The goal is 1.05× at most."""
    commands = {
        "echo": ("echo step", 200),
        "a build on every core": ("for n in $(seq $(nproc)); do python -c 'sum(range(40_000_000))' & done; wait", 9),
        "64 processes and 100 MB": ("for n in $(seq 64); do sleep 1 & done; head -c 100M /dev/zero > /tmp/x; wait", 9),
    }
    with fresh_project() as project, pytest.MonkeyPatch.context() as patch:
        spawn_no_runners(patch)
        runtime = Runtime(Journal(project.log, project.start_playing()))
        perform(runtime, Survey())

        def step(command):
            runtime.sandbox.run(runtime.workspace.copy, [*SHELL, command], 60)
            runtime.workspace.snapshot()

        def unwatched_step(command):
            with pytest.MonkeyPatch.context() as off:
                off.setattr(LimitWatcher, "watching", lambda _: nullcontext())
                return timed(lambda: step(command))

        for name, (command, times) in commands.items():
            pairs = [(timed(lambda c=command: step(c)), unwatched_step(command)) for _ in range(times)]
            watched, unwatched = map(median, zip(*pairs, strict=True))
            report(f"a watched step: {name}", watched, "unwatched", unwatched)


def timed(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


if __name__ == "__main__":
    for package in ("agent", "console", "store"):  # as an install does, and as the SDK already is
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    benchmarks = {benchmark.__name__: benchmark for benchmark in (loop, stop, append, flood, scale, watching)}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
