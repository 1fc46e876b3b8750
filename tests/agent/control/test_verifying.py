"""`verify` judges a change that was made elsewhere."""

import json

import pytest

from goalkeep.agent.control.landing import ready_runs
from goalkeep.agent.control.queueing import Job, enqueue
from goalkeep.agent.control.verifying import verify
from goalkeep.agent.control.waiting import wait_for_all
from goalkeep.agent.goals.amending import Options
from goalkeep.agent.goals.reading import GoalReader
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.settings import Settings
from support.api import in_turn
from support.project import FINISH, GREP, MEND, MENDED, TESTS, shell
from support.repository import Repository

CHECK = ("--check", GREP["run"], "--no-review")
OPERATORS = """\
import pytest
from signs import WORKING


@pytest.mark.parametrize("sign", ["*", "+"])
def test_sign(sign):
    assert sign in WORKING
"""
KILLED_AT_FIRST = """\
import os
from pathlib import Path

mark = Path(os.environ["XDG_CACHE_HOME"], "ran")
if not mark.exists():
    mark.touch()
    os.kill(os.getpid(), 9)
"""


@pytest.fixture
def repo(project):
    return Repository(project)


def verified(project, *arguments, code, **options):
    return json.loads(project.cli("verify", *arguments, "--json", code=code, **options).stdout)


def commit_on_a_branch(project, repo, files):
    repo.git("switch", "-qc", "feature")
    for path, content in files.items():
        project.write(path, content)
    repo.git("add", "--force", *files)
    repo.commit("Double it")
    repo.git("switch", "-q", "-")


def test_a_fix_in_the_users_files_is_real_with_no_key_and_no_identity(project, repo):
    project.write("numbers_lib.py", MENDED)
    repo.git("config", "user.name", "")
    before = repo.state(), repo.git("for-each-ref"), repo.git("count-objects")
    keys = {"ANTHROPIC_API_KEY": "sk-ant-oat-a-sign-in", "OPENAI_API_KEY": None}
    run = verified(project, code=0, env=keys, cwd=project.workspace / "tests")
    assert run["stamp"] == "REAL"
    assert "no review" in run["message"]
    assert (repo.state(), repo.git("for-each-ref"), repo.git("count-objects")) == before
    assert "nothing to land" in project.refusal("land", run["id"], "--yes")


def test_an_old_failure_is_named_and_excuses_no_other_case(project, repo):
    project.write("tests/test_numbers.py", OPERATORS + "\n\ndef test_other():\n    pass\n")
    project.write("signs.py", "WORKING = '+'\n")
    repo.commit("Signs")
    project.write("signs.py", "WORKING = '-'\n")
    run = verified(project, "--no-review", code=5)
    assert (run["reason"], run["stamp"]) == ("refuted", "CLAIMED")
    failing, excused = run["evidence"][0]["summary"].split("; ")[1:]
    assert failing == "failing: tests/test_numbers.py::test_sign[+]"
    assert excused == "failing on the base too: tests/test_numbers.py::test_sign[*]"


def test_an_old_failure_that_passes_only_as_it_was_changed_is_asked_about_and_not_real(project, repo):
    project.write("tests/test_numbers.py", TESTS.replace("def test_five():\n", "def test_five():\n    return\n"))
    run = verified(project, "--no-review", code=3)
    assert "1 test failing as first written" in run["pending"]["summary"]
    project.cli("approve", run["id"])
    assert project.ended()["stamp"] == "CHECKED"


def test_an_old_failure_is_excused_also_if_the_bases_first_run_never_ended(project):
    project.write("conftest.py", KILLED_AT_FIRST)
    Repository(project)
    project.write("notes.md", "Nothing is mended.\n")
    assert verified(project, "--no-review", code=0)["stamp"] == "CHECKED"
    assert project.events(ev.Checked)[0].state == "error"


def test_a_changed_lock_file_earns_no_real(project, repo):
    project.write("numbers_lib.py", MENDED)
    project.write("uv.lock", "version = 1\n")
    assert verified(project, *CHECK, code=0)["stamp"] == "CHECKED"


