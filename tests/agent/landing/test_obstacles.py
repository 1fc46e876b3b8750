"""Whatever is in the way of a landing gets a clear message, and nothing is lost."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from goalkeep.agent.control.landing import land
from goalkeep.agent.control.locking import holding
from goalkeep.agent.landing import checkout
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.project import eventually
from support.warm import Process, run_command


def test_a_checkout_that_is_not_ready_is_refused_with_what_to_do(project, repo, succeed, monkeypatch):
    monkeypatch.setattr(checkout, "LOCK_TIMEOUT", 0)
    run, before = succeed("touch new"), repo.git("rev-parse", "HEAD")

    def refuses(words):
        with pytest.raises(UserError, match=words):
            land(project.log, [run])

    repo.git("switch", "-q", "--detach")
    refuses("HEAD is detached.*git switch")
    repo.git("switch", "-q", project.show(run)["branch"])
    refuses("which is a run's own.*git switch")
    repo.git("switch", "-q", "main")
    repo.git("-c", "sequence.editor=sed -i s/^pick/edit/", "rebase", "-qi", "--root")
    refuses("A rebase is in progress.*git rebase --abort")
    repo.git("rebase", "--abort")
    for lock in ("index.lock", "refs/heads/main.lock"):
        (project.workspace / ".git" / lock).touch()
        refuses(f"Another git command holds .*{lock}")
        (project.workspace / ".git" / lock).unlink()
    moved = project.workspace.rename(project.root / "moved")
    refuses("was moved or deleted. Put it back")
    moved.rename(project.workspace)
    assert repo.git("rev-parse", "HEAD") == before
    assert land(project.log, [run])[0].landed


def test_the_user_may_work_on_while_the_checks_run_but_none_lands_if_head_moves(project, repo, succeed):
    run = succeed("touch new")

    def land_while(command):
        def on_progress(line):
            if line.startswith("Checking"):
                subprocess.check_call(command, shell=True, cwd=project.workspace)

        return land(project.log, [run], on_progress)[0]

    for command, cause in {
        "git commit -qm Mine --allow-empty": "HEAD changed from",
        "git switch -qc other": "HEAD changed from main to other",
        "echo new >> .git/info/exclude; echo mine > new": "git could not fast-forward",
    }.items():
        assert cause in land_while(command).why
    assert project.read("new") == "mine\n"
    (project.workspace / "new").unlink()
    assert land_while("echo mine >> lines.txt; echo mine > draft.md").landed


def test_a_signer_that_fails_leaves_all_as_it_was(project, repo, succeed):
    run = succeed("touch new")
    repo.git("config", "commit.gpgSign", "true")
    repo.git("config", "gpg.program", "false")
    before = repo.state(), repo.git("branch")
    assert "failed to sign" in land(project.log, [run])[0].why
    assert (repo.state(), repo.git("branch")) == before


def test_a_full_disk_is_met_before_any_file_is_written(project, repo, succeed, monkeypatch):
    run = succeed("touch new")
    failing = succeed("touch other", "test ! -e fail.local")
    project.write("fail.local", "")
    usage = shutil.disk_usage(project.root)._replace
    before = repo.state()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage(free=0))
    with pytest.raises(UserError, match=r"Nothing has landed.*is full"):  # which may be why its check fails
        land(project.log, [failing])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(free=0 if path == project.workspace else 1 << 30))
    assert "too full" in land(project.log, [run])[0].why
    assert repo.state() == before


def hinder_checkout_of(project, repo, name, then):
    """From its second time on, git's checkout of the file runs `then` first. The first is for the checks' copy."""
    project.write(".git/info/attributes", f"{name} filter=odd\n")
    repo.git("config", "filter.odd.smudge", f"if [ -e .git/once ]; then {then}; fi; touch .git/once; cat")
    repo.git("config", "filter.odd.clean", "cat")
    repo.git("config", "filter.odd.required", "true")


def test_a_fast_forward_that_stops_half_way_prints_the_command_that_finishes_it(project, repo, succeed):
    run = succeed("echo a > 'a *'; echo more >> lines.txt; echo z > z")
    hinder_checkout_of(project, repo, "z", "exit 1")
    (failed,) = land(project.log, [run])
    assert not failed.landed
    assert "It had already written a *, lines.txt" in failed.why
    (project.workspace / ".git/info/attributes").unlink()
    subprocess.run(re.findall(r"`(.*?)`", failed.why)[-1], shell=True, check=True, cwd=project.workspace)
    assert (project.show(run)["landed"], project.read("z"), repo.git("status", "--short")) == (True, "z\n", "")


def kill_land_in_the_nap(project, run):
    with open(os.devnull, "r+") as nothing:  # noqa: PTH123
        command = Process(run_command, ["land", run, "--yes"], cwd=project.workspace, files=(nothing,) * 3)
    eventually(project.nappers)
    os.killpg(command.pid, signal.SIGKILL)
    command.wait()


def test_a_kill_during_the_checks_changes_nothing_and_leaves_no_process(project, repo, succeed):
    run = succeed("touch new", f"test ! -e nap.local || {project.nap}")
    project.write("nap.local", "")
    before = repo.state(), repo.git("for-each-ref")
    kill_land_in_the_nap(project, run)
    eventually(lambda: not project.nappers())
    assert (repo.state(), repo.git("for-each-ref")) == before
    (project.workspace / "nap.local").unlink()
    assert land(project.log, [run])[0].landed


def test_a_kill_during_the_fast_forward_does_not_reach_it(project, repo, succeed):
    run = succeed("echo a > a; echo z > z")
    hinder_checkout_of(project, repo, "z", project.nap)
    kill_land_in_the_nap(project, run)
    assert project.has("a")
    assert not project.show(run)["landed"]
    project.nappers()[0].kill()
    with holding(project.log, str(project.workspace)):  # git has it until it is done
        assert (project.show(run)["landed"], project.read("z"), repo.git("status", "--short")) == (True, "z\n", "")
    assert land(project.log, [run])[0].why == "It had landed before."  # which finishes what the kill cut short
    assert repo.git("branch", "--list", "goalkeep/*") == ""
    assert len(project.events(ev.Landed, run=run)) == 1
