"""The hook, called as Claude Code and Codex call it."""

import json
import os
from tempfile import TemporaryFile

import pytest

from goalkeep.store.log.runs import list_runs
from support.api import call, in_turn, review
from support.project import BROKEN, GREP, MENDED, run_warm
from support.repository import Repository

CHECK = ("--check", GREP["run"])


def given(project, text, *options):
    with TemporaryFile("w+") as stdin:
        stdin.write(text)
        stdin.seek(0)
        done = run_warm(["hook", *options], project.workspace / "tests", os.environ | project.env, stdin)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "{}")


def hook(project, event, options=CHECK, **fields):
    fields = {"hook_event_name": event, "session_id": "../one", "cwd": str(project.workspace), **fields}
    return given(project, json.dumps(fields), *options)


def run_ids(project):
    return [run.id for run in list_runs(project.log)]


def test_a_session_is_judged_against_the_files_at_its_start(project):
    repo = Repository(project)
    project.write("numbers_lib.py", MENDED)  # the user's own, and not committed
    assert hook(project, "SessionStart") == {}
    assert hook(project, "Stop") == {}

    project.write("numbers_lib.py", BROKEN)
    hook(project, "SessionStart", source="compact")
    answers = [hook(project, "Stop", stop_hook_active=number > 0) for number in range(4)]
    assert [answer.get("decision") for answer in answers] == ["block", "block", "block", None]
    assert "still fail" in answers[3]["systemMessage"]

    project.write("numbers_lib.py", f"{MENDED}# Mended.\n")
    answer = hook(project, "Stop")
    assert "CHECKED" in answer["systemMessage"]
    (latest,) = run_ids(project)
    repo.commit("Mend it")
    assert hook(project, "Stop") == answer
    assert run_ids(project) == [latest]
    assert "no run" in project.refusal("show", "last")


def test_an_objection_stands_at_the_next_stop(project):
    Repository(project)
    options = ("--check", "true", "--review")
    probe = call("probe", claim="It has no notes", command="test ! -e notes.md")
    project.api.reviewer = in_turn(probe, review(probes=["p1"]), review())
    hook(project, "SessionStart", options)
    for notes in ("One.\n", "Two.\n"):
        project.write("notes.md", notes)
        assert "It has no notes" in hook(project, "Stop", options)["reason"]


def test_the_next_stop_gets_the_builds_of_the_last_and_no_other_output(project):
    Repository(project)
    project.write(".gitignore", "target/\ndist/\n")
    build = "mkdir -p target dist; touch target/.rustc_info.json; echo x | tee -a target/runs >> dist/runs"
    options = ("--check", f"{build}; wc -l target/runs dist/runs; test ! -e notes.md")
    hook(project, "SessionStart", options)
    for notes in ("One.\n", "Two.\n"):
        project.write("notes.md", notes)
        reason = hook(project, "Stop", options)["reason"]
    assert "4 target/runs" in reason
    assert "2 dist/runs" in reason


@pytest.mark.parametrize(
    ("text", "options"), [("not JSON", ()), ("[]", ()), ("{}", ("--chek",)), ("{}", ("stray",)), ("{}", ("--usd", "x"))]
)
def test_bad_input_is_told_to_the_user(project, text, options):
    assert given(project, text, *options).keys() == {"systemMessage"}


def test_outside_a_repository_and_at_another_event_it_says_nothing(project):
    assert [hook(project, event) for event in ("SessionStart", "Stop", "PreToolUse")] == [{}, {}, {}]


def test_a_log_that_cannot_be_opened_blocks_nothing(project):
    Repository(project)
    hook(project, "SessionStart")
    project.write("notes.md", "The check still fails.\n")
    project.home.log_file.write_text("This is no database. " * 20)
    assert "not judged" in hook(project, "Stop")["systemMessage"]
