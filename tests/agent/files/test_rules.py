"""Which changes are forbidden, with no run around them."""

import json
from pathlib import Path

import pytest

from goalkeep.agent.ecosystems.project_files import ProjectFiles
from goalkeep.agent.files.path_classes import is_dot_env
from goalkeep.agent.files.policy.added_lines import keeps_every_line, only_adds
from goalkeep.agent.files.policy.guarding import PATH_CLASSES
from goalkeep.agent.files.policy.rules import Policy
from goalkeep.agent.files.policy.scripts import guarded_paths
from goalkeep.store.goal.contract import Allow, DeclaredTool, Evidence, Goal, Protect


def goal(command="true", **fields):
    return Goal(objective="Mend it", workspace="/project", success_evidence=(Evidence(run=command),), **fields)


def why_refused(path, *, existed=True, only_adds=False, by_check=False, **fields):
    return Policy(goal(**fields), PATH_CLASSES).why_refused(
        path, existed=existed, only_adds=lambda: only_adds, by_check=by_check
    )


@pytest.mark.parametrize(
    "path",
    [
        *("conftest.py", "tests/deep/conftest.py", "pytest.ini", "pyproject.toml", "Makefile", "web/package.json"),
        *("Cargo.toml", ".cargo/config.toml", "vitest.config.mts", "src/sitecustomize.py", "pytest.py"),
        *("pytest/__main__.py", "pytest", "x.dist-info/entry_points.txt", ".git/config", "sub/.git", ".venv"),
        *("node_modules/x/index.js", "odd\nfolder/conftest.py", ".envrc", "lib/CMakeLists.txt"),
    ],
)
def test_configuration_is_protected_whether_it_is_new_or_old(path):
    assert why_refused(path, existed=False)
    assert why_refused(path, only_adds=True)


@pytest.mark.parametrize(
    "path", ["tests/data/x.json", "a/test_x.py", "x_test.go", "src/x.test.ts", "a/__snapshots__/x", "tests/odd\nname"]
)
def test_a_test_file_may_be_new_or_grow_but_not_change(path):
    assert why_refused(path)
    assert not why_refused(path, existed=False)
    assert not why_refused(path, only_adds=True)


@pytest.mark.parametrize(
    "path", ["src/lib.py", "contest.py", "latest/x.py", "src/pytest.py", "pytest.log", ".gitignore", "tests", "a\nb/\n"]
)
def test_other_files_are_free_to_change(path):
    assert why_refused(path) is None


def test_the_goal_narrows_adds_and_lifts():
    narrow = Allow(write=("src/**", "!src/api.py"))
    assert why_refused("src/x.py", allow=narrow) is None
    assert why_refused("src/api.py", allow=narrow) == why_refused("notes", allow=narrow) == "outside allow.write"
    assert why_refused("notes", allow=narrow, by_check=True) is None
    assert why_refused("docs/x", protect=Protect(add=("docs/",)), only_adds=True) == "protected by the goal"
    assert why_refused("tests/test_x.py", protect=Protect(lifted=("tests/**",))) is None
    assert why_refused(".git/config", protect=Protect(lifted=("**",)))


@pytest.mark.parametrize(
    ("new", "kept"), [("aba", True), ("xaxbxax", True), ("ab", False), ("aab", False), ("", False)]
)
def test_every_old_line_must_stay_in_its_order(new, kept):
    assert keeps_every_line("aba", new) == kept


@pytest.mark.parametrize(
    ("old", "new", "is_addition"),
    [
        ("from calc import add", "from calc import add, double", True),
        ("from calc import add  # noqa", "from calc import double as twice, add  # noqa", True),
        ("from calc import add", "from calc import (\n    add,\n    double,\n)", True),
        ("import os", "import os, sys", True),
        ("import { add } from './calc';", "import {\n  add,\n  double\n} from './calc';", True),
        ("import calc from './calc'", "import calc, { double } from './calc'", True),
        ('const { add } = require("./calc");', 'const { add, double } = require("./calc");', True),
        ("use calc::add;", "use calc::{add, double};", True),
        ("from calc import add", "from calc import add, sum", False),
        ("from calc import add", "from calc import add, fake as add", False),
        ("from calc import add", "from fakes import add, double", False),
        ("from calc import add, halve", "from calc import add, double, triple", False),
        ("from calc import add", "from calc import add, double; add = max", False),
        ("from calc import add", "from calc import *", False),
    ],
)
def test_a_name_added_to_an_import_is_an_addition_if_it_is_new_to_the_file(old, new, is_addition):
    before, after = (f"{head}\nassert add(2, 3) == sum([2, 3])".encode().splitlines() for head in (old, new))
    assert only_adds(before, after) == is_addition


