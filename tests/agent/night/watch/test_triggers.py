from datetime import UTC, datetime, timedelta

import pytest

from goalkeep.agent.night.watch import triggers
from goalkeep.agent.night.watch.triggers import FileChanges, Interval, WatchedFiles
from support.project import eventually

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def at(minutes):
    return NOON + timedelta(minutes=minutes)


def after_cycle(began, ended):
    interval = Interval(15 * 60)
    interval.rearm(at(began), at(ended), at(ended))
    return interval


def test_an_interval_counts_from_the_start_of_the_cycle():
    interval = after_cycle(0, 4)
    assert not interval.is_due(at(14.9))
    assert interval.is_due(at(15))


def test_ticks_that_a_long_cycle_missed_are_not_made_up():
    assert after_cycle(0, 50).next_tick == at(60)


def test_a_laptop_that_slept_through_many_ticks_runs_one_cycle_on_waking():
    interval = after_cycle(0, 1)
    assert interval.is_due(at(599))
    interval.rearm(at(599), at(600), at(600))
    assert not interval.is_due(at(600))
    assert interval.next_tick == at(614)


def test_a_clock_set_back_delays_a_cycle_by_one_interval_at_most():
    interval = after_cycle(0, 1)
    assert not interval.is_due(at(-1000))
    assert interval.is_due(at(-985))


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(triggers, "QUIET_SECONDS", 0)
    (tmp_path / "node_modules" / "app").mkdir(parents=True)  # a name above the workspace must hide nothing
    (tmp_path / "node_modules" / "app" / "old.py").touch()
    return tmp_path.resolve() / "node_modules" / "app"


def fires(changes):
    return eventually(lambda: changes.is_due(datetime.now(UTC)), 10)


@pytest.mark.parametrize(
    ("path", "watched"),
    [
        ("a.py", True),
        ("src/deep/a.py", True),
        ("a.txt", False),
        ("generated/a.py", False),
        (".git/hooks/a.py", False),
        (".venv/lib/a.py", False),
        (".#a.py", False),
    ],
)
def test_only_the_projects_own_matching_files_are_watched(root, path, watched):
    assert (root / path in WatchedFiles(str(root), ["*.py", "!generated/"])) is watched


@pytest.mark.parametrize("deed", ["save", "delete", "move a folder in"])
def test_a_change_makes_a_cycle_due(root, deed):
    (root.parent / "package").mkdir()
    (root.parent / "package" / "new.py").touch()
    changes = FileChanges(WatchedFiles(str(root), ["*.py"]))
    assert not changes.is_due(NOON)
    {
        "save": lambda: (root / "old.py").write_text("x"),
        "delete": (root / "old.py").unlink,
        "move a folder in": lambda: (root.parent / "package").rename(root / "package"),
    }[deed]()
    assert fires(changes)


def test_a_change_counts_after_the_clock_was_set_back(root):
    changes, future = FileChanges(WatchedFiles(str(root), ["*.py"])), datetime.now(UTC) + timedelta(hours=1)
    changes.rearm(future, future, future)
    (root / "old.py").write_text("x")
    assert fires(changes)


def test_what_a_cycle_changed_does_not_count_and_a_save_just_after_it_does(root):
    changes, began = FileChanges(WatchedFiles(str(root), ["*.py"])), datetime.now(UTC) - timedelta(seconds=1)
    (root / "own.py").touch()
    (root / "old.py").unlink()
    ended = datetime.now(UTC)
    changes.rearm(began, ended, ended)
    assert not any(changes.is_due(ended) for _ in range(30))

    (root / "theirs.py").touch()
    changes.rearm(began, ended, ended)  # the save came before the watch had seen the cycle end
    assert fires(changes)
