"""A manifest that asks for what the checks do not have."""

import json
import subprocess

import pytest

from goalkeep.agent.control.grants import granted_goal
from goalkeep.agent.control.replanning import weakenings_of
from goalkeep.agent.ecosystems.ecosystem import Manifest
from goalkeep.agent.ecosystems.node import NODE
from goalkeep.agent.ecosystems.python_requirements import not_installed
from goalkeep.agent.ecosystems.versions import fits_npm_range
from goalkeep.store.log.runs import find_run
from support.evidence import claim, lay_out, write
from support.project import MEND
from support.trees import plant

FIT = ["1.2.3", "^1.0.0", "~1.2", "1.x", "*", "", ">=1.2 <2", "1 - 1.2", "^0.9 || ^1.1", "latest", "npm:@a/b@^1", "<=1"]
MISFIT = ["1.2.4", "^2.0.0", "^1.3", "~1.1.0", "^0.2.3", ">1.2", ">= 1.2.4", "2.x", "github:a/b#v2", "^2.0.0-beta.1"]
LOCKED = "[[package]]\nname = '{}'\nversion = '2'\nsource = {{ {} = '.' }}\n"


def test_ranges_are_read_as_npm_reads_them():
    assert [wanted for wanted in FIT + MISFIT if fits_npm_range("1.2.3", wanted)] == FIT


@pytest.mark.parametrize(
    ("path", "text", "missing"),
    [
        ("requirements.txt", "Some.Lib>=1.1  # for x\n-r more.txt\n-e .\nold", []),
        ("requirements.txt", "some-lib==2.0 \\\n  --hash=sha256:00\nother", ["some-lib==2.0", "other"]),
        ("requirements.txt", "tomli; python_version < '3.11'", []),
        ("pyproject.toml", "[project]\nversion = '2'\ndependencies = ['some_lib<1']", ["some_lib<1"]),
        ("pyproject.toml", "[project.optional-dependencies]\ndocs = ['sphinx', 'some-lib>2']", ["some-lib>2"]),
        ("pyproject.toml", "[dependency-groups]\ndev = ['ruff', {include-group = 'x'}]", ["ruff"]),
        ("pyproject.toml", "[tool.poetry.dependencies]\npython = '^3.9'\nsome-lib = '^1.0'", []),
        ("pyproject.toml", "[tool.poetry.dependencies]\nsome-lib = {version = '^2.0'}", ["some-lib ^2.0"]),
        ("setup.py", "NEEDS = ['some-lib[x]', 'other']\nsetup(name='own', install_requires=NEEDS)", ["other"]),
        ("setup.py", "setup(install_requires=open('needs').readlines())", []),
        ("setup.cfg", "[options]\r\ninstall_requires =\r\n  some-lib\r\n\r\n  other>1\r\nzip_safe = 0", ["other>1"]),
        ("uv.lock", LOCKED.format("some-lib", "registry") + LOCKED.format("for-windows", "registry"), ["some-lib==2"]),
        ("uv.lock", LOCKED.format("some-lib", "editable"), []),
    ],
)
def test_a_new_python_requirement_must_be_installed(path, text, missing):
    installed = json.dumps(["3.12.1", [["some_lib", "1.2"]]])
    assert list(not_installed(Manifest(path, "old", text, lambda _: installed))) == missing


@pytest.mark.parametrize(
    ("path", "entry"),
    [
        ("package-lock.json", '"node_modules/NAME": {\n  "version": "VERSION"\n},\n'),
        ("yarn.lock", '"NAME@^1":\n  version "VERSION"\n'),
        ("yarn.lock", '"NAME@npm:^1":\n  version: VERSION\n'),
        ("pnpm-lock.yaml", "  'NAME@VERSION(peer@1.0.0)':\n"),
        ("bun.lock", '"NAME": ["NAME@VERSION", ""],\n'),
    ],
)
def test_a_lock_file_that_moves_an_installed_package_needs_an_install(tmp_path, path, entry):
    def locking(*packages):
        return "".join(entry.replace("NAME", name).replace("VERSION", version) for name, version in packages)

    def run(command):
        return subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True).stdout

    plant(tmp_path, {f"node_modules/{name}/package.json": '{"version": "1.0.0"}' for name in ("@a/b", "two", "stale")})
    before = locking(("@a/b", "1.0.0"), ("two", "1.0.0"), ("stale", "1.5.0"))
    after = locking(("@a/b", "1.1.0"), ("two", "1.0.0"), ("two", "2.0.0"), ("stale", "1.5.0"), ("absent", "1.0.0"))
    assert list(NODE.not_installed(Manifest(path, before, after, run))) == ["@a/b@1.1.0"]


def asking_for(project, wanted, *work):
    files = {"web/package.json": '{"dependencies": {"lib": "1.0.0"}}', "package.json": "{}"}
    lay_out(project, files | {"node_modules/lib/package.json": '{"version": "1.0.0"}'})
    change = write("web/package.json", json.dumps({"dependencies": {"lib": wanted}}))
    return project.play(claim(change, *work), protect={"except": ["package.json"]})


@pytest.mark.parametrize("work", [[MEND], []], ids=["passing", "failing"])
def test_an_upgrade_that_nothing_installed_asks_for_packages_and_that_weakens_nothing(project, work):
    assert "lib@^2" in asking_for(project, "^2", *work)["message"]
    run = find_run(project.log, "last")
    goal = granted_goal(run)
    assert (goal.allow.hosts, goal.setup) == (("packages",), "npm install --no-package-lock")
    assert weakenings_of(run, goal) == []


def test_a_range_that_the_installed_version_fits_needs_no_install(project):
    assert asking_for(project, "^1", MEND)["stamp"] == "REAL"


def test_python_is_asked_what_it_has(project):
    run = project.play(claim(MEND, write("requirements.txt", "pytest\npackaging>=9999\n")))
    assert "ask for packaging>=9999, which" in run["message"]