def test_examples_of_secrets_are_not_secrets():
    assert all(map(is_dot_env, [".env", ".env.local", ".envrc", ".env.production", ".env.distribution"]))
    assert not any(map(is_dot_env, [".env.example", ".env.local.sample", ".env-template", "env.py"]))


FILES = {
    "Makefile": "test: build\n\t@$(PYTHON) run_tests.py\nbuild:\n\t./ci/build.sh\nother:\n\tsh other.sh\n",
    "package.json": json.dumps({"scripts": {"test": "node check.js"}}),
    "sub/Makefile": "all:\n\tsh inner.sh\n",
    "ci/build.sh": "python app.py\npython verify.py\n",
    **dict.fromkeys(["run_tests.py", "other.sh", "check.js", "app.py", "verify.py", "sub/inner.sh", "data.txt"], ""),
}
PROJECT = ProjectFiles(Path("/project"), FILES.keys, FILES.get)


@pytest.mark.parametrize(
    ("command", "guarded"),
    [
        ("python app.py data.txt", ["app.py"]),
        ("X=1 timeout 5 python3 -X dev -u /project/app.py 2>&1 | tail", ["app.py"]),
        ("uv run --with rich app.py", ["app.py"]),
        ("python -m verify", ["verify.py"]),
        ("bash -ec 'cd sub && ./inner.sh'", ["sub/inner.sh"]),
        ("make -j 2 test", ["Makefile", "ci/build.sh", "run_tests.py", "verify.py"]),
        ("make -C sub", ["sub/Makefile", "sub/inner.sh"]),
        ("npm test", ["check.js"]),
        ("grep -q python app.py && cat data.txt", []),
        ("echo 'open quote", []),
    ],
)
def test_the_scripts_that_a_check_runs_are_found_but_not_the_program_that_they_test(command, guarded):
    assert sorted(guarded_paths(goal(command), None, PROJECT)) == guarded


def test_a_tools_script_and_the_goal_file_are_guarded():
    tool = DeclaredTool(name="pay", description="Pay", argv=("python", "app.py"), effect=("sh", "other.sh"))
    assert set(guarded_paths(goal(tools=(tool,)), "/project/g.toml", PROJECT)) == {"app.py", "other.sh", "g.toml"}


def protections(paths, **fields):
    """For each path, whether a change is free, left to a sign-off or refused."""
    made = goal("sh other.sh", **fields)
    policy = Policy(made, PATH_CLASSES, guarded_paths(made, "/project/g.toml", PROJECT))
    found = (policy.protection(path, existed=True) for path in paths.split())
    return {"free" if each is None else "signed" if each.signable else "refused" for each in found}


def test_a_signoff_covers_the_defaults_but_not_what_a_tool_would_run():
    assert protections("other.sh package.json Makefile tests/a.py", on_refusal="signoff") == {"signed"}
    assert protections("g.toml .git/config .env node_modules/a.js", on_refusal="signoff") == {"refused"}
    tools = (DeclaredTool(name="pay", description="Pay", argv=("npm", "test"), effect=("uv", "run", "make", "other")),)
    assert protections("check.js package.json .npmrc Makefile other.sh pyproject.toml", tools=tools) == {"refused"}


def test_the_settings_of_agents_are_free_only_in_a_plain_run_in_place():
    paths = ".claude/settings.json web/.codex/config.toml .agents/skills/a.md .mcp.json"
    assert protections(paths) == {"free"}
    assert protections(paths, branch=True) == protections(paths, on_refusal="signoff") == {"refused"}


def test_a_setup_protects_all_that_decides_what_it_installs():
    paths = "uv.lock web/pnpm-lock.yaml requirements-dev.txt setup.py data.txt ci/build.sh app.py"
    assert protections(paths) == {"free"}
    assert protections(paths, branch=True, setup="pip install -r data.txt && sh ci/build.sh") == {"signed"}
    assert protections("uv.lock", branch=True, allow=Allow(hosts=("packages",))) == {"signed"}
    assert protections("src/lib.py verify.txt", branch=True, setup="uv sync") == {"free"}
