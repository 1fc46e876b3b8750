"""An earlier release, taken from git's history, at work in a project's home."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from goalkeep.store.log.locks import live_processes

from .project import GREP, eventually

ROOT = Path(__file__).parents[2]
COMMITS = {1: "c5fa7ce", 2: "23c13cf"}
IMPORTS = {
    1: """
from goalkeep.store.goal_file import make_goal
from goalkeep.store.log import Log
from goalkeep.store.settings import Home
""",
    2: """
from goalkeep.store.goal.file import make_goal
from goalkeep.store.home import Home
from goalkeep.store.log.database import Log
""",
}
START = """
import json, sys
from decimal import Decimal
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from goalkeep.agent.control.launch import start_run
from goalkeep.agent.watch.starting import start_watch
from goalkeep.store.events import WatchStarted

folder, document, script, is_watch = json.loads(sys.argv[1])
log = Log(Home.locate())
goal = make_goal({"objective": "Make double() double", **document}, Path(folder), Path(folder))
if is_watch:
    print(start_watch(log, WatchStarted(goal, Decimal(1), every=900.0), detached=True))
else:
    print(start_run(log, goal, script=script))
"""

# Every process of the release loads this. One dies just before it logs an event that matches CRASH_BEFORE.
CRASH_HOOK = """
import os, re, signal, sqlite3

def connect(*arguments, connect=sqlite3.connect, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(die_if_due)
    return connection

def die_if_due(sql):
    if sql.startswith("insert into events") and re.search(os.environ["CRASH_BEFORE"], sql):
        os.kill(os.getpid(), signal.SIGKILL)

if os.environ.get("CRASH_BEFORE"):
    sqlite3.connect = connect
"""


def stored(project, sql):
    """Reads the log without opening it as goalkeep would, which migrates it."""
    with closing(sqlite3.connect(project.home.log_file)) as db:
        return db.execute(sql).fetchall()


@cache
def _unpacked(commit):
    """The tests share one folder for a release, so that its modules are compiled once."""
    command = ["git", "archive", "--prefix=goalkeep/", commit, "agent", "store"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("it takes the release from git's history")
    folder = TemporaryDirectory()
    Path(folder.name, "sitecustomize.py").write_text(CRASH_HOOK)
    subprocess.run(["tar", "-x"], cwd=folder.name, input=archive.stdout, check=True)
    return folder


class Release:
    def __init__(self, project, log_format):
        self.project = project
        self.log_format = log_format
        self.folder = Path(_unpacked(COMMITS[log_format]).name)

    def start(self, calls, evidence=(GREP,), crash_before="", **fields):
        """Starts a run whose worker makes one of these calls a step, and returns its id. With none, it asks the API."""
        script = {"turns": [{"calls": [call]} for call in calls]} if calls else None
        return self._start(self.project.workspace, {"success_evidence": evidence, **fields}, script, crash_before)

    def play(self, calls, **fields):
        """As `start`, and waits until the runner has ended the run or died."""
        run = self.start(calls, **fields)
        eventually(lambda: not live_processes(self.project.home), 120)
        return run

    def watch(self, folder):
        """Starts a watch whose cycles find nothing to do."""
        folder.mkdir()
        return self._start(folder, {"success_evidence": [{"run": "true"}]}, None, is_watch=True)

    def _start(self, folder, document, script, crash_before="", is_watch=False):
        code = IMPORTS[self.log_format] + START
        plan = json.dumps([str(folder), document, script, is_watch])
        env = os.environ | {"PYTHONPATH": str(self.folder), "CRASH_BEFORE": crash_before}
        env |= {"OPENAI_BASE_URL": self.project.api.url, "OPENAI_API_KEY": "not-a-real-key"}
        done = subprocess.run([sys.executable, "-P", "-c", code, plan], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()
