"""A state folder that the last release is still using goes on under this code."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from goalkeep.store.log.audit import audit
from goalkeep.store.log.database import LOG_FORMAT, Log
from goalkeep.store.log.runs import list_runs
from support.project import BROKEN, GREP, SUITE, TESTS, eventually

ROOT = Path(__file__).parents[2]
RELEASE = "c5fa7ce"
GOLDEN = ROOT / "tests/store/golden/format_1/events.sql"
MEND = {"tool": "shell", "command": "sed -i 's/+ 2/* 2/' numbers_lib.py"}
FINISH = {"tool": "finish", "summary": "Done."}
ASK = {"tool": "escalate", "kind": "question", "message": "Which way?"}

# What the release's own modules do: three scripted runs, and a watch whose cycles find nothing to do.
OLD_WORK = """
import json, sys
from decimal import Decimal
from pathlib import Path
from goalkeep.agent.control.launch import start_run
from goalkeep.agent.watch.starting import start_watch
from goalkeep.store.events import WatchStarted
from goalkeep.store.goal_file import make_goal
from goalkeep.store.log import Log
from goalkeep.store.settings import Home

log = Log(Home.locate())
for folder, evidence, calls in json.loads(sys.argv[1]):
    goal = make_goal({"objective": "Make it double", "success_evidence": evidence}, Path(folder), Path(folder))
    if calls:
        print(start_run(log, goal, script={"turns": [{"calls": [call]} for call in calls]}))
    else:
        print(start_watch(log, WatchStarted(goal, Decimal(1), on_change=("*.md",)), detached=True))
"""


def has_the_release():
    return subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True).returncode == 0


def install_the_release(folder):
    (package := folder / "goalkeep").mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", RELEASE, "agent", "store"], cwd=ROOT)
    subprocess.run(["tar", "-x"], cwd=package, input=archive, check=True)


def run_the_release(folder, code, *arguments):
    env = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run([sys.executable, "-P", "-c", code, *arguments], env=env, capture_output=True, text=True)


def stored(project, sql):
    """Reads the log without opening it as goalkeep would, which migrates it."""
    with closing(sqlite3.connect(project.home.log_file)) as db:
        return db.execute(sql).fetchall()


@pytest.mark.skipif(not has_the_release(), reason="it takes the release from git's history")
@pytest.mark.timeout(300)
def test_runs_that_wait_have_crashed_or_are_live_and_a_watch_all_go_on(project):
    install_the_release(installed := project.root / "installed")
    pause = {"tool": "shell", "command": f"{project.nap}; true"}
    work = {
        "waiting": (GREP, [ASK, MEND, FINISH]),
        "crashed": (GREP, [pause, MEND, FINISH]),
        "live": (SUITE, [pause, MEND, FINISH]),
        "watched": ({"run": "true"}, []),
    }
    for name in work:
        project.write(f"{name}/numbers_lib.py", BROKEN)
        project.write(f"{name}/tests/test_numbers.py", TESTS)
    plan = [[str(project.workspace / name), *rest] for name, rest in work.items()]
    started = run_the_release(installed, OLD_WORK, json.dumps(plan))
    assert started.returncode == 0, started.stderr
    waiting, crashed, live, watch = started.stdout.split()
    eventually(
        lambda: len(project.nappers()) == 2 and len(stored(project, "select 1 from events where kind = 'ended'")) == 2
    )
    eventually(lambda: stored(project, "select 1 from events where kind = 'watch_ticked' and data like '%waiting%'"))

    # The upgrade replaces the files under the old processes.
    old_files = (installed / "goalkeep").rename(project.root / "goalkeep")
    (installed / "goalkeep").mkdir()
    for package in ("agent", "store"):
        (installed / "goalkeep" / package).symlink_to(ROOT / package)
    os.kill(project.show(crashed)["runner_pid"], signal.SIGKILL)
    eventually(lambda: project.show(crashed)["status"] == "crashed" and len(project.nappers()) == 1)

    assert "older goalkeep" in project.refusal("tell", live, "Hello")
    project.nappers()[0].kill()
    project.resume(waiting, note="That way")
    project.resume(crashed)
    assert [project.ended(run)["message"] for run in (waiting, crashed, live)] == ["The checks passed."] * 3
    project.write("watched/news.md", "")
    eventually(lambda: sum(run.is_idle_cycle for run in list_runs(project.log)) == 2)
    project.cli("stop", watch)
    assert audit(project.log)[1] is None

    opening = "from goalkeep.store.log import Log; from goalkeep.store.settings import Home; Log(Home.locate())"
    assert "written by a newer goalkeep" in run_the_release(old_files.parent, opening).stderr


KILLED_MIGRATION = """
import os, signal, sqlite3, sys
from goalkeep.store.home import Home
from goalkeep.store.log.database import Log

connect = sqlite3.connect

def fatal_connect(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda sql: sys.argv[1] in sql and os.kill(os.getpid(), signal.SIGKILL))
    return connection

sqlite3.connect = fatal_connect
Log(Home.locate())
"""


@pytest.mark.parametrize("statement", ["create index runs_not_ended", "'format_2'"])
def test_a_migration_that_is_killed_is_done_again(project, statement):
    with closing(sqlite3.connect(project.home.log_file)) as db:
        db.execute("pragma journal_mode = wal")
        db.executescript(GOLDEN.read_text())
    events = stored(project, "select * from events")
    assert subprocess.run([sys.executable, "-c", KILLED_MIGRATION, statement]).returncode == -signal.SIGKILL
    assert stored(project, "select name from sqlite_master where name = 'batched'") == []
    with closing(Log(project.home)) as log:
        assert audit(log) == (len(events), None) and stored(project, "select * from events") == events
    assert len(stored(project, "select * from _sqlite_migrations")) == LOG_FORMAT
