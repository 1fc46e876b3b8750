"""What `verify` and the hook cost, each figure beside its baseline in the same run.

usage: python tests/benchmarks/verify.py [FILES]

The repository has FILES source files (2,000 unless given), and as many dependency files. A `Stop` with no change should
take at most 1.5 times `goalkeep --version` plus `git status`, and a `verify` add at most a run's start to its checks.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from branches import drive, fill, report, timed

from goalkeep.store import events as ev
from support.project import BIN, MENDED, Project
from support.repository import Repository

ROUNDS = 9
CHECK = ("--check", "true")


def goalkeep(project, *arguments, stdin=""):
    command = [BIN / "goalkeep", *arguments]
    done = subprocess.run(command, cwd=project.workspace, input=stdin, capture_output=True, text=True, check=True)
    return done.stdout


def hook(project, event):
    fields = {"hook_event_name": event, "session_id": "benchmark", "cwd": str(project.workspace)}
    return goalkeep(project, "hook", *CHECK, stdin=json.dumps(fields))


def time_stop(project, repo):
    stop = timed(lambda: hook(project, "Stop"))
    version = timed(lambda: goalkeep(project, "--version"))
    status = timed(lambda: repo.git("status", "--short"))
    return stop, version + status


def time_verify(project):
    whole = timed(lambda: goalkeep(project, "verify", "--no-review", *CHECK))
    in_checks = sum(result.seconds for result in project.events(ev.Checked)) * 1000
    start, _ = drive(project)
    return whole - in_checks, start


def report_medians(figure, baseline_name, pairs):
    ours, baseline = map(median, zip(*pairs, strict=True))
    report(figure, ours, baseline_name, baseline)


def main(files):
    with tempfile.TemporaryDirectory() as root, closing(Project(Path(root))) as project:
        os.environ.update(project.env)
        fill(project, files)
        repo = Repository(project)
        hook(project, "SessionStart")
        project.write("numbers_lib.py", MENDED)
        assert "CHECKED" in hook(project, "Stop")
        stops = [time_stop(project, repo) for _ in range(ROUNDS)]
        report_medians("a Stop with no change", "--version, status", stops)
        verifies = [time_verify(project) for _ in range(ROUNDS)]
        report_medians("a verify, less its checks", "a run's start", verifies)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2_000)
