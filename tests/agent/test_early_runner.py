"""The installed script starts the runner first. These use it, and so pay for new interpreters."""

import psutil

from support.project import eventually


def runners(project):
    found = psutil.process_iter(["cmdline", "environ"])
    ours = (
        process for process in found if (process.info["environ"] or {}).get("GOALKEEP_HOME") == str(project.home.state)
    )
    return [process for process in ours if "goalkeep.agent.runner" in (process.info["cmdline"] or ())]


def test_the_runner_that_started_early_gets_the_run_and_its_lock(project):
    project.cli("run", project.goal_file(evidence=[{"run": f"{project.nap}; true"}]), "--detach", cold=True)
    eventually(project.nappers)
    (runner,) = runners(project)
    assert (runner.pid, runner.cmdline()[-1]) == (project.show()["runner_pid"], "goalkeep.agent.runner")
    project.nappers()[0].kill()
    assert project.ended()["status"] == "success"


def test_a_start_error_after_the_sdk_was_announced_leaves_no_runner(project):
    assert "git repository" in project.refusal("run", project.goal_file(branch=True), cold=True)
    eventually(lambda: not runners(project))


def test_a_command_that_fails_leaves_no_runner(project):
    project.refusal("run", "missing.toml", cold=True)
    eventually(lambda: not runners(project))
