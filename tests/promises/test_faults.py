"""When the machine lets goalkeep down: a clear message or a clean ending, and nothing lost."""

import json
import shutil
import subprocess
import threading
from datetime import datetime, timedelta

import pytest

from goalkeep.store.log import database as log_module
from goalkeep.store.log.audit import audit
from goalkeep.store.log.locks import Lock
from support.api import Answer, in_turn
from support.in_process import fork_runner, spawn_no_runners
from support.project import FINISH, LOOK, MEND, MENDED, eventually, shell


def in_own_mounts(project, mounts, script):
    """Runs a shell script where the mounts differ, which needs no root."""
    command = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", *map(str, mounts), "sh", "-c", script]
    done = subprocess.run(command, cwd=project.workspace, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def held(answer):
    return Answer(answer.calls, gate=threading.Event())


def test_a_disk_that_another_program_fills_ends_the_run_which_can_be_resumed_and_forgotten(project):
    home = project.home.state
    project.api.worker = in_turn(
        shell(f"touch '{home}/go'; until test -e '{home}/full'; do sleep 0.05; done"), MEND, FINISH
    )
    script = f"""
        fill() {{ cat /dev/zero >> '{home}/filler' 2> /dev/null; }}
        (until test -e '{home}/go'; do sleep 0.05; done; fill; touch '{home}/full') &
        goalkeep run '{project.goal_file(sandbox="off")}' >&2; echo "exit $?" >&2
        goalkeep show last --json | grep -q needs_human || exit 9
        rm '{home}/filler'
        goalkeep resume last >&2 && goalkeep wait last --json && goalkeep audit >&2 || exit 8
        fill; goalkeep ls >&2; fill; goalkeep forget last --yes >&2
    """
    done = in_own_mounts(project, ["--size", 48 << 20, "--tmpfs", home], script)
    before_room = done.stderr[: done.stderr.index("\nexit ")]
    assert "free some space" in before_room.lower(), done.stderr
    assert (done.returncode, json.loads(done.stdout)["status"]) == (0, "success"), done.stderr
    assert project.read("numbers_lib.py") == MENDED


def test_a_read_only_log_starts_nothing(project):
    project.play(FINISH, budget={"steps": 1})
    script = f"goalkeep run '{project.goal_file()}'"
    done = in_own_mounts(project, ["--ro-bind", project.home.state, project.home.state], script)
    assert (done.returncode, project.api.requests["worker"]) == (2, [])
    assert "writable" in done.stderr


@pytest.mark.parametrize("start", [0, 4096], ids=["header", "tables"])
def test_a_damaged_log_is_named_and_left_as_it_is(project, start):
    project.play(MEND, FINISH)
    project.log.close()
    sound = project.home.log_file.read_bytes()
    damaged = sound[:start].ljust(len(sound), b"\xff")
    project.home.log_file.write_bytes(damaged)
    for command in (["ls"], ["run", project.goal_file()]):
        assert "damaged" in project.refusal(*command)
    assert "damaged" in project.cli("audit", code=1).stderr
    assert project.home.log_file.read_bytes() == damaged


def test_a_runner_whose_log_is_deleted_spends_no_more(project):
    first = held(LOOK)
    project.launch(first, shell("true"))
    eventually(lambda: project.api.billed)
    project.home.log_file.unlink()
    first.gate.set()
    eventually(lambda: Lock(project.home.lock_file(str(project.workspace))).holder() is None)
    assert len(project.api.requests["worker"]) == 1


def test_a_workspace_that_goes_away_ends_the_run_which_resumes_when_it_is_back(project):
    first = held(MEND)
    project.launch(first, FINISH)
    eventually(lambda: project.api.billed)
    shutil.move(project.workspace, project.root / "elsewhere")
    first.gate.set()
    run = project.ended()
    assert (run["status"], run["reason"], project.workspace.exists()) == ("needs_human", "environment", False)
    page = project.cli("handover", "last", cwd=project.root).stdout
    assert all(words in page for words in ("a fault on this machine", project.workspace.name, "goalkeep resume"))
    assert "not a folder" in project.refusal("resume", "last", cwd=project.root)
    shutil.move(project.root / "elsewhere", project.workspace)
    project.resume()
    assert project.ended()["status"] == "success"


@pytest.mark.parametrize("days", [400, -400])
def test_a_clock_that_jumps_between_runners_spends_no_minutes(project, monkeypatch, days):
    class Elsewhen(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(days)

    spawn_no_runners(monkeypatch)
    with monkeypatch.context() as patch:
        patch.setattr(log_module, "datetime", Elsewhen)
        run = project.launch(LOOK, MEND, FINISH, budget={"minutes": 5})
    fork_runner(project.home, run).wait()
    assert project.show()["status"] == "success"
    assert 0 < project.show()["spent"]["minutes"] < 5
    assert len({entry.at.year for entry in project.log.read(run)}) == 2
    assert audit(project.log)[1] is None
    assert "-" not in project.cli("show", run).stdout.split("Spent")[1].splitlines()[0]


def test_settings_that_break_in_mid_run_end_it_before_more_is_spent(project):
    first = held(LOOK)
    run = project.launch(first, LOOK)
    eventually(lambda: project.api.billed)
    project.configure("daily_usd = = 3")
    first.gate.set()
    ended = project.ended(run)
    assert (ended["reason"], ended["spent"]["steps"]) == ("environment", 1)
    assert "config.toml" in ended["message"]
