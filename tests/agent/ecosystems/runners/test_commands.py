"""Getting a command to name its tests, wherever in it the runner stands."""

import json
import subprocess
from pathlib import Path

import msgspec
import pytest

from goalkeep.agent.ecosystems import suites as table
from goalkeep.agent.ecosystems.runners.base import Invocation
from goalkeep.agent.goals.amending import Options, amend
from goalkeep.agent.sandbox.environment import freeze_environment
from support.evidence import attempt, baseline, claim, last_summary, lay_out, results, suite, write
from support.project import GIVE_UP, MEND
from support.trees import plant

needs_node = pytest.mark.needs("node")
SCRIPTS = {
    "test": "tsc && cross-env NODE_ENV=test jest && eslint .",
    "all": "npm run lint && npm run unit",
    "unit": "nyc --reporter lcov mocha",
    "lint": "eslint jest",
    "loop": "npm run loop",
}
NAMED = [
    *("npm test", "npm t", "pnpm test", "yarn -s all", "pnpm run unit -- --grep x", "yarn jest", "npx -y vitest@2 run"),
    *("cd web && npm run check", "pnpm -r check", "pnpm --filter web check", "npm run check -w web", "sh -c 'mocha'"),
    *("yarn workspace web check", "node --test", "node node_modules/jest/bin/jest.js", "CGO_ENABLED=0 go test ./..."),
    *("cargo +nightly test", "cargo nextest run", "hatch run pytest", "python -m unittest", "ctest {report}"),
    *("go -C api test ./...", "cargo --locked t"),
]
UNNAMED = ["npm run lint", "npm run loop", "npm run check", "npm install jest", "! grep -r mocha .", "go vet", "make"]


def test_a_runner_is_found_behind_scripts_and_wrappers(tmp_path):
    plant(tmp_path, {"package.json": json.dumps({"scripts": SCRIPTS})})
    plant(tmp_path, {"web/package.json": '{"scripts": {"check": "node --test"}}', "broken/package.json": "{"})
    assert [command for command in NAMED + UNNAMED if table.names_its_tests(command, tmp_path)] == NAMED


def test_turborepo_is_followed_to_the_scripts_of_its_packages(tmp_path):
    plant(tmp_path, {"web/package.json": '{"scripts": {"test": "vitest", "lint": "eslint"}}'})
    assert table.names_its_tests("turbo run test", tmp_path)
    assert not table.names_its_tests("turbo run lint", tmp_path)


@pytest.mark.parametrize(
    ("command", "run"),
    [
        ("cargo +nightly test -q && cargo clippy -q", "+nightly test --no-fail-fast|clippy -q"),
        ("cargo --color never t -p test -- --quiet", "--color never t --no-fail-fast -p test --"),
        ("./bin/cargo test", "test --no-fail-fast"),
        ("make -s test", "test --no-fail-fast -p a|test --no-fail-fast -p b"),
        (
            "cargo nextest run --max-fail 2 -p a",
            "nextest run --no-fail-fast --final-status-level=all --failure-output=immediate -p a",
        ),
        ("go test -C bin ./...", "bin: test -json ./..."),
        ("go -C=bin test -failfast", "bin: test -json"),
    ],
)
def test_a_runner_is_given_what_it_needs_to_name_every_test(tmp_path, command, run):
    programs = {
        "bin/cargo": f'#!/bin/sh\necho "$*" >> {tmp_path}/calls',
        "bin/go": f'#!/bin/sh\n[ $1 = list ] || echo "${{PWD##*/}}: $*" >> {tmp_path}/calls',
    }
    plant(tmp_path, {name: (text, 0o755) for name, text in programs.items()})
    plant(tmp_path, {"Makefile": "test: a b\na:\n\tcargo test -p a; false\nb:\n\tcargo test -q -p b\n"})
    invocation = Invocation(command, tmp_path / "scratch", tmp_path)
    table.prepare(invocation)
    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin"} | invocation.env
    subprocess.run(invocation.command, shell=True, cwd=tmp_path, env=env)
    assert (tmp_path / "calls").read_text().splitlines() == run.split("|")


def test_the_users_flags_decide_which_tests_there_are(monkeypatch):
    monkeypatch.setenv("GOFLAGS", "-tags=integration -failfast")
    monkeypatch.setenv("NODE_OPTIONS", "--require /editor/debugger.js --experimental-vm-modules")
    frozen = freeze_environment()
    assert frozen["GOFLAGS"] == "-count=1 -tags=integration"
    assert frozen["NODE_OPTIONS"] == "--experimental-vm-modules"


UNITTEST = """
    import unittest, numbers_lib

    class Numbers(unittest.TestCase):
        def test_five(self):
            self.assertEqual(numbers_lib.double(5), 10)
    """


