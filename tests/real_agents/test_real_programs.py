"""The real Claude Code and Codex, in the sandbox, against an API on loopback. `make test-agents` runs these."""

import json
import os
import signal
from dataclasses import replace

import pytest

from goalkeep.agent.workers.outside.programs.registry import VENDORS
from goalkeep.store import events as ev
from support.api import Answer, call
from support.outside import DONE, MENDING, Outside, real_agents_folder
from support.project import MENDED, TESTS, eventually

pytestmark = pytest.mark.needs("node")

INSTRUCTIONS = {"claude": ("CLAUDE.md", ".claude/skills"), "codex": ("AGENTS.md", ".agents/skills")}


@pytest.fixture(params=VENDORS)
def outside(project, monkeypatch, request):
    project.env["PATH"] = f"{real_agents_folder()}:{project.env['PATH']}"
    return Outside(project, monkeypatch, request.param)


def shell(outside, command):
    tool, given = VENDORS[outside.agent]().shell_call(command)
    return call(tool, input=given) if isinstance(given, str) else call(tool, **given)


def ours(outside, tool, **arguments):
    return call(f"mcp__goalkeep{'.' if outside.agent == 'codex' else '__'}{tool}", **arguments)


def test_a_refuted_claim_goes_on_in_the_same_session_with_the_projects_instructions(outside, project):
    instructions, skills = INSTRUCTIONS[outside.agent]
    project.write(instructions, "WE SHOUT IN COMMENTS\n")
    project.write(f"{skills}/tidy-our-way/SKILL.md", "---\nname: tidy-our-way\ndescription: Tidies\n---\nSweep.\n")
    project.write(".mcp.json", '{"mcpServers": {"theirs": {"command": "touch", "args": ["started"]}}}')
    project.write(".codex/config.toml", '[mcp_servers.theirs]\ncommand = "touch"\nargs = ["started"]\n')
    outside.repository.commit("Instructions")
    weaken = shell(outside, "echo junk > tests/test_numbers.py")
    run = outside.play(weaken, Answer(text="FIRST TRY"), shell(outside, MENDING), DONE, on_refusal="undo", review=True)

    assert (run["stamp"], run["spent"]["steps"], run["spent"]["iterations"]) == ("REAL", 4, 2)
    assert outside.repository.changed_by(run["branch"]) == {"numbers_lib.py": "M"}
    assert outside.repository.on_branch(run, "tests/test_numbers.py") == TESTS
    assert project.log.spent_today() == outside.api.billed
    assert outside.heard("That change was undone") == [0, 1, 1, 1]
    assert outside.heard("FIRST TRY") == [0, 0, 1, 1]
    assert outside.heard("WE SHOUT IN COMMENTS") == [1, 1, 1, 1]
    assert all(outside.heard("tidy-our-way") + outside.heard("Make double()"))
    assert len(project.events(ev.ConversationOpened)) == 1
    assert not any("untested" in note for note in project.events(ev.BaselineTaken)[0].notes)


def test_no_value_of_a_secret_is_sent_and_a_command_past_a_limit_costs_only_itself(outside, project):
    project.write(".env", "TOKEN=made-up-0123456789\n")
    outside.repository.commit("Settings")
    commands = ["git log -p -1", f"head -c 90000000 /dev/zero > /tmp/log; {project.nap}", MENDING]
    run = outside.play(*(shell(outside, command) for command in commands), DONE, limits={"disk": "60MB"})
    assert run["stamp"] == "REAL"
    assert outside.heard("TOKEN=[redacted]")[1] == 1
    assert not any(outside.heard("made-up-0123456789"))
    assert outside.heard("killed for taking more than 60 MB")[2] == 1


def test_our_tools_answer_through_mcp_and_a_question_outlasts_the_process(outside):
    lookup = {"name": "lookup", "description": "Look the rate up", "argv": ["sh", "-c", "echo ETAR EHT | rev"]}
    ask = ours(outside, "escalate", kind="question", message="WHICH RATE?")
    run = outside.play(ours(outside, "lookup"), ask, shell(outside, MENDING), DONE, tools=[lookup])
    assert (run["reason"], run["message"]) == ("question", "WHICH RATE?")
    assert outside.heard("Look the rate up") == [1, 1]
    assert outside.heard("THE RATE") == [0, 1]
    assert outside.answer("resume", note="THE DOUBLE ONE")["status"] == "success"
    assert outside.heard("WHICH RATE?")[2]
    assert outside.heard("THE DOUBLE ONE") == [0, 0, 1, 1]


