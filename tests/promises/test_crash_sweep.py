"""Nothing is lost: an eventful run in a folder is resumed from what a crash after each of its events would leave.

The runner stands still at each such moment, while all its files are copied. The other sweeps kill real processes.
"""

import subprocess
from copy import deepcopy

import pytest

from goalkeep.store import events as ev
from goalkeep.store.log.audit import audit
from support.eventful import NOTES, SWEPT_IN_A_BATCH, SWEPT_ON_A_BRANCH, EventfulRun
from support.in_process import spawn_no_runners
from support.project import MENDED, TESTS
from support.trees import contents

SHARDS = 3  # so that the sweep spreads over the cores
OUTSIDE_ANY_RUN = {ev.HaltSet, ev.WatchStarted, ev.WatchTicked, ev.WatchEnded}
# Each of these records a fact, and no effect follows from it that a crash could leave half done.
NOT_SWEPT = {ev.HoldLifted, ev.Messaged, ev.RoomAwaited, ev.RegistriesResolved, ev.HostRefused, ev.AuthorUnknown}
NOT_SWEPT |= {ev.Landed, ev.LeftOut, ev.Dismissed}
# After an intent there are two moments: before its effect, and between its effect and the record of it.
INTENTS = (ev.Reserved, ev.ToolCalled, ev.CheckBegan, ev.Restoring, ev.Syncing, ev.ReviewerCalled)


@pytest.fixture(autouse=True)
def _no_runners(monkeypatch):
    spawn_no_runners(monkeypatch)


def test_no_kind_of_event_is_left_out_of_the_sweeps_by_mistake(project):
    run = EventfulRun(project)
    run.see_through()
    swept = {type(entry.event) for entry in run.entries()} | SWEPT_ON_A_BRANCH | SWEPT_IN_A_BATCH
    assert set(ev.KIND_OF) - swept == OUTSIDE_ANY_RUN | NOT_SWEPT
    assert_nothing_lost(run)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_crash_after_any_event_loses_nothing(project, tmp_path_factory, shard):
    """After a crash the run is played on until it stands exactly where the run with no crash once stood."""
    run = EventfulRun(project)
    moments = []
    saves = []

    def save_if_due(when):
        last = project.log.last(run.id)
        moment = (when, last.seq)
        if moment in moments or (when == "before" and not isinstance(last.event, (ev.Launched, *INTENTS))):
            return
        if len(moments) % SHARDS == shard:
            saves.append(Save(run, tmp_path_factory.mktemp("save")))
        moments.append(moment)

    without_a_crash = [position(run, ended) for ended in run.endings(save_if_due) if ended.status != "success"]
    assert len(moments) > 80
    for save in saves:
        save.put_back()
        if any(position(run, ended) in without_a_crash for ended in run.endings_from_here()):
            assert_books_are_right(run)
        else:
            assert_nothing_lost(run)


def position(run, ended):
    """All that the rest of the story depends on: the ending, the goal, the calls that wait, the files and the bank."""
    project, shown = run.project, ended.as_json()
    asked, _, answered = calls(project)
    counts = [shown["spent"][cap] for cap in ("steps", "tool_calls", "iterations")]
    ending = [shown[key] for key in ("status", "reason", "goal_version")]
    return ending, counts, len(asked) - len(answered), contents(project.workspace), contents(run.ledger.parent)


class Save:
    """The files, the log and the API at one moment."""

    def __init__(self, run, folder):
        self.project = run.project
        self.folder = folder
        self.api = deepcopy((run.project.api.requests, run.project.api.billed))
        replace_folder(folder, self.project.root)

    def put_back(self):
        self.project.log.close()
        del self.project.log
        replace_folder(self.project.root, self.folder)
        self.project.api.requests, self.project.api.billed = self.api


def replace_folder(target, source):
    """With programs, since a process that closes a database's file loses its locks on it."""
    subprocess.run(["rm", "-rf", target], check=True)
    subprocess.run(["cp", "-RPp", source, target], check=True)


def calls(project):
    """The ids of the calls that were asked for, begun and answered."""
    return (
        [call.id for reply in project.events(ev.Replied) for call in reply.calls],
        [event.call.id for event in project.events(ev.ToolCalled)],
        [result.call_id for result in project.events(ev.ToolReturned)],
    )


def assert_books_are_right(run):
    project = run.project
    print(*(f"{entry.seq} {entry.event}"[:200] for entry in run.entries()), sep="\n")
    assert audit(project.log)[1] is None
    assert project.api.complaints == []
    assert project.log.summary(run.id).spent.usd >= project.api.billed
    asked, begun, answered = calls(project)
    assert answered == asked[: len(answered)]
    assert len(begun) == len(set(begun))


def assert_nothing_lost(run):
    project = run.project
    assert_books_are_right(run)
    asked, _, answered = calls(project)
    assert answered == asked
    assert run.ledger.read_text() == "paid\n"
    assert not project.has("tally") or project.read("tally") == "once\n"
    kept = {"numbers_lib.py": MENDED, "tests/test_numbers.py": TESTS, "notes.txt": NOTES}
    assert {path: project.read(path) for path in kept} == kept
    saved = {file.path for edit in project.events(ev.OperatorEdited) for file in edit.files}
    assert saved <= {"notes.txt", "slow"}, "a change of the worker's was taken for the user's"
