"""The commented `goal.toml` that `init` writes."""

import json
from collections.abc import Sequence

from ...store.goal.contract import Evidence, Goal

_NO_CHECK = """\
# No test command was found. Without a check that code decides, the run ends in your sign-off.
# [[success_evidence]]
# run = "./check.sh"
"""


def commented_goal(goal: Goal, other_commands: Sequence[str] = ()) -> str:
    """For a goal that was made from a sentence: checks, the objective as `judge` evidence, and a budget."""
    budget = goal.budget
    evidence = [_evidence(item) for item in goal.success_evidence]
    if not goal.checks:
        evidence.append(_NO_CHECK)
    others = "".join(f"# Also found here: {command}\n" for command in other_commands)
    proof = "\n".join(evidence)
    return f"""\
# Try this goal with `goalkeep lint`, price it with `goalkeep estimate`, and start it with `goalkeep run`.
# A run freezes it: later edits to this file change nothing until `goalkeep replan`.

# What is true at the end, said so that a stranger could tell whether it is.
objective = {_toml(goal.objective)}

# What must stay true on the way. The reviewer checks the diff against these before a success.
constraints = [
    # "Keep the public API",
    # "No new dependencies",
]

# When to stop and ask you.
# escalate_at = "The fix needs a schema migration"

# The project's folder, from this file.
workspace = "."

# The proof. goalkeep checks it all itself, and nothing that the worker says counts.
# The kinds are tests, run, metric, file, absent, judge and human.
{others}
{proof}
# The run ends at the first cap that it reaches.
[budget]
usd = {budget.usd.normalize():f}
minutes = {budget.minutes:g}
steps = {budget.steps}  # calls of the worker model
tool_calls = {budget.tool_calls}
iterations = {budget.iterations}  # claims to have finished

[allow]
# write = ["src/"]  # by default, all that is not protected
{_setting("hosts", goal.allow.hosts, '["packages", "localhost:5432"]', "what commands and checks may connect to")}

# The existing tests, their configuration and this file are protected already.
[protect]
# add = ["migrations/"]
{_setting("except", goal.protect.lifted, '["pyproject.toml"]', "protected paths that the worker may change")}
"""


def _evidence(item: Evidence) -> str:
    lines = ["[[success_evidence]]", f"id = {_toml(item.id)}", f"{item.kind} = {_toml(item.subject)}"]
    if item.tests:
        lines += [
            _setting("may_fail", item.may_fail, '["tests/test_slow.py::*"]', "tests that need not pass"),
            "# new = 1  # asks for a new test that fails on today's code",
        ]
    if item.or_exit_code:
        lines.append("or_exit_code = true  # if it names no test, its exit code decides")
    if item.command:
        timeout = item.timeout if item.timeout != Evidence().timeout else None
        lines.append(_setting("timeout", timeout, f"{item.timeout:g}", "seconds"))
    else:
        lines.insert(0, "# A second model reads the diff and judges this: passing checks may say nothing about it.")
    return "\n".join(lines) + "\n"


def _setting(key: str, value: object, example: str, meaning: str) -> str:
    return f"{key} = {_toml(value)}  # {meaning}" if value else f"# {key} = {example}  # {meaning}"


def _toml(value: object) -> str:
    """A value as TOML. A JSON string, number or list is also valid TOML, once DEL is escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
