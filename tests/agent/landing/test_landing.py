"""What lands, what is left out, and what becomes of the user's branch and files."""

import json
import os
import shutil

import pytest

from goalkeep.agent.control.landing import land, preview_landing
from goalkeep.agent.control.launch import start_run
from goalkeep.agent.control.queueing import Job, enqueue
from goalkeep.agent.control.retrying import retry
from goalkeep.agent.goals.amending import Options
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.runs import get_run
from support.in_process import spawn_no_runners
from support.project import FINISH, GIVE_UP, MEND, eventually, shell
from support.scripted_runs import play_here


def landed(project, *runs):
    return [run.landed for run in land(project.log, runs)]


def test_each_run_is_a_commit_and_other_work_is_spared(project, repo, succeed):
    odd_files = r"printf x > $'caf\351 \n:(x'; echo : > run.sh; chmod +x run.sh; ln -s run.sh link; rm runner.sh"
    first = succeed(odd_files, "test -x run.sh -a -L link -a ! -e runner.sh", objective="Add odd files")
    second = succeed("sed -i 's/line 2$/two/' lines.txt", "grep -qx two *.txt", objective="Spell two")
    idle = succeed("true")
    repo.git("branch", "-D", project.show(second)["branch"])
    repo.git("mv", "lines.txt", "moved.txt")
    repo.commit("Later")
    project.write("numbers_lib.py", "unsaved\n")
    project.write("staged.md", "staged\n")
    project.write("untracked.md", "untracked\n")
    repo.git("add", "staged.md")
    for setting in ("merge.autoStash=true", "merge.ff=false", "branch.main.mergeOptions=--squash"):
        repo.git("config", *setting.split("="))
    for hook in ("post-merge", "post-checkout", "post-index-change", "reference-transaction"):
        project.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch '{project.root}/hook-ran'\n")
        (project.workspace / ".git/hooks" / hook).chmod(0o755)
    status = repo.git("status", "--short")
    message = repo.git("log", "-1", "--format=%B", project.show(first)["branch"])

    report = json.loads(project.cli("land", first, second, idle, first, "--yes", "--json").stdout)
    assert report == [
        {"id": first, "landed": True, "why": None},
        {"id": second, "landed": True, "why": None},
        {"id": idle, "landed": True, "why": "It changed nothing."},
    ]
    assert repo.git("log", "--format=%s").splitlines() == ["Spell two", "Add odd files", "Later", "Start"]
    assert repo.git("log", "-1", "--format=%B", "HEAD~") == message
    assert repo.git("status", "--short") == status
    assert repo.git("branch", "--list", "goalkeep/*") == ""
    assert project.events(ev.Landed, run=second) == [ev.Landed("main", repo.git("rev-parse", "HEAD").strip())]
    assert "\ntwo\n" in project.read("moved.txt")
    assert project.show(second)["landed"]
    assert not (project.root / "hook-ran").exists()

    head = repo.git("rev-parse", "HEAD")
    assert (land(project.log, [second])[0].why, repo.git("rev-parse", "HEAD")) == ("It had landed before.", head)
    repo.git("reset", "--keep", "HEAD~")
    assert (landed(project, second), repo.git("log", "-1", "--format=%s")) == ([True], "Spell two\n")


def test_a_run_that_conflicts_fails_or_breaks_another_is_left_out_and_the_rest_land(project, repo, succeed):
    first = succeed("sed -i 's/line 2$/two/' lines.txt", "test ! -e rival")
    clashing = succeed("sed -i 's/line 2$/deux/' lines.txt")
    breaking = succeed("touch rival")
    secret = {"id": "held-out", "run": "echo SEVEN; grep -qx 'line 2' lines.txt", "hidden": True}
    failing = succeed("touch other", evidence=[secret])
    last = succeed("touch last")

    done = project.cli("land", first, clashing, breaking, failing, last, "--yes", "--json", code=3)
    report = {run["id"]: run["why"] for run in json.loads(done.stdout) if not run["landed"]}
    assert list(report) == [clashing, breaking, failing]
    assert "conflicts" in report[clashing]
    assert "lines.txt" in report[clashing]
    assert report[breaking].startswith(f"It breaks run {first}. The check `own` fails")
    assert project.log.summary(failing).left_out == ev.LeftOut(
        "clashes", "It fails beside the runs before it. The hidden check `held-out` fails."
    )
    assert all(f"`goalkeep retry {run}`" in why for run, why in report.items())
    assert repo.git("diff", "--name-only", "HEAD~2").split() == ["last", "lines.txt"]
    assert repo.git("status", "--short") == ""


