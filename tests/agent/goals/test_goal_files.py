"""A goal file as people save and type it reads as the clean one does, or is refused with a cause and a remedy."""

import json
import os
import re
from decimal import Decimal
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goalkeep.agent.goals.file import dump_goal, load_goal, make_goal, parse_goal
from goalkeep.store.errors import UserError
from goalkeep.store.goal.contract import Allow, Budget, DeclaredTool, Evidence, Goal, Models, Protect, Stuck, Threshold

HEAD = 'objective = "Réparer double()"\n'
CLEAN = HEAD + '\n[[success_evidence]]\nrun = "make check"\n'
TOOL = {
    "name": "pay",
    "description": "Pay a fee",
    "params": {"case": {"type": "string"}},
    "argv": ["python", "office.py", "{case}"],
}


@pytest.fixture
def load(tmp_path):
    def loaded(content, name="goal.toml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_goal(tmp_path / name, tmp_path)

    return loaded


def made(evidence=({"run": "true"},), **fields):
    return make_goal({"objective": "Do it", "success_evidence": list(evidence), **fields}, Path("/w"), Path("/w"))


def refusal(action, *arguments, **fields):
    with pytest.raises(UserError) as raised:
        action(*arguments, **fields)
    message = str(raised.value)
    assert "\n" not in message
    assert len(message) < 600
    return message


AS_JSON = json.dumps({"objective": "Réparer double()", "success_evidence": [{"run": "make check"}]})


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), "goal.toml"),
        (CLEAN.replace("\n", "\r"), "goal.toml"),
        (CLEAN.replace("[[success_evidence]]", "[success_evidence]"), "goal.txt"),
        (HEAD + 'success_evidence = [{ run = "make check" }]', "goal"),
        ('done_condition = "All success_evidence observed"\nescalate_at = ""\n' + CLEAN, "goal.toml"),
        ('sandbox = "Auto "\nreview = "true"\nconfidence_floor = "80%"\n' + CLEAN, "goal.toml"),
        ("\ufeff" + AS_JSON, "GOAL.JSON"),
        (AS_JSON, "goal.txt"),
        (AS_JSON[:-1] + ', "budget": {"tokens": null}, "constraints": null}', "goal.json"),
    ],
)
def test_a_file_as_it_is_really_saved_reads_as_the_clean_one(load, content, name):
    assert load(content, name) == load(CLEAN)


@pytest.mark.parametrize(
    ("cap", "typed", "meant"),
    [
        *[("usd", typed, Decimal("0.4")) for typed in ('"$0.40"', '"0,40"', '"0.40 USD"', '"$ .4"', "0.4", "4e-1")],
        ("usd", '"$1,250.50"', Decimal("1250.5")),
        ("usd", "1.125", Decimal("1.125")),
        ("usd", "5.000", 5),
        *[("tokens", typed, 200_000) for typed in ('"200k"', '"0.2M"', '"200,000"', '"200 000"', "200_000", "2e5")],
        *[("minutes", typed, 90) for typed in ('"90m"', '"1h 30m"', '"1.5 hours"', '"5400s"', '"90"', "90.0")],
    ],
)
def test_amounts_are_read_as_people_type_them(load, cap, typed, meant):
    assert getattr(load(f"{CLEAN}[budget]\n{cap} = {typed}").budget, cap) == meant


