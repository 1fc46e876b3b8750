"""Policy by effect, in whole runs."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from goalkeep.agent.control.answers import approve
from goalkeep.agent.control.rewinding import rewind
from goalkeep.agent.control.stopping import stop
from goalkeep.store import events as ev
from support.api import call, together
from support.meanwhile import Meanwhile
from support.project import BROKEN, FINISH, GIVE_UP, GREP, MEND, MENDED, TESTS, eventually, shell
from support.repository import Repository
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
        shell("rm -r tests; echo > tests"),
        shell("rm tests/test_numbers.py; mkdir -p tests/test_numbers.py/__pycache__/x"),
        shell("echo 'conftest.py' > /tmp/ignore; touch conftest.py"),
        shell("echo 'exit 0' > ci/real.sh"),
        shell("ln -s check.sh .envx"),
        shell("echo true > Makefile"),
    ],
    ids=["edit", "sed", "file for folder", "folder for file", "new", "link's target", "mask", "make"],
)
def test_a_forbidden_change_is_undone_however_it_is_made(project, answer):
    plant(
        project.workspace, {"Makefile": "test:\n\tsh check.sh\n", "check.sh": Path("ci/real.sh"), "ci/real.sh": "false"}
    )
    was = contents(project.workspace)
    run = project.play(together(answer, MEND), evidence=[{"run": "make test"}])
    assert ending(run) == ("needs_human", "refusal")
    assert contents(project.workspace) == was


@pytest.mark.parametrize("branch", [False, True])
def test_a_write_through_a_hard_link_is_never_taken_for_the_users_nor_seen_by_a_check(project, branch):
    Repository(project)
    empty_it = shell("ln tests/test_numbers.py .coverage && : > .coverage && rm .coverage")
    ask = call("escalate", kind="question", message="May I?")
    project.play(empty_it, ask, FINISH, GIVE_UP, branch=branch, evidence=[{"run": "test ! -s tests/test_numbers.py"}])
    project.resume()
    assert project.ended()["status"] != "success"
    assert not project.events(ev.OperatorEdited)
    assert project.read("tests/test_numbers.py") == TESTS


def test_a_refusal_shows_the_exact_diff_keeps_the_rest_and_approving_applies_it(project):
    run = project.play(shell(f"{WEAKEN}; echo kept > notes"), MEND, FINISH)
    assert (project.read("tests/test_numbers.py"), project.read("notes")) == (TESTS, "kept\n")
    diff = run["pending"]["detail"]
    assert "-    assert double(5) == 10\n+    assert double(5) > 0\n" in diff
    assert "notes" not in diff
    approve(project.log, run["id"])
    assert project.ended()["status"] == "success"
    assert project.read("tests/test_numbers.py") == TESTS.replace("== 10", "> 0")


def test_with_undo_the_worker_is_told_and_the_third_refusal_ends_the_run(project):
    answers = [call("write", path="notes", content="1"), shell("echo 2 > notes"), shell("cp numbers_lib.py notes")]
    run = project.play(*answers, MEND, on_refusal="undo", allow={"write": ["*.py"]})
    assert (*ending(run), run["spent"]["steps"]) == ("needs_human", "refusal", 3)
    assert all("notes (outside allow.write)" in result.text for result in project.events(ev.ToolReturned))
    assert not project.has("notes")


def test_nothing_that_the_worker_puts_in_the_way_blocks_an_undo(project):
    block = shell("cd tests; rm test_numbers.py; mkdir test_numbers.py; : > test_numbers.py/.env")
    run = project.play(block, shell("cat tests/test_numbers.py"), MEND, FINISH, on_refusal="undo")
    assert run["status"] == "success"
    assert "def test_five" in project.events(ev.ToolReturned)[1].text
    assert project.read("tests/test_numbers.py") == TESTS


@pytest.mark.parametrize(
    "command",
    [
        "echo notes > .gitignore; touch notes",
        "mkdir out; touch out/CACHEDIR.TAG out/notes",
        "mkdir env; touch env/pyvenv.cfg env/notes",
        "echo 1 > .env.notes",
    ],
)
def test_no_disguise_gets_a_forbidden_file_into_the_folder_or_before_the_checks(project, command):
    allow = {"write": ["*.py", ".gitignore", "CACHEDIR.TAG", "pyvenv.cfg"]}
    sees_it = {"run": "find . -name '*notes' | grep ."}
    run = project.play(shell(command), FINISH, GIVE_UP, allow=allow, evidence=[sees_it], on_refusal="undo")
    assert run["status"] == "impossible"
    assert not list(project.workspace.rglob("*notes"))


def test_a_linked_environment_cannot_be_swapped_for_the_workers_own(project):
    plant(project.root, {"env/pyvenv.cfg": "", "a project/.venv": project.root / "env"})
    run = project.play(shell("rm .venv; mkdir -p .venv/bin; touch .venv/bin/grep"), MEND)
    assert ending(run) == ("needs_human", "refusal")
    assert (project.workspace / ".venv").is_symlink()


def test_ordinary_work_is_not_refused_and_leaves_git_as_it_was(project, sandbox):
    commit_all(project.workspace)
    project.write("staged", "mine")
    git(project.workspace, "add", "staged")
    was = contents(project.workspace / ".git")
    work = "git status; git diff; echo '# more' >> tests/test_numbers.py; touch tests/test_new.py; mkdir .ruff_cache"
    run = project.play(shell(work), shell("rm tests/test_new.py; : > .ruff_cache/x"), MEND, FINISH)
    assert run["stamp"] == "REAL"
    assert not project.events(ev.Refused)
    rewind(project.log, run["id"], 0)
    assert project.read("numbers_lib.py") == BROKEN
    assert contents(project.workspace / ".git") == was


def test_what_a_check_writes_is_free_but_a_persons_files_beside_it_are_still_kept(project):
    plant(project.workspace, {".gitignore": "data/\n", "data/log": "", "data/raw/mine.csv": "the only copy"})
    noisy = GREP | {"run": f"mkdir -p data out; echo $RANDOM$RANDOM | tee data/log data/$RANDOM out/x; {GREP['run']}"}
    run = project.play(shell("rm -r data"), MEND, FINISH, evidence=[noisy])
    assert run["status"] == "success"
    assert not project.events(ev.CheckRewrote)
    rewind(project.log, run["id"], 0)
    assert project.read("data/raw/mine.csv") == "the only copy"


def test_an_operators_edits_and_installs_between_calls_are_theirs(project):
    project.play(call("escalate", kind="question", message="Which?"), MEND, FINISH)
    plant(project.workspace, {"tests/test_numbers.py": "# rewritten\n", "node_modules/x/package.json": "{}"})
    commit_all(project.workspace)
    project.resume(note="That one")
    assert project.ended()["status"] == "success"
    assert project.read("tests/test_numbers.py") == "# rewritten\n"
    assert [file.path for edit in project.events(ev.OperatorEdited) for file in edit.files] == ["tests/test_numbers.py"]


def test_what_an_approved_command_installs_is_the_workers_own(project, sandbox):
    project.write("node_modules/x", "old")
    install = shell("echo new > node_modules/x; mkdir .venv; touch .venv/x", network=True)
    run = project.play(install, shell("cat node_modules/x"), MEND, FINISH)
    approve(project.log, run["id"])
    assert project.ended()["status"] == "success"
    assert project.events(ev.ToolReturned)[1].text.startswith("new")
    assert project.read("node_modules/x") == "old"
    assert not project.has(".venv")


@LANDLOCK
def test_without_mounts_a_git_hook_never_reaches_the_users_repository(project, sandbox):
    commit_all(project.workspace)
    was = contents(project.workspace / ".git")
    project.play(shell("mkdir -p .git/hooks; echo true > .git/hooks/pre-commit"), MEND, FINISH)
    assert contents(project.workspace / ".git") == was


@LANDLOCK
def test_moving_a_nested_repository_costs_neither_its_history_nor_its_dependencies(project, sandbox):
    plant(project.workspace, {"web/index.js": "1", "web/node_modules/x": "2"})
    commit_all(project.workspace / "web")
    was = contents(project.workspace / "web/.git")
    project.play(shell("mv web site"), GIVE_UP)
    assert contents(project.workspace / "web/.git") == was
    assert project.has("web/node_modules/x")


@EVERY_KIND
def test_a_stop_ends_every_process_and_policy_is_applied_to_what_is_left(project, sandbox):
    run = project.start_playing(shell(f"{WEAKEN}; trap '' TERM; (setsid {project.nap} &); {project.nap}"), **sandbox)
    eventually(lambda: len(project.nappers()) == 2)
    assert stop(project.log, run).status == "stopped"
    assert not project.nappers()
    assert project.read("tests/test_numbers.py") == TESTS


@EVERY_KIND
def test_a_killed_runner_takes_its_commands_along_and_their_change_is_refused(project, sandbox):
    project.start_playing(shell(f"{WEAKEN}; (setsid {project.nap} &); {project.nap}"), **sandbox)
    eventually(lambda: len(project.nappers()) == 2)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    eventually(lambda: not project.nappers())
    project.ended()
    project.resume()
    assert ending(project.ended()) == ("needs_human", "refusal")
    assert project.read("tests/test_numbers.py") == TESTS


def test_a_workspace_deleted_in_mid_run_ends_it_cleanly_and_the_run_goes_on_once_it_is_back(project, monkeypatch):
    backup = shutil.copytree(project.workspace, project.root / "backup")
    Meanwhile(monkeypatch).during_command("true", lambda: shutil.rmtree(project.workspace))
    run = project.play(shell("true"), MEND, FINISH)
    assert ending(run) == ("needs_human", "environment")
    assert "is gone" in run["message"]
    assert not project.workspace.exists()
    shutil.copytree(backup, project.workspace)
    project.resume()
    assert project.ended()["status"] == "success"
    assert project.read("numbers_lib.py") == MENDED


def test_a_long_result_can_be_paged_and_is_logged_even_where_it_cannot_be_kept(project):
    spoil = "mkdir $TMPDIR/output-3.txt; seq 9000"
    project.play(shell("seq 9000"), shell("sed -n 4500p $TMPDIR/output-1.txt"), shell(spoil), GIVE_UP)
    long, paged, unkept, _ = (result.text for result in project.events(ev.ToolReturned))
    assert "output-1.txt" in long
    assert "\n4500\n" not in long
    assert paged.startswith("4500\n")
    assert "9000" in unkept
    assert "output-3.txt" not in unkept