def test_the_checks_see_head_the_ignored_files_and_what_their_command_names(project, repo, succeed):
    project.write(".gitattributes", "*.bat text eol=crlf\n")
    project.write("settings", "committed\n")
    repo.commit("Attributes")
    project.write("check.sh", r"test ! -e draft.md -a ! -e veto.local && grep -qP '\r$' go.bat && grep -q com settings")
    run = succeed(r"printf 'go\r\n' > go.bat", "sh check.sh")
    project.write("draft.md", "mine\n")
    repo.git("update-index", "--skip-worktree", "settings")
    project.write("settings", "mine\n")
    project.write("veto.local", "")
    assert "It began with check.sh, which you have not committed" in land(project.log, [run])[0].why
    (project.workspace / "veto.local").unlink()
    assert landed(project, run) == [True]
    assert project.read("go.bat") == "go\r\n"
    assert repo.changed_by("HEAD") == {"go.bat": "A"}


def test_corrections_before_the_signoff_land_and_outlast_a_revert(project, repo, succeed):
    run = succeed("echo first > new; echo : > tests/test_base.sh", objective="Add new")
    repo.git("switch", "-q", project.show(run)["branch"])
    project.write("new", "corrected\n")
    repo.commit("Correct it")
    repo.git("switch", "-q", "main")
    project.write("later.md", "later\n")
    repo.commit("Later")

    assert "Landing on main" in project.cli("approve", run, "--land").stderr
    assert project.read("new") == "corrected\n"
    assert repo.git("log", "--format=%s").splitlines() == ["Add new", "Later", "Start"]
    assert "Correct it" in repo.git("log", "-1")
    assert repo.git("branch", "--list", "goalkeep/*") == ""

    repo.git("revert", "--no-edit", "HEAD")
    assert get_run(project.log, run).standing == "reverted"
    assert landed(project, run) == [True]
    assert project.read("new") == "corrected\n"


def test_a_branch_that_was_amended_and_rebased_brings_only_its_own_change(project, repo, succeed):
    run = succeed("echo first > new")
    project.write("lines.txt", "second version\n")
    repo.commit("Second")
    repo.git("rebase", "-q", "main", project.show(run)["branch"])
    project.write("new", "amended\n")
    repo.git("commit", "-qa", "--amend", "-m", "In my words")
    repo.git("switch", "-q", "main")
    project.write("lines.txt", "third version\n")
    repo.commit("Third")
    assert landed(project, run) == [True]
    assert repo.changed_by("HEAD") == {"new": "A"}
    assert repo.git("log", "-1", "--format=%B").strip() == f"In my words\n\nGoalkeep-Run: {run}"


def test_all_takes_the_ready_runs_and_says_why_any_is_left_out(project, repo, succeed):
    dismissed, blocked, made_by_hand, fine = (succeed(f"echo 1 > {name}") for name in "abcd")
    project.write("c", "1\n")
    repo.commit("The same")
    project.write("b", "mine\n")
    project.cli("dismiss", dismissed)

    report = json.loads(project.cli("land", "--all", "--yes", "--json", code=3).stdout)
    assert [(run["id"], run["landed"]) for run in report] == [(blocked, False), (made_by_hand, False), (fine, True)]
    assert "would write over b" in report[0]["why"]
    assert "comes to nothing" in report[1]["why"]
    assert "has landed" in project.refusal("dismiss", fine)
    assert get_run(project.log, dismissed).standing == "dismissed"
    assert landed(project, dismissed) == [True]


def test_a_file_that_lands_outside_a_sparse_checkout_is_named(project, repo, succeed):
    repo.git("sparse-checkout", "set", "tests")
    (landing,) = land(project.log, [succeed("mkdir docs; touch docs/new.md")])
    assert landing.why.startswith("docs/new.md is committed, and on disk only after")


def test_a_file_in_the_way_is_named_and_nothing_is_done(project, repo, succeed):
    run = succeed("mkdir new; touch new/file.txt; echo more >> lines.txt")
    for path in ("new", "new/file.txt", "new/file.txt/inside.local", "lines.txt"):
        project.write(path, "mine\n")
        before, words = repo.state(), "uncommitted changes" if path == "lines.txt" else "untracked or ignored"
        with pytest.raises(UserError, match=f"Run {run} would write.* {path}, .*{words}"):
            land(project.log, [run])
        assert repo.state() == before
        repo.git("clean", "-qfdx")


def test_a_change_that_git_status_passes_over_is_in_the_way_too(project, repo, succeed):
    run, committed = succeed("echo more >> lines.txt"), project.read("lines.txt")
    for mark in ("skip-worktree", "assume-unchanged"):
        repo.git("update-index", f"--{mark}", "lines.txt")
        assert preview_landing(project.log, [run])[0].why is None
        project.write("lines.txt", "mine\n")
        with pytest.raises(UserError, match=r"lines\.txt, where you have uncommitted changes"):
            land(project.log, [run])
        project.write("lines.txt", committed)
        repo.git("update-index", f"--no-{mark}", "lines.txt")