@pytest.mark.parametrize("cap", ["usd", "tokens", "minutes", "steps", "tool_calls", "iterations"])
@pytest.mark.parametrize(
    "typed", ["nan", "inf", "-inf", "-1", "0", "1e99", "true", '"lots"', '""', "[5]", "2026-01-01"]
)
def test_no_cap_can_be_lifted_by_a_value_that_is_no_amount(load, cap, typed):
    assert f"budget.{cap}" in refusal(load, f"{CLEAN}[budget]\n{cap} = {typed}")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (CLEAN + "[budjet]\nusd = 1", "unknown key `budjet`; did you mean `budget`?"),
        (CLEAN + "may-fail = []", "did you mean `may_fail`?"),
        (CLEAN + 'constraints = ["x"]', "it belongs at the top of the file"),
        ("usd = 1\n" + CLEAN, "it belongs in `budget`"),
        (CLEAN + '[budget]\nusd = "1,500"', "it could be 1500 or 1.500"),
        (CLEAN + "[budget]\ntokens = 200.000", "write 200000 for thousands"),
        (CLEAN + "[budget]\nsteps = 2.5", "whole number"),
        (CLEAN + '[budget]\nusd = "€5"', "in US dollars"),
        (CLEAN + "[budget]\nusd = $5", 'at `usd = $5`. Put the value in "quotes"'),
        (CLEAN + "[budget]\nminutes = 30m\n", 'Put the value in "quotes"'),
        (CLEAN + "[budget]\nusd = 0,40\n", "with a point"),
        (CLEAN + "hidden = True\n", "lower case"),
        (CLEAN + 'expect = "\\d+ passed"\n', "'single quotes'"),
        (CLEAN + 'expect = "\\bok"\n', "backspace"),
        (CLEAN + 'run = "again"\n', "given twice"),
        ("objective = “Fix it”\n", "straight quotes"),
        ("objective: Fix it\n", "not YAML"),
        (f"```toml\n{CLEAN}```", "Markdown fence"),
        ('{"objective": "a",\n}', "comma"),
        ('{"objective": "a", "objective": "b"}', "given twice"),
        ('{"objective": "\\ud800", "success_evidence": "x"}', "broken character"),
        ('review = "maybe"\n' + CLEAN, 'review: expected true or false, not "maybe"'),
        ("budget = 5\n" + CLEAN, "budget: expected a table"),
        ("objective = 5\nsuccess_evidence = 'x'", "objective: expected text"),
        (HEAD, "lacks the key `success_evidence`"),
        ("# nothing yet\n", "goalkeep init"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (CLEAN.encode("latin-1"), "save it as UTF-8"),
        (CLEAN + "# " + "é" * 140_000, "256 KB"),
        ("objective = " + "[" * 50_000, "nested too deeply"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_a_bad_file_is_refused_with_its_name_cause_and_remedy(load, content, named):
    message = refusal(load, content)
    assert named in message
    assert "goal.toml: " in message


@pytest.mark.parametrize(
    ("evidence", "named"),
    [
        ({}, "exactly one of"),
        ({"run": "a", "tests": "b"}, "it has tests and run"),
        ({"run": " "}, "`run` is empty"),
        ({"run": "a", "may_fail": ["x"]}, "`may_fail` does not apply to `run`"),
        ({"judge": "It is so", "hidden": True}, "`hidden` does not apply"),
        ({"run": "a", "expect": "("}, "not a valid regular expression"),
        ({"absent": "a{99999999999999999999}"}, "not a valid regular expression"),
        ({"absent": "TODO|"}, "never absent"),
        ({"absent": "x", "paths": ["../other"]}, "inside the workspace"),
        ({"file": "dist/*.whl"}, "one path, not a pattern"),
        ({"metric": "a"}, "needs `min`, `max` or both"),
        ({"metric": "a", "min": 2, "max": 1}, "min no greater than max"),
        ({"metric": "a", "min": float("nan")}, ".min"),
        ({"run": "a", "timeout": "2d"}, "timeout must be at most 86,400"),
        ({"tests": "a", "new": -1}, "new must be 0 or more"),
        ({"run": "a", "id": "@review"}, "does not start with @"),
        ({"run": "a", "reads": ["~no-such-user-here/x"]}, "leads nowhere"),
    ],
)
def test_evidence_that_could_not_mean_what_it_says_is_refused(evidence, named):
    assert named in refusal(made, [evidence])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"evidence": []}, "success_evidence is empty"),
        ({"evidence": [{"id": "a", "run": "x"}, {"id": "a ", "run": "y"}]}, "`a` is taken twice"),
        ({"evidence": [{"id": "suite", "run": "x"}], "done_condition": ["suit"]}, "did you mean `suite`?"),
        ({"done_condition": []}, "done_condition is empty"),
        ({"confidence_floor": 80}, "from 0 to 1"),
        ({"on_refusal": "und"}, "did you mean `undo`?"),
        ({"allow": {"tools": ["shel"]}}, "did you mean `shell`?"),
        ({"allow": {"tools": ["fetch"]}}, "names no host"),
        ({"allow": {"domains": ["https://example.org/"]}}, "is not a host"),
        ({"allow": {"domains": ["example.org:8080"]}}, "is not a host"),
        ({"allow": {"env": ["ANTHROPIC_API_KEY"]}}, "never see"),
        ({"allow": {"env": ["TOKEN=1"]}}, "only the name"),
        ({"allow": {"write": ["src\\lib"]}}, "not a backslash"),
        ({"protect": {"add": ["*.{js,ts}"]}}, "each pattern by itself"),
        ({"protect": {"add": ["# secrets"]}}, "would match nothing"),
        ({"stuck": {"repetition": {"alert": 9}}}, "alert (9) must be less than stop (5)"),
        ({"tools": [TOOL, TOOL]}, "`pay` is taken twice"),
    ],
)
def test_a_field_that_would_quietly_do_nothing_is_refused(fields, named):
    assert named in refusal(made, **fields)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"name": "shell"}, "a built-in tool has that name"),
        ({"name": "pay fee"}, "a name is 1 to 64"),
        ({"description": ""}, "`description` is empty"),
        ({"argv": []}, "each argument apart"),
        ({"argv": "python office.py {case}"}, "each argument apart"),
        ({"effect": "./paid.sh {case}"}, "effect must list"),
        ({"argv": ["pay", "{csae}"]}, "did you mean `case`?"),
        ({"argv": ["{case}"]}, "run as code"),
        ({"argv": ["sh", "-c", "pay {case}"]}, "run as code"),
        ({"effect": ["env", "python3", "-c", "print('{case}')"]}, "run as code"),
        ({"params": {"case": "string"}}, "params.case: expected a table"),
        ({"params": {"case": {"type": "text"}}}, "not valid JSON Schema"),
        ({"params": {"case": {"type": "string", "pattern": "("}}}, "not valid JSON Schema"),
        ({"params": {"case": {"tpye": "string"}}}, "did you mean `type`?"),
        ({"params": {"case": {"$ref": "#/other"}}}, "write the schema out"),
        ({"requires": ["filed"]}, "requires: unknown name `filed`"),
        ({"trust_after": 2}, "needs `irreversible = true`"),
    ],
)
def test_a_bad_tool_definition_is_refused(change, named):
    assert named in refusal(made, tools=[TOOL | change])


