"""Nothing is lost: the runner is killed after each event of an eventful run in a folder, and the run is resumed."""

import shutil
from copy import deepcopy

import pytest

from goalkeep.store import events as ev
from goalkeep.store.log.audit import audit
from support.eventful import NOTES, SWEPT_IN_A_BATCH, SWEPT_ON_A_BRANCH, EventfulRun
from support.in_process import Crash, spawn_no_runners
from support.project import MENDED, TESTS
from support.trees import contents

SHARDS = 3  # so that the sweep spreads over the cores
OUTSIDE_ANY_RUN = {ev.HaltSet, ev.WatchStarted, ev.WatchTicked, ev.WatchEnded}
# Each of these records a fact, and no effect follows from it that a crash could leave half done.
NOT_SWEPT = {ev.HoldLifted, ev.Messaged, ev.RoomAwaited, ev.RegistriesResolved, ev.HostRefused, ev.AuthorUnknown}
NOT_SWEPT |= {ev.Landed, ev.LeftOut, ev.Dismissed}
INTENTS = (ev.Reserved, ev.ToolCalled, ev.CheckBegan, ev.Restoring, ev.Syncing, ev.ReviewerCalled)
BEFORE_A_LAUNCH = (ev.RunStarted, ev.Approved, ev.Denied, ev.Resumed, ev.Replanned)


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
def test_a_runner_killed_after_any_event_loses_nothing(project, tmp_path_factory, shard):
    """After a crash the run is played on until it stands exactly where the run with no crash once stood."""
    run, saves = EventfulRun(project), []
    endings = run.endings(before_each_runner=lambda: saves.append(Save(run, tmp_path_factory.mktemp("save"))))
    without_a_crash = [position(run, ended) for ended in endings if ended.status != "success"]
    crashes = list(moments(run.entries()))
    assert len(crashes) > 80
    for number, crash in enumerate(crashes[shard::SHARDS], 1):
        next(save for save in reversed(saves) if save.seq <= crash.seq).put_back()
        if any(run.crashes == number and position(run, ended) in without_a_crash for ended in run.endings(crash)):
            assert_books_are_right(run)
        else:
            assert_nothing_lost(run)
        assert run.crashes == number, f"no runner died at {crash}"


def position(run, ended):
    """All that the rest of the story depends on: the ending, the goal, the calls that wait, the files and the bank."""
    project, shown = run.project, ended.as_json()
    asked, _, answered = calls(project)
    counts = [shown["spent"][cap] for cap in ("steps", "tool_calls", "iterations")]
    ending = [shown[key] for key in ("status", "reason", "goal_version")]
    return ending, counts, len(asked) - len(answered), contents(project.workspace), contents(run.ledger.parent)


class Save:
    """The files, the log and the API as they were before a runner, so that what leads up to it is played only once."""

    def __init__(self, run, folder):
        self.project, self.folder, api = run.project, folder, run.project.api
        self.seq, self.api = run.entries()[-1].seq, deepcopy((api.requests, api.billed))
        self._copy(self.project.root, folder)

    def put_back(self):
        self._copy(self.folder, self.project.root)
        self.project.api.requests, self.project.api.billed = deepcopy(self.api)

    def _copy(self, source, target):
        if log := vars(self.project).pop("log", None):
            log.close()
        shutil.rmtree(target)
        shutil.copytree(source, target, symlinks=True)


def moments(entries):
    """After an intent there are two: before its effect, and between its effect and the record of it."""
    for entry in entries:
        if not isinstance(entry.event, BEFORE_A_LAUNCH):
            yield Crash(entry.seq, late=isinstance(entry.event, ev.Launched))
        if isinstance(entry.event, INTENTS):
            yield Crash(entry.seq, late=True)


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
