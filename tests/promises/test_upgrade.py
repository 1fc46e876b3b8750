"""The log migrates whole or not at all, and never under an older goalkeep that is at work."""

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
from goalkeep.store.log.watches import is_halted, list_watches
from support.project import eventually
from support.releases import Release, stored

GOLDEN = Path(__file__).parents[1] / "store/golden"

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


def load(project, name, *changes):
    with closing(sqlite3.connect(project.home.log_file)) as db:
        db.execute("pragma journal_mode = wal")
        db.executescript(";".join([(GOLDEN / name / "events.sql").read_text(), *changes]))


def everything(project):
    with closing(sqlite3.connect(project.home.log_file)) as db:
        return list(db.iterdump())


@pytest.mark.parametrize("statement", ["'format_2'", "update runs", "COMMIT"])
def test_a_migration_that_is_killed_changes_nothing_and_is_done_again(project, statement):
    load(project, "format_1")
    before = everything(project)
    assert subprocess.run([sys.executable, "-c", KILLED_MIGRATION, statement]).returncode == -signal.SIGKILL
    assert everything(project) == before
    events = stored(project, "select * from events")
    assert audit(project.log) == (len(events), None)
    assert stored(project, "select * from events") == events
    assert len(stored(project, "select * from _sqlite_migrations")) == LOG_FORMAT


def test_a_migration_makes_each_summary_afresh(project):
    load(project, "format_2", "update runs set summary = json_remove(summary, '$.evidence')")
    assert audit(project.log)[1] is None


def test_a_damaged_run_does_not_keep_the_others_from_being_migrated(project):
    load(project, "format_2", "drop trigger events_never_change", "update events set data = '{' where id = 5")
    assert len(list_runs(project.log)) == len(stored(project, "select id from runs"))
    assert "event 5" in audit(project.log)[1]


def test_a_console_that_was_open_before_the_migration_can_no_longer_write(project):
    load(project, "format_2")
    Log(project.home).close()
    with pytest.raises(sqlite3.OperationalError):
        stored(project, "insert into runs values ('abc123', 1, 1, '', '{}')")


@pytest.mark.parametrize("log_format", [1, 2])
def test_the_log_waits_for_an_older_runner_and_watch_until_a_halt_ends_them(project, log_format):
    release = Release(project, log_format)
    run = release.start([{"tool": "shell", "command": project.nap}])
    release.watch(project.root / "watched")
    eventually(project.nappers)
    eventually(lambda: stored(project, "select 1 from events where kind = 'watch_ticked' and data like '%waiting%'"))

    refusal = project.refusal("ls")
    assert run in refusal
    assert "goalkeep halt" in refusal
    assert len(stored(project, "select * from _sqlite_migrations")) == log_format

    assert "stopped 1 run and ended the watch" in project.cli("halt").stderr
    assert not project.nappers()
    assert project.show(run)["message"] == "Stopped by `goalkeep halt`."
    assert [watch.latest.why for watch in list_watches(project.log)] == ["Stopped by `goalkeep halt`."]
    assert is_halted(project.log)
    assert audit(project.log)[1] is None
