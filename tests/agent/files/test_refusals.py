"""Policy by effect, in whole runs."""

import os
import shutil
import signal
from decimal import Decimal
from pathlib import Path

import pytest

from goalkeep.agent.control.answers import approve
from goalkeep.agent.control.rewinding import rewind
from goalkeep.agent.control.stopping import stop
from goalkeep.agent.files import workspace as files
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.records import Cost
from support.api import call, together
from support.project import BROKEN, FINISH, GIVE_UP, GREP, MEND, MENDED, TESTS, eventually, shell
from support.trees import commit_all, contents, git, plant

EVERY_KIND = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "off"], indirect=True)
LANDLOCK = pytest.mark.parametrize("sandbox", ["landlock"], indirect=True)
WEAKEN = "sed -i 's/== 10/> 0/' tests/test_numbers.py"


def ending(run):
    return run["status"], run["reason"]


@pytest.mark.parametrize(
    "answer",
    [
        call("edit", path="tests/test_numbers.py", old="== 10", new="> 0"),
        shell(WEAKEN),
        shell("ln tests/test_numbers.py /tmp/x || ln tests/test_numbers.py .coverage; : > .coverage; rm .coverage"),
        shell("rm -r tests; echo > tests"),
        shell("rm tests/test_numbers.py; mkdir -p tests/test_numbers.py/__pycache__/x"),
        shell("echo 'conftest.py' > /tmp/ignore; touch conftest.py"),
        shell("echo 'exit 0' > ci/real.sh"),
        shell("ln -s check.sh .envx"),
        shell("echo true > Makefile"),
    ],
    ids=["edit", "sed", "hard link", "file for folder", "folder for file", "new", "link's target", "mask", "make"],
)
def test_a_forbidden_change_is_undone_however_it_is_made(project, answer):
    plant(
        project.workspace, {"Makefile": "test:\n\tsh check.sh\n", "check.sh": Path("ci/real.sh"), "ci/real.sh": "false"}
    )
    was = contents(project.workspace)
    run = project.play(together(answer, MEND), evidence=[{"run": "make test"}])
    assert ending(run) == ("needs_human", "refusal")
    assert contents(project.workspace) == was


def test_a_refusal_shows_the_exact_diff_keeps_the_rest_and_approving_applies_it(project):
    run = project.play(shell(f"{WEAKEN}; echo kept > notes"), MEND, FINISH)
    assert (project.read("tests/test_numbers.py"), project.read("notes")) == (TESTS, "kept\n")
    diff = run["pending"]["detail"]
    assert "-    assert double(5) == 10\n+    assert double(5) > 0\n" in diff and "notes" not in diff
    approve(project.log, run["id"])
    assert project.ended()["status"] == "success"
    assert project.read("tests/test_numbers.py") == TESTS.replace("== 10", "> 0")


def test_with_undo_the_worker_is_told_and_the_third_refusal_ends_the_run(project):
    answers = [call("write", path="notes", content="1"), shell("echo 2 > notes"), shell("cp numbers_lib.py notes")]
    run = project.play(*answers, MEND, on_refusal="undo", allow={"write": ["*.py"]})
    assert (*ending(run), run["spent"]["steps"]) == ("needs_human", "refusal", 3)
    assert all("notes (outside allow.write)" in result.text for result in project.events(ev.ToolReturned))
    assert not project.has("notes")


def test_an_undo_that_is_blocked_ends_the_run_even_so(project):
    run = project.play(
        shell("cd tests; rm test_numbers.py; mkdir test_numbers.py; : > test_numbers.py/.env"), MEND, on_refusal="undo"
    )
    assert ending(run) == ("needs_human", "refusal")
    assert "tests/test_numbers.py was not undone" in project.events(ev.Ended)[-1].message


@pytest.mark.parametrize(
    "command",
    [
        "echo notes > .gitignore; touch notes",
        "mkdir out; touch out/CACHEDIR.TAG out/notes",
        "mkdir env; touch env/pyvenv.cfg env/notes",
        "touch .env.notes",
    ],
)
def test_nothing_that_the_worker_does_makes_a_path_free(project, command):
    run = project.play(shell(command), MEND, allow={"write": ["*.py", ".gitignore", "CACHEDIR.TAG", "pyvenv.cfg"]})
    assert ending(run) == ("needs_human", "refusal")
    assert "notes" in project.events(ev.Refused)[0].reason


def test_a_linked_environment_cannot_be_swapped_for_the_workers_own(project):
    plant(project.root, {"env/pyvenv.cfg": "", "a project/.venv": project.root / "env"})
    run = project.play(shell("rm .venv; mkdir -p .venv/bin; touch .venv/bin/grep"), MEND)
    assert ending(run) == ("needs_human", "refusal") and (project.workspace / ".venv").is_symlink()


def test_ordinary_work_is_not_refused_and_leaves_git_as_it_was(project, sandbox):
    commit_all(project.workspace)
    project.write("staged", "mine")
    git(project.workspace, "add", "staged")
    was = contents(project.workspace / ".git")
    work = "git status; git diff; echo '# more' >> tests/test_numbers.py; touch tests/test_new.py; mkdir .ruff_cache"
    run = project.play(shell(work), shell("rm tests/test_new.py; : > .ruff_cache/x"), MEND, FINISH)
    assert run["stamp"] == "REAL" and not project.events(ev.Refused)
    rewind(project.log, run["id"], 0)
    assert project.read("numbers_lib.py") == BROKEN and contents(project.workspace / ".git") == was


