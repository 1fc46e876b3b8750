import json
import shutil

from goalkeep.agent.control import answers, replanning
from support.api import call
from support.project import FINISH, GIVE_UP, GREP, MEND, shell

LINT = {"id": "lint", "run": "echo line $((6 * 7)) is too long; false"}


def test_the_story_has_what_was_asked_done_and_attempted(project, read):
    replies = shell("ls nowhere"), shell("echo sent", network=True), shell("ls nowhere"), MEND, FINISH, GIVE_UP
    run = project.play(*replies, evidence=[GREP, LINT], constraints=["Keep the API"])
    answers.approve(project.log, run["id"], note="Go ahead")
    project.ended()
    project.write("mine.txt", "mine")
    replanning.replan(project.log, run["id"], project.goal(evidence=[GREP, LINT]), reason="The API may move", version=1)
    project.ended()

    page = project.cli("handover", "last").stdout
    parts = [
        *("constraint: Keep the API", "Version 2", "The API may move", "weakened: constraint dropped"),
        *("steps 1–3, 2 times: shell ls nowhere", "a claim that it was done", "line 42 is too long"),
        *("`numbers_lib.py` +1 −1", "step 4: doubles met", "step 2: shell echo sent → ok"),
        *("approved: Run with network", "Go ahead", "edited outside the run: mine.txt", "Sandbox: "),
    ]
    assert [part for part in parts if part not in page] == []
    data = json.loads(project.cli("handover", "last", "--format", "json").stdout)
    assert data["run"] == project.show()
    assert [version["version"] for version in data["asked"]] == [1, 2]
    assert data["changed"] == [{"path": "numbers_lib.py", "added": 1, "removed": 1}]
    assert [way["command"] for way in data["next"]] == read().commands


def test_a_long_run_has_a_short_handover(project, read):
    def reply(n):
        return call("read", path=f"missing{n}.txt") if n % 4 else call("write", path=f"try{n}.txt", content="x")

    limits = {"budget": {"steps": 120, "tool_calls": 999, "usd": 99}, "stuck": {"thrashing": {"alert": 5, "stop": 99}}}
    run = project.play(*map(reply, range(120)), evidence=[{"id": "done", "file": "DONE"}], **limits)
    assert run["spent"]["steps"] == 120
    handover = read()
    assert len(handover.screen.splitlines()) <= 20
    assert len(handover.page.splitlines()) <= 100
    assert "80 earlier" in handover.page
    assert "missing119.txt" in handover.page
    assert "and 10 more" in handover.page


def test_the_log_alone_makes_a_handover(project, read):
    run = project.play(MEND, FINISH)
    shutil.rmtree(project.home.snapshots(run["workspace"]))
    shutil.rmtree(project.workspace)
    assert read().lacks("succeeded", "the snapshots are lost") == []


def test_what_a_declared_tool_did_or_only_claimed_is_on_the_first_screen(project, read):
    tools = [
        {"name": "look", "description": "Look", "argv": ["true"]},
        {"name": "pay", "description": "Pay", "argv": ["true"], "effect": ["false"]},
    ]
    project.play(call("look"), call("pay"), call("pay"), GIVE_UP, tools=tools)
    assert read().lacks("Beyond the files: pay → reported success falsely", "Quarantined until a replan: pay") == []
    assert "look" not in read().screen.partition("Next:")[0]


def test_a_refused_command_is_told_by_its_refusal_and_not_by_its_output(project):
    project.play(shell("echo one; echo two; rm tests/test_numbers.py"), GIVE_UP, on_refusal="undo")
    (attempt,) = json.loads(project.cli("handover", "last", "--format", "json").stdout)["attempted"]
    assert attempt["outcome"].startswith("Refused.")
