import jsonschema
import pytest

from goalkeep.agent.workers.tools.registry import BUILT_IN, tools_for
from goalkeep.store import events as ev
from support.api import call

REQUIRED = {
    "read": ["path"],
    "search": ["pattern"],
    "write": ["path", "content"],
    "edit": ["path", "old", "new"],
    "shell": ["command"],
    "wait": ["seconds"],
    "fetch": ["url"],
    "finish": ["summary"],
    "escalate": ["kind", "message"],
}


@pytest.mark.parametrize("tool", BUILT_IN, ids=lambda tool: tool.name)
def test_each_tool_has_a_description_and_a_closed_schema(tool):
    schema = tool.definition["input_schema"]
    jsonschema.Draft202012Validator.check_schema(schema)
    assert (schema["required"], schema["additionalProperties"]) == (REQUIRED[tool.name], False)
    assert tool.definition["description"].endswith(".")


def test_goal_offers_its_allowed_tools_and_always_a_way_to_stop(project):
    assert list(tools_for(project.goal(allow={"tools": ["read"]}))) == ["read", "finish", "escalate"]
    assert "fetch" not in tools_for(project.goal())
    assert "fetch" in tools_for(project.goal(allow={"domains": ["127.0.0.1"]}))


def test_bad_arguments_get_a_short_error_that_says_what_the_tool_takes(worker):
    cases = {
        "unknown field `file`": call("read", file="numbers_lib.py"),
        "missing required field `content`": call("write", path="a.txt"),
        "got `array`": call("shell", command=["ls"]),
        "`command` is empty": call("shell", command=" "),
        "NUL": call("shell", command="echo \0", network=True),
        "put long text in a file": call("shell", command="echo " + "x" * 200_000),
        "12 commas": call("search", pattern="a", glob="{a,b}" * 40),
        "<= 3600": call("wait", seconds=10**6),
        "> 0": call("wait", seconds="nan"),
        "`old` is empty": call("edit", path="numbers_lib.py", old="", new="x"),
        "are the same": call("edit", path="numbers_lib.py", old="2", new="2"),
    }
    results = worker(*cases.values())
    for fault, result in zip(cases, results, strict=True):
        assert not result.ok
        assert fault in result.text
        assert len(result.text) < 300
    assert results[0].text.endswith("It takes: path, start?, lines?, column?.")


def test_null_for_an_option_and_a_number_in_quotes_are_understood(worker):
    result = worker.once(call("read", path="numbers_lib.py", start="2", lines=None))
    assert result.text == "2\t    return number + 2"


def test_tool_that_is_unknown_or_not_allowed_is_an_error_result(worker, project):
    typo, barred = worker(call("raed", path="a"), call("shell", command="touch ran"), allow={"tools": ["read"]})
    assert not typo.ok
    assert "read" in typo.text
    assert not barred.ok
    assert not project.has("ran")


def test_escalation_needs_a_kind_and_something_to_say(worker, project):
    worker(
        call("escalate", kind="help", message="Please"),
        call("escalate", kind="question", message=" "),
        call("escalate", kind="question", message="Which database?"),
    )
    assert [result.ok for result in project.events(ev.ToolReturned)] == [False, False, True]
    assert (worker.run["status"], worker.run["reason"]) == ("needs_human", "question")
