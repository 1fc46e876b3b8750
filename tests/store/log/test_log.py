import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from goalkeep.store import events as ev
from goalkeep.store.errors import LogError, UserError
from goalkeep.store.log.audit import audit
from goalkeep.store.log.database import PAGE, Log
from goalkeep.store.log.journal import Journal, Overtaken
from goalkeep.store.log.runs import find_run, list_runs
from goalkeep.store.log.tail import follow

WRITER = """
import sys
from goalkeep.store import events as ev
from goalkeep.store.log.database import Log
from goalkeep.store.home import Home
from goalkeep.store.log.watches import HALT
log = Log(Home.locate())
for _ in range(25):
    log.append(HALT, ev.HaltSet(False, sys.argv[1]))
"""


@pytest.fixture
def log(project):
    project.log.append("abc123", ev.RunStarted(project.goal(), {}), ev.Told("one"), ev.Told("two"))
    return project.log


def tamper(log, *statements):
    """As someone with the sqlite3 shell would."""
    with closing(sqlite3.connect(log.home.log_file, isolation_level=None)) as db:
        for (trigger,) in db.execute("select name from sqlite_master where type = 'trigger'").fetchall():
            db.execute(f"drop trigger {trigger}")
        for statement in statements:
            db.execute(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "update events set data = '{}'",
        "delete from events where seq = 3",
        "replace into events select * from events where seq = 2",
    ],
)
def test_events_cannot_be_changed(log, statement):
    with closing(sqlite3.connect(log.home.log_file)) as db, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        db.execute(statement)


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("""update events set data = '{"text":"won"}' where seq = 2""", "event 2 (told): it was changed"),
        ("update events set at = '2001-01-01T00:00:00+00:00' where seq = 3", "event 3 (told): it was changed"),
        ("delete from events where seq = 2", "event 2: it is missing"),
        ("delete from events where seq = 3", "event 3: it is missing"),
        ("delete from events", "event 1: it is missing"),
        ("update runs set summary = json_set(summary, '$.weakened', json('true'))", "cached summary"),
    ],
)
def test_the_audit_names_the_first_bad_event(project, log, statement, fault):
    assert audit(log) == (3, None)
    tamper(log, statement)
    assert fault in project.cli("audit", code=1).stderr


def test_many_writers_that_open_a_new_log_at_once_lose_nothing(project):
    writers = [subprocess.Popen([sys.executable, "-P", "-c", WRITER, str(number)]) for number in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert [entry.seq for entry in project.log.read("halt")] == list(range(1, 201))
    assert audit(project.log) == (200, None)


def test_events_appended_together_are_all_kept_or_none(log):
    with pytest.raises(KeyError):
        log.append("abc123", ev.Told("three"), "not an event")
    assert log.last("abc123").seq == log.summary("abc123").seq == 3


def test_an_append_on_condition_gives_way_to_one_that_came_first(log):
    journal = Journal(log, "abc123")
    log.append("abc123", ev.StopRequested("Enough."))
    with pytest.raises(Overtaken), journal.if_current():
        journal.append(ev.Told("too late"))
    assert (journal.state.seq, journal.state.stop) == (4, "Enough.")


def test_a_tail_misses_nothing(log):
    def write():
        with closing(Log(log.home)) as writer:
            for number in range(100):
                writer.append("abc123", ev.Told(str(number)))
            writer.append("abc123", *[ev.Told("in a burst")] * (2 * PAGE))

    writing = threading.Thread(target=write)
    writing.start()
    seen = [row.seq for row in follow(log, "abc123", until=lambda: not writing.is_alive())]
    assert seen == list(range(1, 104 + 2 * PAGE))


def test_text_stays_text(log):
    text = "'); drop table events; -- \x00\x1b[31m %s {x} 日本語"
    log.append("abc123", ev.Told(text))
    assert log.last("abc123").event.text == json.loads(log.rows("abc123", 3)[0].data)["text"] == text


def test_a_run_is_found_by_a_prefix_that_only_it_has(project, log):
    log.append("abd456", ev.RunStarted(project.goal(), {}))
    assert [find_run(log, name).id for name in ("abc", "ABC123 ", "last")] == ["abc123", "abc123", "abd456"]
    assert [run.id for run in list_runs(log)] == ["abd456", "abc123"]
    for name, complaint in {"ab": "could be", "%": "no run", "": "no run", "' or 1 --": "no run"}.items():
        with pytest.raises(UserError, match=complaint):
            find_run(log, name)


def test_a_field_of_the_future_is_passed_over(log):
    tamper(log, "update events set data = json_set(data, '$.mood', 'fine') where seq = 3")
    assert log.last("abc123").event == ev.Told("two")


def test_a_log_from_a_newer_version_is_refused_and_left_alone(log):
    tamper(log, "insert into _sqlite_migrations (migration_set, name, applied_at) values ('goalkeep', 'format_99', '')")
    with pytest.raises(LogError, match="newer goalkeep"):
        Log(log.home)
    assert audit(log) == (3, None)


def test_only_its_owner_can_read_the_log(project):
    project.home.state.chmod(0o755)
    assert project.log.home.state.stat().st_mode & 0o777 == 0o700
