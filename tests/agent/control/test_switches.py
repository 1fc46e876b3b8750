"""`halt`, `enabled` and `daily_usd` hold against runs that are already going."""

import pytest

from goalkeep.agent.control.stopping import lift_halt
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.watches import HALT
from support.project import FINISH, MEND, eventually, shell

UNTIL_TOLD = shell("touch waiting; until [ -e go ]; do sleep 0.02; done")


def second_workspace(project):
    (project.root / "second").mkdir()
    return {"workspace": "second", "evidence": [{"run": "false"}]}


def test_halt_stops_every_run_and_blocks_starts_and_resumes_until_it_is_lifted(project):
    runs = [project.start_playing(shell(project.nap), **fields) for fields in ({}, second_workspace(project))]
    eventually(lambda: len(project.nappers()) == 2)
    assert "stopped 2 runs" in project.cli("halt").stderr
    assert not project.nappers()
    assert [project.show(run)["status"] for run in runs] == ["stopped"] * 2
    assert "halt --off" in project.refusal("resume", runs[0])
    with pytest.raises(UserError, match="halt --off"):
        project.start_playing(MEND)
    project.cli("halt", "--off")
    assert project.play(MEND, FINISH)["status"] == "success"


@pytest.mark.parametrize(
    ("switch", "status", "said"),
    [
        ("halt", "stopped", "halt"),
        ("enabled = false\n", "stopped", "enabled = false"),
        ("enabled = nope\n", "needs_human", "config.toml"),
    ],
)
def test_a_switch_thrown_during_a_step_is_obeyed_before_the_next_call(project, switch, status, said):
    project.start_playing(UNTIL_TOLD, MEND)
    eventually(project.in_copy("waiting").exists)
    if switch == "halt":  # the switch alone, as if the command had died before it stopped anything
        project.log.append(HALT, ev.HaltSet(True, "tests"))
    else:
        project.configure(switch)
    project.in_copy("go").touch()
    run = project.ended()
    assert (run["status"], run["spent"]["steps"]) == (status, 1)
    assert said in run["message"]


def test_lifting_a_halt_does_not_override_the_settings(project):
    project.configure("enabled = false\n")
    lift_halt(project.log, "tests")
    with pytest.raises(UserError, match="enabled = false"):
        project.start_playing(MEND)


def test_a_daily_cap_lowered_under_a_live_run_ends_it_and_room_alone_resumes_it(project):
    project.start(UNTIL_TOLD, MEND, FINISH)
    eventually(project.in_copy("waiting").exists)
    project.configure("daily_usd = 0\n")
    project.in_copy("go").touch()
    assert project.ended()["reason"] == "daily_usd"
    assert len(project.api.requests["worker"]) == 1
    project.configure("daily_usd = 5\n")
    project.cli("resume", "last")
    assert project.ended()["status"] == "success"
