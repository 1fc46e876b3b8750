"""Stop always wins."""

import os
import signal
import subprocess
import threading

import psutil
import pytest

from goalkeep.agent.control.stopping import stop
from goalkeep.store import events as ev
from support.api import Answer, call, together
from support.project import BIN, FINISH, LOOK, MEND, eventually, shell


def assert_stopped(project, run):
    pid = project.show(run)["runner_pid"]
    assert stop(project.log, run).status == "stopped"
    assert not project.nappers()
    eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize("answer", [Answer(fault="pings"), Answer(gate=threading.Event())], ids=["pings", "silence"])
def test_during_a_model_call_which_keeps_its_reservation(project, answer):
    run = project.launch(answer)
    eventually(lambda: project.api.billed)
    assert_stopped(project, run)
    assert project.show()["spent"]["usd"] == float(project.events(ev.Reserved)[0].usd)
    assert "stopped" in project.events(ev.ModelFailed)[0].message


def test_during_a_back_off(project):
    run = project.launch(Answer(status=429, headers={"retry-after": "200"}))
    eventually(lambda: project.events(ev.ModelFailed))
    assert_stopped(project, run)
    assert len(project.api.requests["worker"]) == 1


def test_during_a_command_which_is_neither_replayed_nor_dropped(project):
    stubborn = shell(f"echo once >> tally; trap '' TERM; setsid {project.nap} & {project.nap}")
    run = project.start_playing(together(stubborn, shell("touch later")), MEND, FINISH)
    eventually(lambda: len(project.nappers()) == 2)
    assert_stopped(project, run)
    project.resume()
    assert project.ended()["status"] == "success"
    interrupted, skipped = project.events(ev.ToolReturned)[:2]
    assert (interrupted.unknown, skipped.ok) == (True, False)
    assert (project.read("tally"), project.has("later")) == ("once\n", False)


def test_during_a_check(project):
    run = project.start_playing(LOOK, evidence=[{"run": project.nap}])
    eventually(project.nappers)
    assert_stopped(project, run)


def test_during_a_wait(project):
    run = project.start_playing(call("wait", seconds=100))
    eventually(lambda: project.events(ev.ToolCalled))
    assert_stopped(project, run)
    assert "stopped" in project.events(ev.ToolReturned)[0].text


def test_a_frozen_runner_is_killed_and_its_ending_is_written_for_it(project):
    run = project.start_playing(shell(f"touch begun; {project.nap}"))
    eventually(project.nappers)
    os.kill(project.show()["runner_pid"], signal.SIGSTOP)
    assert_stopped(project, run)
    (result,) = project.events(ev.ToolReturned)
    assert (result.unknown, [file.path for file in result.files]) == (True, ["begun"])


def test_a_killed_runner_shows_as_crashed_and_takes_its_commands_with_it(project):
    run = project.start_playing(shell(f"setsid {project.nap} & {project.nap}"))
    eventually(project.nappers)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    project.cli("wait", run, code=1)
    eventually(lambda: not project.nappers())
    assert project.show()["status"] == "crashed"
    project.cli("stop", run)
    project.cli("wait", run, code=6)


def test_a_run_that_has_ended_stays_as_it_is(project):
    run = project.play(MEND, FINISH)
    assert stop(project.log, run["id"]).as_json() == run


@pytest.mark.parametrize(("sent", "code", "status"), [(signal.SIGINT, 6, "stopped"), (signal.SIGHUP, -1, "running")])
def test_ctrl_c_stops_a_headless_run_and_closing_the_terminal_does_not(project, sent, code, status):
    project.api.worker = lambda *_: shell(project.nap)
    with subprocess.Popen(
        [BIN / "goalkeep", "run", project.goal_file()],
        cwd=project.workspace,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(sent, signal.SIG_DFL),  # a background job inherits it as ignored
    ) as command:
        eventually(project.nappers)
        os.killpg(command.pid, sent)
    assert (command.returncode, project.show()["status"]) == (code, status)
    assert bool(project.nappers()) == (status == "running")