def test_a_hundred_pieces_of_evidence_is_the_limit():
    assert len({item.id for item in made(["It is so"] * 100).success_evidence}) == 100
    assert "101 entries, and the limit is 100" in refusal(made, ["It is so"] * 101)


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs /dev/zero")
def test_a_file_with_no_end_is_refused_at_the_limit():
    assert "256 KB" in refusal(load_goal, Path("/dev/zero"), Path("/w"))


def test_a_hidden_checks_derived_id_gives_nothing_away():
    assert made([{"run": "check --answer 42", "hidden": True}]).success_evidence[0].id == "run"


def test_a_threshold_that_is_left_out_keeps_its_default():
    assert made(stuck={"repetition": {"stop": 9}}).stuck.repetition == Threshold(3, 9)


def test_patterns_may_be_written_as_a_shell_has_them():
    goal = made(allow={"write": ["./src/", "/w/docs/*.md", "!./src/vendor", " *.py", "."]})
    assert goal.allow.write == ("/src/", "/docs/*.md", "!/src/vendor", "*.py", "/**")


def test_paths_are_frozen_from_the_goal_files_folder(tmp_path):
    (tmp_path / "goals").mkdir()
    file = tmp_path / "goals" / "goal.toml"
    file.write_text(f'workspace = "../app"\n{CLEAN}reads = ["held-out"]')
    goal = load_goal(Path(os.path.relpath(file)), Path("/elsewhere"))
    assert Path(goal.workspace) == tmp_path.resolve() / "app"
    assert goal.success_evidence[0].reads == (str(tmp_path.resolve() / "goals" / "held-out"),)


def test_a_dumped_goal_reads_back_the_same():
    goal = made(
        [{"tests": "pytest", "may_fail": "a::*", "new": 1}, {"metric": "m", "max": 0.5}, 'Say "yes"\\\nor no'],
        budget={"usd": "$0.123456", "tokens": "1M", "minutes": "20s"},
        protect={"except": "./tests"},
        tools=[TOOL | {"effect": ["test", "-e", "{case}"], "irreversible": True, "trust_after": 2}],
        stuck={"stalling": {"stop": 7}},
    )
    assert parse_goal(dump_goal(goal), Path("/elsewhere")) == goal


STRUCTS = (Goal, Evidence, DeclaredTool, Budget, Allow, Protect, Models, Stuck, Threshold)
KEYS = sorted({field.encode_name for struct in STRUCTS for field in msgspec.structs.fields(struct)})
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=15)
@given(VALUES)
def test_any_value_under_any_key_gives_a_goal_or_a_message_and_never_a_crash(value):
    for struct in STRUCTS[:-1]:
        for field in msgspec.structs.fields(struct):
            entry = {field.encode_name: value}
            fields = {
                Goal: entry,
                Evidence: {"success_evidence": [{"metric": "m", "min": 0} | entry]},
                DeclaredTool: {"tools": [TOOL | entry]},
            }.get(struct, {struct.__name__.lower(): entry})
            try:
                goal = made(**fields)
            except UserError as error:
                assert str(error)
            else:
                assert msgspec.json.decode(msgspec.json.encode(goal), type=Goal) == goal


def test_the_manuals_goals_are_valid():
    page = (Path(__file__).parents[3] / "docs" / "goals.md").read_text()
    goals = re.findall(r"```toml\n(objective.*?)```", page, re.DOTALL)
    assert goals
    assert all(parse_goal(text, Path("/w")).checks for text in goals)


def test_the_command_exits_2_with_one_line_and_logs_nothing(project):
    message = project.refusal("run", project.goal_file(budjet={"usd": 1}))
    assert message.count("\n") == 1
    assert "did you mean `budget`?" in message
    assert not project.log.query("select * from events")
