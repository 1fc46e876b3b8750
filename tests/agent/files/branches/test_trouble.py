"""Starts that are refused, and runs on a branch that meet a stop, a crash, a full disk or a missing checkout."""

import os
from pathlib import Path

import pytest

from goalkeep.agent.control.forgetting import forget
from goalkeep.agent.control.history import diff
from goalkeep.agent.control.rewinding import rewind
from goalkeep.agent.control.stopping import stop
from goalkeep.agent.files.branches import start
from goalkeep.agent.files.branches.preconditions import check_not_ignored
from goalkeep.agent.files.branches.start import capture_start
from goalkeep.agent.files.snapshots import scanner
from goalkeep.store.errors import UserError
from support.api import call
from support.in_process import spawn_no_runners
from support.project import FINISH, GIVE_UP, MEND, MENDED, eventually, shell
from support.repository import Repository
from support.scripted_runs import play_here


def test_each_start_error_says_what_to_type(project, monkeypatch):
    def refusal():
        with pytest.raises(UserError) as raised, capture_start(project.home, str(project.workspace)):
            pass
        return str(raised.value)

    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    assert "git init" in refusal()
    repo = Repository(project)
    repo.git("switch", "-qc", "side")
    project.write("numbers_lib.py", "theirs\n")
    repo.commit("Theirs")
    repo.git("switch", "-q", "main")
    repo.git("merge", "--no-ff", "--no-commit", "side")
    assert "git merge --abort" in refusal()
    repo.git("merge", "--abort")
    repo.git("-c", "sequence.editor=echo break >", "rebase", "-i", "side")
    assert "git rebase --continue" in refusal()
    repo.git("rebase", "--abort")
    repo.git("branch", "goalkeep")
    assert "git branch -m" in refusal()
    repo.git("config", "user.name", "")
    assert "git config --global user.name" in refusal()
    repo.git("checkout", "--orphan", "fresh")
    assert "git commit" in refusal()
    assert repo.git("for-each-ref", "refs/goalkeep") == ""


def test_a_missing_checkout_holds_a_success_until_it_is_back(project, repo):
    moved = project.root / "moved"

    def move_then_claim(position, _request):
        if position == 1:
            project.workspace.rename(moved)
        return [MEND, FINISH][min(position, 1)]

    project.api.worker = move_then_claim
    run = project.ended(project.launch(branch=True))
    assert (run["reason"], run["branch"]) == ("environment", None)
    assert str(project.workspace) in run["message"]
    assert b"number * 2" in diff(project.log, project.log.summary(run["id"]))
    moved.rename(project.workspace)
    project.resume()
    run = project.ended()
    assert run["stamp"] == "REAL"
    assert repo.on_branch(run, "numbers_lib.py") == MENDED


def test_a_killed_runner_still_leaves_a_branch_and_forget_spares_its_neighbours(project, repo):
    idle = project.play(call("escalate", kind="question", message="Which way?"), branch=True)
    live = project.start_playing(MEND, shell(project.nap), branch=True, evidence=[{"run": "false"}])
    eventually(project.nappers)
    forget(project.log, idle["id"])
    assert not Path(idle["copy"]).exists()
    assert len(repo.git("for-each-ref", "refs/goalkeep").splitlines()) == 1

    os.kill(project.show(live)["runner_pid"], 9)
    eventually(lambda: project.show(live)["status"] == "crashed")
    stop(project.log, live)
    assert repo.on_branch(project.show(live), "numbers_lib.py") == MENDED
    forget(project.log, live)
    assert not project.home.snapshots(str(project.workspace)).exists()


def test_a_later_start_sees_an_edit_that_keeps_the_size_and_the_time(project, repo, monkeypatch):
    monkeypatch.setattr(scanner, "_CLOCK_TICK_NS", 0)  # so that the first start trusts the fingerprints that it keeps
    project.play(GIVE_UP, branch=True)
    file = project.workspace / "numbers_lib.py"
    before = file.stat()
    file.write_text(MENDED)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.play(GIVE_UP, branch=True)["evidence"][0]["state"] == "met"


def test_a_commit_during_the_capture_starts_it_again(project, repo, monkeypatch):
    def commit_once(*arguments):
        monkeypatch.setattr(start, "capture", scan)
        project.write("numbers_lib.py", MENDED)
        repo.commit("Meanwhile")
        return scan(*arguments)

    scan = start.capture
    monkeypatch.setattr(start, "capture", commit_once)
    with capture_start(project.home, str(project.workspace)) as point:
        assert point.head == point.commit == repo.git("rev-parse", "HEAD").strip()
        assert len(repo.git("for-each-ref", "refs/goalkeep").splitlines()) == 1


def test_a_switch_to_a_branch_without_the_runs_folder_does_not_reach_the_run(project, repo, monkeypatch):
    repo.git("switch", "-qc", "web")
    project.write("web/total", "wrong\n")
    repo.commit("Web")
    goal = {"branch": True, "workspace": str(project.workspace / "web"), "evidence": [{"run": "grep right total"}]}
    run = project.play(shell("touch first"), GIVE_UP, shell("echo right > total"), FINISH, **goal)
    repo.git("switch", "-q", "main")
    assert rewind(project.log, run["id"], 0).paths == ["first"]
    spawn_no_runners(monkeypatch)
    project.resume()
    assert play_here(project)["stamp"] == "REAL"
    assert repo.changed_by(run["branch"]) == {"web/total": "M"}


def test_a_folder_that_git_ignores_is_no_place_for_a_run_on_a_branch(project, repo):
    project.write(".gitignore", "*\n")
    project.write("scratch/notes", "")
    with pytest.raises(UserError, match=r"git ignores .*/scratch, .*`git init"):
        project.play(GIVE_UP, branch=True, workspace=str(project.workspace / "scratch"))
    for tracked in (".", "tests"):
        check_not_ignored(str(project.workspace / tracked))
