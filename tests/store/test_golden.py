"""What a released goalkeep stored opens, whole, in this one. A folder under golden/ is never edited."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlite_utils import Database

from goalkeep.store.events import KIND_OF
from goalkeep.store.log.runs import list_runs
from goalkeep.store.log.schema import migrations
from goalkeep.store.log.watches import is_halted, list_watches
from goalkeep.store.state.run import fold

FORMATS = sorted(Path(__file__).with_name("golden").glob("format_*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def expected(request, project):
    """Puts a record in the project's home, and gives what was shown of each of its runs."""
    shutil.unpack_archive(request.param / "snapshots.zip", project.home.state)
    shutil.copy(request.param / "config.toml", project.home.settings_file)
    with closing(sqlite3.connect(project.home.log_file)) as db:
        db.execute("pragma journal_mode = wal")
        db.executescript((request.param / "events.sql").read_text())
    recorded = json.loads((request.param / "expected.json").read_text())
    return recorded if isinstance(recorded, list) else [recorded]  # the first format's record has one run


def test_every_format_is_recorded():
    assert [folder.name for folder in FORMATS] == [step.name for step in migrations.pending(Database(memory=True))]


def test_the_newest_record_has_every_kind_of_event():
    dump = (FORMATS[-1] / "events.sql").read_text()
    assert [kind for kind in KIND_OF.values() if f",'{kind}'," not in dump] == []


def test_the_log_audits_and_adds_up_as_it_did(project, expected):
    project.cli("audit")
    assert [run.id for run in list_runs(project.log)] == [recorded["run"]["id"] for recorded in expected]
    for run in (recorded["run"] for recorded in expected):
        shown = project.show(run["id"])
        assert {key: shown[key] for key in run} == run
        entries = list(project.log.read(run["id"]))
        has_one_conversation = [entry.kind for entry in entries].count("conversation_opened") == 1
        state = fold(entries)
        if has_one_conversation:
            assert state.conversation.replies == run["spent"]["steps"]
    assert ([watch.pid for watch in list_watches(project.log)], is_halted(project.log)) == ([None], False)


def test_the_snapshots_and_the_settings_open(project, expected):
    for recorded in expected:
        run = recorded["run"]
        assert project.cli("diff", run["id"]).stdout == recorded["diff"]
        handover = project.cli("handover", run["id"]).stdout
        assert run["objective"] in handover
        assert "numbers_lib.py" in handover or "numbers_lib.py" not in recorded["diff"]
    assert project.home.settings().daily_usd == 20
