import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goalkeep.agent.ecosystems.table import find_test_commands
from goalkeep.agent.goals.amending import Options
from goalkeep.agent.goals.file import load_goal, parse_goal
from goalkeep.agent.goals.reading import GoalReader
from goalkeep.agent.goals.template import commented_goal
from goalkeep.store.settings import Settings

PYTEST = "python -m pytest -q"


def npm(script):
    return json.dumps({"scripts": {"test": script}})


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"tests/unit/test_a.py": ""}, [PYTEST]),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, ["uv run pytest -q"]),
        ({"package.json": npm("vitest run")}, ["npm test"]),
        ({"package.json": "\ufeff" + npm("jest"), "pnpm-lock.yaml": ""}, ["pnpm test"]),
        ({"package.json": npm('echo "Error: no test specified" && exit 1')}, []),
        ({"package.json": "{"}, []),
        ({"Cargo.toml": "", "tests/test_cli.py": ""}, ["cargo test", PYTEST]),
        ({"go.mod": "", "Makefile": "lint check: deps\n\ttrue\n"}, ["go test ./...", "make check"]),
        ({"Makefile": "test := 1\nall:\n\ttrue\n"}, []),
        ({"pyproject.toml": "[project]"}, []),
    ],
)
def test_the_projects_test_command_is_found(project, tmp_path, files, commands):
    for name, content in files.items():
        (tmp_path / "other" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "other" / name).write_text(content)
    assert find_test_commands(tmp_path / "other") == commands


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/__init__.py": "", "tests/test_a.py": "TestCase"}, "python3 -m unittest"),
        ({"test_a.py": "TestCase", "tests/test_b.py": "TestCase"}, "pytest -q"),
        ({"test_a.py": "TestCase", "test_b.py": "def test_b(): ..."}, "pytest -q"),
    ],
)
def test_with_no_pytest_unittest_is_taken_if_it_would_miss_no_file(tmp_path, monkeypatch, files, command):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "tests").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert find_test_commands(tmp_path) == [command]


def draft_goal(objective, options, workspace):
    return GoalReader(Settings(), options, workspace).draft(objective)


def test_init_writes_the_goal_that_a_one_line_run_would_use_and_never_replaces_one_unasked(project):
    flags = ("--usd", "$100", "--timeout", "10m", "--may-fail", "*::test_two", "--unprotect", "./pyproject.toml")
    assert PYTEST in project.cli("init", "double() doubles", *flags).stderr
    options = Options([PYTEST], usd=100, timeout=600, may_fail=["*::test_two"], unprotect=["./pyproject.toml"])
    one_line = draft_goal("double() doubles", options, project.workspace)
    written = load_goal(project.workspace / "goal.toml", project.root)
    assert written == one_line
    assert [item.kind for item in written.required] == ["tests", "judge"]

    assert "--force" in project.refusal("init", "Something else")
    assert "double() doubles" in project.read("goal.toml")


def test_with_no_test_command_init_says_so_and_the_goal_needs_a_sign_off(project):
    (project.workspace / "tests" / "test_numbers.py").unlink()
    assert "no test command was found" in project.cli("init", "The README explains double()").stderr
    assert load_goal(project.workspace / "goal.toml", project.root).needs_signoff


TEXT = st.text(st.sampled_from("a \"'\\\n\r\t#[]{}=\x1b\x7fé😀"), max_size=12).filter(str.strip)


@settings(max_examples=60)
@given(objective=TEXT, check=TEXT)
def test_any_text_stays_text_in_the_written_goal(tmp_path, objective, check):
    goal = draft_goal(objective, Options([check]), tmp_path)
    assert parse_goal(commented_goal(goal), tmp_path) == goal


def test_every_commented_example_works_when_it_is_uncommented(tmp_path):
    text = commented_goal(draft_goal("double() doubles", Options([PYTEST]), tmp_path))
    for start in ("escalate_at =", "may_fail =", "new =", "timeout =", "write =", "add =", "except =", '"Keep'):
        assert f"# {start}" in text
        text = text.replace(f"# {start}", start)
    goal = parse_goal(text, tmp_path)
    assert goal.constraints
    assert goal.escalate_at
    assert goal.checks[0].new
    assert goal.protect.lifted
