import json
import os
import signal

import pytest

from goalkeep.agent.control.stopping import stop
from goalkeep.agent.notify import supervise
from support.api import call
from support.project import FINISH, GIVE_UP, KEY, MEND, eventually, shell

HEAR = ["sh", "-c", "env > env; cat > part; mv part heard"]


def notify_with(project, argv):
    project.configure(f"notify = {json.dumps(argv)}\n")


def heard(project):
    file = project.home.config / "heard"
    eventually(file.exists)
    return json.loads(file.read_text())


def test_the_notifier_hears_the_run_as_json_outside_the_workspace_and_without_the_key(project):
    notify_with(project, HEAR)
    run = project.play_in_a_runner(GIVE_UP, objective="Fix $(it) `now`")
    assert heard(project) == run
    assert KEY not in (project.home.config / "env").read_text()
    assert not project.has("heard")


def test_the_notifier_hears_no_escape_code(project):
    notify_with(project, HEAR)
    message = "\x1b[31mIt is red\x1b[0m\x1b]0;title\a\x9b.\r\nTwo lines."
    project.play_in_a_runner(call("escalate", kind="impossible", message=message))
    text = json.dumps(heard(project))
    assert "It is red.\\nTwo lines." in text
    assert "\\u001b" not in text


def test_an_ending_written_for_a_dead_runner_is_announced_too(project):
    notify_with(project, HEAR)
    run = project.start_playing(shell(project.nap))
    eventually(project.nappers)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    eventually(lambda: project.show()["status"] == "crashed")
    stop(project.log, run)
    assert heard(project)["status"] == "stopped"


def test_a_notifier_that_hangs_holds_neither_the_run_nor_its_workspace(project):
    notify_with(project, project.nap.split())
    assert project.play_in_a_runner(GIVE_UP)["status"] == "impossible"
    (notifier,) = eventually(project.nappers)
    project.configure()
    try:
        assert project.play_in_a_runner(MEND, FINISH)["status"] == "success"
        assert notifier.is_running()
    finally:
        notifier.kill()


def test_a_notifier_that_hangs_is_ended_with_its_children(project):
    assert supervise(["sh", "-c", f"{project.nap} & wait"], seconds=0.3) == "The notifier was ended after 0.3 s."
    assert not project.nappers()


@pytest.mark.parametrize(
    ("argv", "noted"),
    [
        (["no-such-notifier"], "could not be started"),
        (["sh", "-c", "echo oops; exit 3"], "oops\nThe notifier exited 3"),
    ],
)
def test_a_notifier_that_fails_changes_no_ending_and_leaves_a_note(project, argv, noted):
    notify_with(project, argv)
    run = project.play_in_a_runner(MEND, FINISH)
    assert run["status"] == "success"
    eventually(lambda: noted in (project.home.run_folder(run["id"]) / "notify.log").read_text())