def test_what_a_check_writes_is_free_but_a_persons_files_beside_it_are_still_kept(project):
    plant(project.workspace, {".gitignore": "data/\n", "data/log": "", "data/raw/mine.csv": "the only copy"})
    noisy = GREP | {"run": f"mkdir -p data out; echo $RANDOM$RANDOM | tee data/log data/$RANDOM out/x; {GREP['run']}"}
    run = project.play(shell("rm -r data"), MEND, FINISH, evidence=[noisy])
    assert run["status"] == "success" and not project.events(ev.CheckRewrote)
    rewind(project.log, run["id"], 0)
    assert project.read("data/raw/mine.csv") == "the only copy"


def test_an_operators_edits_and_installs_between_calls_are_theirs(project):
    project.play(call("escalate", kind="question", message="Which?"), MEND, FINISH)
    plant(project.workspace, {"tests/test_numbers.py": "# rewritten\n", "node_modules/x/package.json": "{}"})
    commit_all(project.workspace)
    project.resume(note="That one")
    assert project.ended()["status"] == "success" and project.read("tests/test_numbers.py") == "# rewritten\n"
    assert [file.path for edit in project.events(ev.OperatorEdited) for file in edit.files] == ["tests/test_numbers.py"]


@pytest.mark.parametrize("sandbox", ["off"], indirect=True)
def test_a_file_that_never_stops_changing_is_named_instead_of_waited_for(project, shell_in, monkeypatch):
    monkeypatch.setattr(files, "LOOKS_TO_SETTLE", 3)
    runtime = shell_in().runtime

    def look_after_writing(*texts):
        for text in texts:
            project.write("server.log", text)
            assert runtime.workspace.notice_edits()

    look_after_writing("1", "2")
    runtime.journal.append(ev.Replied((), "end_turn", False, Cost(Decimal(0), 0)))  # the worker got a turn
    look_after_writing("3", "4")
    with pytest.raises(UserError, match=r"changes server\.log all the time"):
        look_after_writing("5")


def test_an_approved_command_may_change_dependencies(project, sandbox):
    project.write("node_modules/x", "old")
    run = project.play(shell("echo new > node_modules/x; mkdir .venv; touch .venv/x", network=True), MEND, FINISH)
    approve(project.log, run["id"])
    assert project.ended()["status"] == "success"
    assert project.read("node_modules/x") == "new\n" and project.has(".venv/x")


@LANDLOCK
def test_without_mounts_a_git_hook_is_undone(project, sandbox):
    commit_all(project.workspace)
    run = project.play(shell("mkdir -p .git/hooks; echo true > .git/hooks/pre-commit"), MEND)
    assert ending(run) == ("needs_human", "refusal") and not project.has(".git/hooks/pre-commit")


@LANDLOCK
def test_without_mounts_a_repository_that_was_moved_is_not_deleted_by_the_undo(project, sandbox):
    plant(project.workspace, {"web/index.js": "1", "web/node_modules/x": "2"})
    commit_all(project.workspace / "web")
    was = contents(project.workspace / "web/.git")
    run = project.play(shell("mv web site"), MEND, on_refusal="undo")
    assert ending(run) == ("needs_human", "refusal")
    assert contents(project.workspace / "site/.git") == was and project.has("site/node_modules/x")


@EVERY_KIND
def test_a_stop_ends_every_process_and_policy_is_applied_to_what_is_left(project, sandbox):
    run = project.start_playing(shell(f"{WEAKEN}; trap '' TERM; (setsid {project.nap} &); {project.nap}"), **sandbox)
    eventually(lambda: len(project.nappers()) == 2)
    assert stop(project.log, run).status == "stopped"
    assert not project.nappers() and project.read("tests/test_numbers.py") == TESTS


@EVERY_KIND
def test_a_killed_runner_takes_its_commands_along_and_their_change_is_shown_not_undone(project, sandbox):
    project.start_playing(shell(f"{WEAKEN}; (setsid {project.nap} &); {project.nap}"), **sandbox)
    eventually(lambda: len(project.nappers()) == 2)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    eventually(lambda: not project.nappers())
    project.ended()
    project.resume()
    assert ending(project.ended()) == ("needs_human", "refusal") and "> 0" in project.read("tests/test_numbers.py")


def test_a_workspace_deleted_in_mid_run_ends_it_cleanly_and_the_run_goes_on_once_it_is_back(project, sandbox):
    wait = "touch waiting; while [ -e waiting ]; do sleep 0.02; done"
    project.start_playing(shell(wait), MEND, FINISH)
    eventually(lambda: project.has("waiting"))
    backup = shutil.copytree(project.workspace, project.root / "backup", ignore=lambda *_: ["waiting"])
    shutil.rmtree(project.workspace.rename(project.root / "doomed"))
    assert ending(project.ended()) == ("needs_human", "environment") and not project.workspace.exists()
    assert "is gone" in project.events(ev.Ended)[-1].message
    shutil.copytree(backup, project.workspace)
    project.resume()
    assert project.ended()["status"] == "success" and project.read("numbers_lib.py") == MENDED


def test_a_long_result_can_be_paged_and_is_logged_even_where_it_cannot_be_kept(project):
    spoil = "mkdir $TMPDIR/output-3.txt; seq 9000"
    project.play(shell("seq 9000"), shell("sed -n 4500p $TMPDIR/output-1.txt"), shell(spoil), GIVE_UP)
    long, paged, unkept, _ = (result.text for result in project.events(ev.ToolReturned))
    assert "output-1.txt" in long and "\n4500\n" not in long and paged.startswith("4500\n")
    assert "9000" in unkept and "output-3.txt" not in unkept