def test_a_protected_change_is_kept_and_asked_about(project, repo):
    project.write("numbers_lib.py", MENDED)
    goal = project.goal_file(protect={"add": ["numbers_lib.py"]})
    run = verified(project, "--like", goal, "--no-review", code=3)
    assert "numbers_lib.py" in run["pending"]["summary"]
    project.cli("approve", run["id"])
    assert project.ended()["status"] == "success"


@pytest.mark.parametrize(
    ("added", "check", "code"),
    [
        ("\n[mypy]\nstrict = true\n[mypy-old.*]\n", "true", 0),
        ("[mypy]\nignore_errors = true\n", "echo mypy", 3),
        ("[mypy]\n[tool:pytest]\naddopts = -k two\n", "true", 3),
    ],
)
def test_first_settings_of_a_linter_that_no_check_runs_need_no_sign_off(project, added, check, code):
    project.write("setup.cfg", "[flake8]\nignore = E1\n")
    Repository(project)
    project.write("setup.cfg", project.read("setup.cfg") + added)
    run = verified(project, "--check", check, "--no-review", code=code)
    assert (run["status"] == "success") == (code == 0)


def test_a_branch_lands_whole_once_what_no_check_saw_is_signed(project, repo):
    project.write(".gitignore", "*.dat\n")
    repo.commit("Ignore data")
    commit_on_a_branch(project, repo, {"numbers_lib.py": MENDED, "cases.dat": "2 4\n", "node_modules/a.js": ""})
    run = verified(project, "feature", *CHECK, "--check", "test -e cases.dat", code=3)
    assert run["pending"]["summary"] == "Sign off: unchecked changes to node_modules/a.js"
    project.cli("approve", run["id"])
    project.ended()
    project.cli("land", run["id"], "--yes")
    assert repo.git("diff", "HEAD", "feature") == ""


def test_a_test_that_changed_outside_the_workspace_is_asked_about(project, repo):
    project.write("tests/test_numbers.py", "")
    project.write("package/notes.md", "New.\n")
    run = verified(project, "--check", "true", "--no-review", code=3, cwd=project.workspace / "package")
    assert run["pending"]["summary"] == "Sign off: unchecked changes to tests/test_numbers.py"


def test_a_worker_mends_a_refuted_branch_and_the_rest_of_it_stays(project, repo):
    commit_on_a_branch(project, repo, {"tests/test_more.py": f"{TESTS}# a-pasted-token\n"})
    project.write(".env", "TOKEN=a-pasted-token\n")
    refuted = verified(project, "feature", *CHECK, code=5)
    project.api.worker = in_turn(MEND, FINISH)
    project.cli("retry", refuted["id"])
    run = json.loads(project.cli("wait", "last", "--json").stdout)
    assert repo.git("diff", "--name-only", "HEAD", run["branch"]).split() == ["numbers_lib.py", "tests/test_more.py"]
    assert "# [redacted]" in project.events(ev.RunStarted)[0].earlier.patch


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({}, "no change"), ({"ref": "--all"}, "no branch, tag or commit"), ({"base": "nowhere"}, "`nowhere` is no")],
)
def test_what_cannot_be_verified_makes_no_run(project, repo, arguments, cause):
    reader = GoalReader(Settings(), Options(["true"]), project.workspace)
    with pytest.raises(UserError, match=cause):
        verify(project.log, reader, **arguments)
    assert project.log.query("select id from runs") == []


@pytest.mark.parametrize("is_merged", [False, True])
def test_land_all_takes_a_verified_change_for_the_run_that_builds_on_it(project, repo, is_merged):
    commit_on_a_branch(project, repo, {"numbers_lib.py": MENDED})
    first = verified(project, "feature", *CHECK, code=0)["id"]
    assert ready_runs(project.log, project.workspace) == []
    script = {"turns": [{"calls": answer.calls} for answer in (shell("touch more"), FINISH)]}
    goal = project.goal(branch=True, evidence=[GREP, {"run": "test -e more"}])
    (follower,) = enqueue(project.log, [Job(goal, script=script, after=first)])
    wait_for_all(project.log)
    if is_merged:
        repo.git("merge", "feature")
    answers = json.loads(project.cli("land", "--all", "--yes", "--json").stdout)
    assert [answer["id"] for answer in answers] == ([follower] if is_merged else [first, follower])
    assert project.has("more")