def test_a_failure_names_the_allowed_variables_that_this_shell_lacks(project, repo, succeed, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "scratch")
    run = succeed("echo more >> lines.txt", 'test -n "$DATABASE_URL"', allow={"env": ["DATABASE_URL"]})
    monkeypatch.delenv("DATABASE_URL")
    assert "This shell has no DATABASE_URL" in land(project.log, [run])[0].why
    monkeypatch.setenv("DATABASE_URL", "scratch")
    assert landed(project, run) == [True]


def test_only_successes_on_a_branch_land_and_only_with_consent(project, repo, succeed):
    run = succeed("echo more >> lines.txt", objective="Add a line\n\nAt the end")
    gave_up = project.play(MEND, GIVE_UP, branch=True, evidence=[{"run": "false"}])["id"]
    before = repo.state()
    assert f"Run {gave_up} cannot land: its status is impossible" in project.refusal("land", run, gave_up, "--yes")
    assert "lines.txt +1 −0" in project.refusal("land", run)
    assert preview_landing(project.log, [run])[0][:2] == (run, "Add a line")
    assert repo.state() == before
    in_place = project.play(MEND, FINISH)["id"]
    with pytest.raises(UserError, match=f"Run {in_place} worked in your folder"):
        land(project.log, [in_place])


def test_git_before_2_38_merges_too(project, repo, succeed, monkeypatch):
    runs = [succeed(f"sed -i 's/line {number}$/{word}/' lines.txt") for number, word in ((9, "b"), (2, "c"))]
    project.write("lines.txt", project.read("lines.txt").replace("line 2\n", "a\n"))
    repo.commit("Mine")
    old_git = project.root / "old" / "git"
    old_git.parent.mkdir()
    old_git.write_text(f'#!/bin/sh\ncase "$*" in *merge-tree*) exit 129;; esac\nexec {shutil.which("git")} "$@"\n')
    old_git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old_git.parent}:{os.environ['PATH']}")
    report = land(project.log, runs)
    assert [run.landed for run in report] == [True, False]
    assert "lines.txt" in report[1].why
    assert {"a", "b"} < set(project.read("lines.txt").splitlines())


def test_a_run_lands_only_after_the_run_that_it_builds_on_and_a_retry_is_told_why_one_did_not(project, repo, succeed):
    first = succeed("touch first")
    script = {"turns": [{"calls": shell("touch second").calls}, {"calls": FINISH.calls}]}
    goal = project.goal(evidence=[{"run": "test -e first -a -e second"}], branch=True)
    (second,) = enqueue(project.log, [Job(goal, None, script)], after=first)
    eventually(lambda: project.show(second)["status"] == "success")

    (early,) = land(project.log, [second])
    assert not early.landed
    assert f"builds on run {first}" in early.why
    again = retry(project.log, second, Options())
    assert f"builds on run {first}" in project.events(ev.RunStarted, run=again)[0].earlier.why
    assert get_run(project.log, second).standing == "dismissed"
    assert landed(project, first, second) == [True, True]
    assert repo.changed_by("HEAD") == {"second": "A"}


def test_setup_runs_for_all_that_land_together_and_the_user_is_told_to_install(project, repo, succeed, sign_off):
    setup, is_installed = "cp requirements.txt node_modules/installed", "cmp requirements.txt node_modules/installed"
    for path in ("requirements.txt", "node_modules/installed"):
        project.write(path, "left-pad 1\n")
    repo.commit("Dependencies")
    upgrade = succeed("echo left-pad 2 > requirements.txt", f"{is_installed} && true", setup=setup)
    sign_off(upgrade)
    other = succeed("touch other", is_installed)

    assert land(project.log, [upgrade, other]) == [
        (upgrade, True, f"It changed requirements.txt, so install the dependencies: `{setup}`."),
        (other, True, None),
    ]
    assert project.read("node_modules/installed") == "left-pad 1\n"


def test_an_absent_pattern_may_stand_in_the_goal_file_at_landing_too(project, repo, monkeypatch):
    goal = project.goal(branch=True, evidence=[{"absent": "number . 2.*old"}])
    project.write("numbers_lib.py", "number + 2  # old\n")
    project.write("goal.toml", 'absent = "number . 2.*old"\n')
    repo.commit("Goal")
    spawn_no_runners(monkeypatch)
    script = {"turns": [{"text": "", "calls": answer.calls} for answer in (MEND, FINISH)], "judgements": []}
    run = start_run(project.log, goal, goal_file=project.workspace / "goal.toml", script=script)
    assert play_here(project, run)["stamp"] == "REAL"
    assert landed(project, run) == [True]
