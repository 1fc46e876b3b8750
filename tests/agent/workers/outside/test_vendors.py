"""What is known of the vendors' programs, on calls and results as the real ones write them."""

import json

import pytest

from goalkeep.agent.workers.outside.programs.base import Invocation, plain_call
from goalkeep.agent.workers.outside.programs.claude import ClaudeCode
from goalkeep.agent.workers.outside.programs.codex import Codex
from goalkeep.agent.workers.outside.programs.running import write_files
from goalkeep.store.records import Call


def script(source):
    return "functions.exec", {"input": source}


@pytest.mark.parametrize(
    ("program", "made", "shown"),
    [
        (ClaudeCode, ("Edit", {"file_path": "/work/a.py", "old_string": "x"}), ("edit", "a.py")),
        (ClaudeCode, ("mcp__goalkeep__escalate", {"message": "Help"}), ("escalate", "Help")),
        (ClaudeCode, ("finish", {"summary": "Not ours"}), ("agent.finish", "Not ours")),
        (Codex, ("mcp__goalkeep.escalate", {"message": "Help"}), ("escalate", "Help")),
        (Codex, ("exec_command", {"cmd": "ls"}), ("shell", "ls")),
        (Codex, script('text(await tools.exec_command({"cmd": "echo \\"a\\""}));'), ("shell", 'echo "a"')),
        (Codex, script("const r = await tools.exec_command({cmd: 'make'}); text(r)"), ("shell", "make")),
        (Codex, script('await tools.apply_patch("*** Begin Patch\\n*** Add File: a.txt\\n+x")'), ("edit", "a.txt")),
        (Codex, script('await tools.write_stdin({session_id: 7, chars: ""})'), ("wait", None)),
        (Codex, script('await tools.write_stdin({session_id: 7, chars: "y"})'), ("exec", None)),
        (Codex, ("write_stdin", {"session_id": 7}), ("wait", None)),
    ],
)
def test_a_call_is_shown_as_the_built_in_workers_would_be(program, made, shown):
    call = plain_call(program(), Call("id", *made), {"escalate"}, "/work")
    assert (call.tool, call.subject if shown[1] else None) == shown


def test_codexs_results_lose_what_differs_each_time():
    printed = json.dumps({"chunk_id": "215f3e", "wall_time_seconds": 0.1, "exit_code": 3, "output": "hi\nthere\n"})
    in_a_script = f"Script completed\nWall time 0.3 seconds\nOutput:\n\n{printed}"
    direct = "Chunk ID: 7085\nWall time: 0.0 seconds\nProcess exited with code 3\nOutput:\nhi\nthere\n"
    assert Codex().plain_result(True, in_a_script) == Codex().plain_result(True, direct) == (False, "hi\nthere\n")
    assert Codex().plain_result(True, direct.replace("code 3", "code 0")) == (True, "hi\nthere\n")


def test_settings_are_never_written_through_a_link_that_the_agent_left(tmp_path):
    precious, folder = tmp_path / "precious", tmp_path / "agent"
    precious.write_text("mine")
    (folder / "skills/old").mkdir(parents=True)
    (folder / "config.toml").symlink_to(precious)
    write_files(folder, Invocation([], {}, files={"config.toml": "new", "skills": tmp_path}))
    assert (precious.read_text(), (folder / "config.toml").read_text()) == ("mine", "new")
    assert (folder / "skills").readlink() == tmp_path