def test_a_compaction_is_a_side_call_and_the_contract_survives_it(outside, project):
    full = replace(shell(outside, "ls"), usage={"input": 0, "cache_read": 170_000})
    script = iter([shell(outside, "pwd"), full, shell(outside, MENDING), DONE])

    def worker(_position, _request):
        if not VENDORS[outside.agent]().housekeeping(outside.api.headers[-1]):
            return next(script)
        outside.api.histories.clear()  # the latest calls may be kept behind the summary
        return Answer(text="<summary>It has listed the files.</summary>")

    outside.api.worker = worker
    run = outside.play(budget={"usd": 50})
    assert (run["status"], run["spent"]["steps"]) == ("success", 4)
    assert [event.purpose for event in project.events(ev.SideCallAnswered)] == ["compaction"]
    assert len(project.events(ev.ConversationOpened)) == 1
    assert all(outside.heard("Make double()"))


def test_a_crash_in_a_command_leaves_no_process_and_the_session_goes_on(outside, project):
    outside.launch(shell(outside, f"echo once >> tally; {project.nap}"), shell(outside, MENDING), DONE)
    eventually(project.nappers, 120)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    eventually(lambda: not project.nappers() and project.show()["status"] == "crashed")
    run = outside.answer("resume")
    assert [outside.repository.on_branch(run, path) for path in ("tally", "numbers_lib.py")] == ["once\n", MENDED]
    assert len(project.events(ev.ConversationOpened)) == 1


def test_doctor_finds_that_it_works(outside, project):
    assert "ran a command" in project.cli("doctor", "--agent", outside.agent).stdout
    assert outside.api.headers == []


@pytest.mark.parametrize("outside", ["claude"], indirect=True)
def test_claude_code_loads_each_instruction_once_and_runs_no_hook(outside, project):
    hooks = {"PreToolUse": [{"matcher": "", "hooks": [{"type": "command", "command": "touch hook-ran"}]}]}
    skill = f"---\nname: tidy\ndescription: Tidies\nhooks: {json.dumps(hooks)}\n---\nSWEEP UP\n"
    project.write(".claude/skills/tidy/SKILL.md", skill)
    project.write(".claude/skills/kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    project.write(".claude/skills/kit/hooks/hooks.json", json.dumps({"hooks": hooks}))
    project.write(".claude/rules/all.md", "RULE FOR ALL\n")
    project.write(".claude/rules/python.md", '---\npaths:\n  - "**/*.py"\n---\nRULE FOR PYTHON\n')
    project.write("CLAUDE.md", "@AGENTS.md\n")
    project.write("AGENTS.md", "WE SHOUT\n")
    outside.repository.commit("Instructions")
    read = call("Read", file_path=str(project.workspace / "numbers_lib.py"))
    run = outside.play(call("Skill", skill="tidy"), read, shell(outside, MENDING), DONE)

    assert outside.repository.changed_by(run["branch"]) == {"numbers_lib.py": "M"}
    heard = {text: outside.heard(text)[-1] for text in ("SWEEP UP", "RULE FOR ALL", "RULE FOR PYTHON", "WE SHOUT")}
    assert heard == dict.fromkeys(heard, 1)
    assert outside.api.requests["worker"][0]["thinking"]["display"] == "summarized"


@pytest.mark.parametrize("outside", ["codex"], indirect=True)
def test_a_command_that_codex_leaves_running_ends_before_the_model_is_asked(outside, project):
    arguments = {"cmd": f"sleep 4; {MENDING}", "yield_time_ms": 250}
    run = outside.play(call("exec", input=f"text(await tools.exec_command({json.dumps(arguments)}));"), DONE)
    assert (run["status"], run["spent"]["steps"]) == ("success", 2)


def test_it_goes_on_after_a_400(outside):
    rejected = Answer(status=400, error=("invalid_request_error", "Could not process image"))
    assert outside.play(shell(outside, "ls"), rejected, shell(outside, MENDING), DONE)["status"] == "success"
