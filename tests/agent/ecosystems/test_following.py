"""Following a command to the files that it runs."""

import json
from pathlib import Path

import pytest

from goalkeep.agent.ecosystems.following import Trace
from goalkeep.agent.ecosystems.project_files import ProjectFiles

MAKEFILE = """\
NODE ?= node # or bun
SUITES = unit \\
  nested

.PHONY: all
all: $(SUITES)
unit other: ; @$(NODE) check.js
nested:
\tcd api && true

\t-$(MAKE) -C web
check-%: t.sh
\tsh $<
"""
FILES = {
    "Makefile": MAKEFILE,
    "package.json": json.dumps({"scripts": {"test": "node check.js", "all": "run-s t* all", "up": "cd x; npm run up"}}),
    "web/Makefile": "test:\r\n\tnpm t\r\n",
    "web/package.json": "\ufeff" + json.dumps({"name": "@shop/web", "scripts": {"test": "cross-env A=1 sh t.sh"}}),
    "api/package.json": json.dumps({"scripts": {"pretest": "node lint.js", "test": "node app.js"}}),
    "justfile": "set quiet\nship:\n  sh web/t.sh\ntest *args='': lint\n  @node check.js\n\nlint:\n  sh t.sh\n",
    "Taskfile.yml": "tasks:\n  ship:\n    cmd: sh web/t.sh\n  test:unit:\n    cmds:\n      - sh t.sh\n",
    "tox.ini": "[testenv]\ncommands =\n  pytest\n  sh {toxinidir}/t.sh\n",
    "ci/all.sh": 'cd "$(dirname "$0")"\n. ./lib.sh\ncd again && sh "$0"',
    **dict.fromkeys(["check.js", "ci/lib.sh", "t.sh", "web/t.sh", "api/lint.js", "api/app.js"], ""),
}
WEB = [
    *("npm --prefix web test", "npm test --prefix=web", "pnpm -C web test", "yarn --cwd web test"),
    *("npm t -w web", "npm run test --workspace=@shop/web", "pnpm -F @shop/web test", "yarn workspace @shop/web test"),
    *("(cd web && npm t)", "cd web/src; npm test", 'test -z "$(cd web; npm -s test)"', "pnpm -C web exec sh t.sh"),
    *("make -Cweb", "eval 'npm -C web t'", "mise exec -- npm -C web t", "conda run -n x sh web/t.sh"),
    *('cd "$(git rev-parse --show-toplevel)/web" && concurrently -k npm:test tsc', "cd web; $npm_execpath test"),
    "bash <<E\ncd web\nbun run test\nE",
]


def programs(command):
    trace = Trace(command, ProjectFiles(Path("/my project"), FILES.keys, FILES.get))
    return {file.path for file in trace.files if file.use == "program"}


@pytest.mark.parametrize("command", WEB)
def test_a_script_is_found_in_the_package_that_is_chosen(command):
    assert programs(command) == {"web/t.sh"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("(cd web; true); npm t", "check.js"),
        ("cd web; pnpm -w test", "check.js"),
        ("npm test -- --prefix web", "check.js"),
        ("npm run all", "check.js"),
        ("npm run up", ""),
        ("npm test -w api", "api/lint.js"),
        ("pnpm --filter './*' test", "check.js web/t.sh api/lint.js"),
        ("make", "check.js web/t.sh"),
        ("make other", "check.js"),
        ("make other NODE=echo", ""),
        ("make check-all", "t.sh"),
        ("just test", "check.js t.sh"),
        ("task test:unit", "t.sh"),
        ("tox -e py", "t.sh"),
        ("sh ci/all.sh", "ci/all.sh ci/lib.sh"),
    ],
)
def test_only_what_would_run_is_found(command, expected):
    assert programs(command) == set(expected.split())