@pytest.mark.parametrize(
    ("recipe", "named"), [("PYTHONPATH=. python -m unittest -f unit", 1), ("python -E -m unittest unit", 0)]
)
def test_make_test_is_read_by_name_if_it_names_tests_and_by_its_exit_code_if_not(project, recipe, named):
    lay_out(project, {"unit.py": UNITTEST, "Makefile": f"test:\n\t{recipe}\n"})
    evidence = amend(project.goal(), Options(checks=["make test"])).checks[-1]
    assert attempt(project, msgspec.to_builtins(evidence), MEND)["stamp"] == "REAL"
    assert len(baseline(project)) == named


@needs_node
def test_node_names_its_tests_behind_a_script_that_sets_its_own_options(project):
    tests = """
        const { describe, it } = require("node:test"), assert = require("assert"), { double } = require("./lib");
        describe("double", () => {
            it("doubles", () => assert.equal(double(5), 10));
            it("halves", { todo: true }, () => assert.fail("\\u001b[31mnot yet"));
        });
        """
    scripts = {"test": "NODE_OPTIONS='--no-warnings' node --test lib.test.js && echo linted"}
    files = {"package.json": json.dumps({"scripts": scripts}), "lib.test.js": tests}
    lay_out(project, files | {"lib.js": "exports.double = (n) => n + 2;"})
    leave, mend = (write("lib.js", code) for code in ("process.exit(0);", "exports.double = (n) => n * 2;"))
    assert project.play(claim(leave), claim(mend), evidence=[suite("npm test")])["stamp"] == "REAL"
    assert baseline(project) == {"lib.test.js::double::doubles": "failed", "lib.test.js::double::halves": "skipped"}
    assert [result.state for result in results(project)] == ["missing", "missing", "met"]


@needs_node
def test_jest_is_asked_for_every_test_and_the_project_keeps_its_own_report(project):
    jest = """
        const report = process.argv.find((word) => word.startsWith("--outputFile=")).split("=")[1];
        const test = { ancestorTitles: [], title: process.argv.slice(2, -3).join(" "), status: "passed" };
        const file = { name: process.cwd() + "/a.test.js", status: "passed", assertionResults: [test] };
        require("fs").writeFileSync(report, JSON.stringify({ testResults: [file] }));
        """
    lay_out(project, {"bin/jest.js": jest})
    command = "node bin/jest.js --bail 2 --outputFile $TMPDIR/ours.json --ci -- a && test -s $TMPDIR/ours.json"
    assert attempt(project, suite(command))["stamp"] == "REAL"
    assert baseline(project) == {"a.test.js::--ci --bail=0 --json": "passed"}


def test_go_names_its_tests_behind_make(project, monkeypatch):
    go = """#!/bin/sh
        case "$*" in
          "list -m "*) echo "example.org/shop $PWD" ;;
          "test -json ./...") cat events; exit 1 ;;
        esac"""
    plant(project.root, {"bin/go": (go, 0o755)})
    monkeypatch.setenv("PATH", f"{project.root}/bin:{project.env['PATH']}")
    events = (Path(__file__).parent / "recorded/go/go-1.events").read_text()
    files = {"Makefile": "test:\n\tgo test -failfast ./...\n", "calc/a_test.go": "func TestAdds(", "events": events}
    lay_out(project, files)
    project.play(GIVE_UP, evidence=[suite("make test")])
    assert baseline(project)["calc/a_test.go::TestAdds"] == "passed"
    assert all(line in results(project)[0].output for line in ("got 1, want 2\n", "\nFAIL\texample.org/shop/calc\t"))


CARGO = """#!/bin/sh
    printf '  Running tests/a.rs (a-1)\\nrunning 2 tests\\ntest old ... %s\\ntest new ... ok\\n' "$3"; exit 101"""
ONE_OF_TWO_FAILS = {
    "unit.py": "import unittest\nclass A(unittest.TestCase):\n def test_old(self): assert 0\n def test_new(self): pass",
    "a.test.js": 'const { it } = require("node:test"); it("old", () => { throw 1 }); it("new", () => {});',
}


@pytest.mark.parametrize(
    ("command", "summary"),
    [
        ("python -m unittest unit && exit 3", "1/1 pass; the command failed (exit 3)"),
        pytest.param("node --test a.test.js && exit 3", "1/1 pass; the command failed (exit 3)", marks=needs_node),
        ("cargo test FAILED && exit 3", "1/1 pass; the command failed (exit 3)"),
        ("cargo test FAILED && true", "1/1 pass"),
        ("cargo test ok && true", "2/2 pass; the command failed (exit 101)"),  # no test accounts for that
        ("cargo test ok || true", "2/2 pass"),
    ],
)
def test_an_excused_failure_excuses_only_its_runners_exit_code(project, monkeypatch, command, summary):
    plant(project.root, {"bin/cargo": (CARGO, 0o755)})
    monkeypatch.setenv("PATH", f"{project.root}/bin:{project.env['PATH']}")
    lay_out(project, ONE_OF_TWO_FAILS)
    project.play(GIVE_UP, evidence=[suite(command, may_fail=["*old"])])
    assert last_summary(project) == summary
