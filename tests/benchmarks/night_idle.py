"""The CPU that goalkeep uses while a rate limit holds 2,000 queued runs, with `wait --all` open. It needs Linux.

usage: python tests/benchmarks/night_idle.py [--runs N] [--seconds N]
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
from night import GOALKEEP, PR_SET_CHILD_SUBREAPER, descendants

from support.api import Answer, in_turn
from support.project import GREP, Project, eventually
from support.repository import Repository

MOST_OF_A_CORE = 0.01
GOALS_A_COMMAND = 1_000
LIMITED = Answer(status=429, error=("rate_limit_error", "Slow down."), headers={"retry-after": "3600"})


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def measure(project, runs, seconds):
    """Gives the share of a core, and the number of processes."""
    Repository(project)
    project.api.worker = in_turn(LIMITED)
    for first in range(0, runs, GOALS_A_COMMAND):
        jobs = [f"Do job {number}" for number in range(first, min(first + GOALS_A_COMMAND, runs))]
        project.cli("queue", *jobs, "--check", GREP["run"], "--total-usd", "10", cold=True)
    eventually(lambda: len(project.api.requests["worker"]) == project.home.settings().parallel)
    with subprocess.Popen([GOALKEEP, "wait", "--all"], env=os.environ | project.env, stdout=subprocess.DEVNULL) as wait:
        time.sleep(20)  # it is past its imports by then
        processes = [process for process in descendants() if process.status() != psutil.STATUS_ZOMBIE]
        before = cpu_seconds(processes)
        time.sleep(seconds)
        used = cpu_seconds(processes) - before
        wait.kill()
    return used / seconds, len(processes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=2_000)
    parser.add_argument("--seconds", type=int, default=30)
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # detached processes then stay descendants of this one
    with tempfile.TemporaryDirectory() as folder, closing(Project(Path(folder))) as project:
        share, processes = measure(project, options.runs, options.seconds)
    print(f"{options.runs:,} held runs: {share:.2%} of a core, in {processes} processes")
    sys.exit(share >= MOST_OF_A_CORE)


if __name__ == "__main__":
    main()
