"""What a sentence takes from its project: goalkeep.toml, the tests and the guards."""

import os

import pytest

from goalkeep.agent.ecosystems.table import find_guards
from goalkeep.agent.files.policy.guarding import PATH_CLASSES
from goalkeep.agent.files.policy.rules import Policy
from goalkeep.agent.goals.amending import Options
from goalkeep.agent.goals.reading import GoalReader
from goalkeep.store.errors import UserError
from goalkeep.store.settings import Settings

RUFF = "ruff check --no-fix ."


@pytest.fixture
def write(tmp_path):
    def files(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)

    return files


@pytest.fixture
def read(tmp_path, write):
    write({".git/HEAD": "", "go.mod": ""})

    def goal(defaults, *checks, folder=".", like=None, say=print):
        write({"goalkeep.toml": defaults})
        return GoalReader(Settings(), Options(checks), tmp_path / folder, like, say).sentence("Add a flag").goal

    return goal


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"pyproject.toml": "[project]\ndependencies = ['ruff', 'mypy']"}, []),
        ({"pyproject.toml": "[tool.ruff.lint]\n[tool.black]"}, [RUFF, "black --check ."]),
        ({"ruff.toml": "[format]"}, [RUFF, "ruff format --check ."]),
        ({".pre-commit-config.yaml": "- id: ruff-format\n# - id: mypy"}, [RUFF, "ruff format --check ."]),
        ({".github/workflows/ci.yml": "run: mypy src", "src/a.py": ""}, ["mypy src"]),
        ({"setup.cfg": "[mypy]\nstrict = true\n[other]\nfiles = a"}, ["mypy ."]),
        ({"mypy.ini": "[mypy]\nfiles = lib"}, ["mypy"]),
        ({"pyrightconfig.json": "{}"}, []),
        ({"pyrightconfig.json": "{}", "uv.lock": 'name = "pyright"'}, ["uv run pyright"]),
        ({"pyproject.toml": "[tool.ruff"}, []),
        ({"package.json": '{"scripts": {"lint": "eslint", "build": "tsc"}}', "yarn.lock": ""}, ["yarn run lint"]),
        ({"Cargo.toml": ""}, ["cargo fmt --check"]),
        ({"go.mod": ""}, ["go vet ./..."]),
    ],
)
def test_a_guard_is_a_tool_that_is_configured_and_installed(tmp_path, monkeypatch, write, files, commands):
    write(dict.fromkeys([".venv/bin/ruff", ".venv/bin/black", "bin/mypy", "bin/cargo-fmt"], "") | files)
    monkeypatch.setenv("PATH", os.fspath(tmp_path / "bin"))
    assert list(find_guards(tmp_path).values()) == commands


@pytest.mark.parametrize(
    ("defaults", "checks", "required"),
    [
        ("", [], ["go test ./...", "go vet ./..."]),
        ("", ["true"], ["true"]),
        (
            'success_evidence = "It is logged"',
            [],
            ["It is logged", "go test ./...", "go vet ./..."],
        ),
        ('success_evidence = {run = "make all"}', ["true"], ["make all", "true"]),
        ('success_evidence = {id = "go-vet", run = "vet", guard = true}', [], ["vet", "go test ./..."]),
    ],
)
def test_tests_and_guards_are_found_unless_a_check_is_named(read, defaults, checks, required):
    assert [item.subject for item in read(defaults, *checks).required] == [*required, "Add a flag"]


def test_the_defaults_hold_in_a_folder_below_the_root(read, write):
    write({"part/go.mod": ""})
    assert read("budget.usd = 2", folder="part").budget.usd == 2


def test_another_like_takes_their_place(read, write, tmp_path):
    write({"mine.toml": "budget.steps = 7"})
    assert read('constraints = "Keep it"', like=tmp_path / "mine.toml").constraints == ()


@pytest.mark.parametrize("defaults", ['sandbox = "off"', 'workspace = ".."', "budget.usd = 0", "oops"])
def test_what_they_may_not_say_is_refused_by_name(read, defaults):
    with pytest.raises(UserError, match=r"goalkeep\.toml: "):
        read(defaults)


def test_the_reach_that_they_grant_is_said(read):
    said = []
    read('allow.env = "DB"\nsuccess_evidence = {id = "live", run = "true", network = true}', say=said.append)
    assert said == [
        "From goalkeep.toml, the new check `live` reaches outside the workspace: the network",
        "From goalkeep.toml, variable allowed: DB",
    ]


def test_no_worker_may_write_them(read):
    assert not Policy(read(""), PATH_CLASSES).protection("goalkeep.toml", existed=False).signable
