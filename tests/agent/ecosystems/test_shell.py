import pytest

from goalkeep.agent.ecosystems.table import SHELL_READER
from goalkeep.agent.goals.file import make_goal
from goalkeep.store.errors import UserError


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("X='a b' timeout 5 pytest -k 'a; b' 2>&1 | tail -n 3", [["pytest", "-k", "a; b"], ["tail", "-n", "3"]]),
        ("cat f >out; sleep 5 # and; more", [["cat", "f"], ["sleep", "5"]]),
        ("until curl x; do sleep 1; done", [["curl", "x"], ["sleep", "1"]]),
        ("uv run --with rich a.py \\\n  b && (cd c; make)", [["a.py", "b"], ["cd", "c"], ["make"]]),
        ("cat <<E\nit's\nE\nsh a.sh 'b'", [["cat"], ["sh", "a.sh", "b"]]),
        ("sh <<'E'\nmake\nE", [["sh", "-c", "make\n"]]),
        ("a && b >log 2>&1 c\\ d", [["a"], ["b", "c d"]]),
        ('test "$(sh a.sh)" = `b`', [["test", "$(sh a.sh)", "=", "`b`"], ["sh", "a.sh"], ["b"]]),
        ('PY="python -u"; A=1 $PY "${FILE:-a.py}" \'$PY\' $A', [["python", "-u", "a.py", "$PY", "$A"]]),
        ("cross-env A=1 c8 -r lcov --include src/a.js mocha", [["mocha"]]),
        ("echo 'open", [["echo"]]),
    ],
)
def test_shell_text_is_split_into_its_commands(script, expected):
    assert [[command.program, *command.arguments] for command in SHELL_READER.commands(script)] == expected


@pytest.mark.parametrize(
    ("script", "folder"),
    [
        ("cd a && cd b; run.sh", "/p/a/b"),
        ("(cd a; make); echo $(cd b); run.sh", "/p"),
        ("(cd a && run.sh)", "/p/a"),
        ("pushd a; popd; run.sh", "/p"),
        ("uv run --directory a run.sh", "/p/a"),
        ('cd "$(dirname "$0")/../web"; run.sh', "/p/web"),
        ('HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\ncd "$HERE"; run.sh', "/p/ci"),
        ('cd "$UNKNOWN"; run.sh', "/p"),
    ],
)
def test_a_command_knows_its_folder(script, folder):
    assert SHELL_READER.commands(script, "/p", "/p/ci/all.sh")[-1].folder == folder


@pytest.mark.parametrize(
    "script",
    ["a && " * 1200, "A=x;" + "A=$A$A;" * 60, "a " + "$(a " * 400 + ")" * 400 + ";"],
    ids=["chain", "growth", "nest"],
)
def test_a_very_long_or_deep_command_is_read_to_its_end(script):
    assert SHELL_READER.commands(script + "sleep 1")[-1].name == "sleep"


def declare(tmp_path, line):
    tool = {"name": "pay", "description": "Pay", "argv": line.split(), "params": {"x": {"type": "string"}}}
    return make_goal({"objective": "Pay", "success_evidence": [{"run": "true"}], "tools": [tool]}, tmp_path, tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        *("bun -e pay({x})", "php -r pay({x});", "deno eval pay({x})", "deno eval --ext=ts {x}", "deno run -A {x}"),
        *("node -p {x}", "node --eval=pay({x})", "node -r a.js {x}", "perl -e 1; -e {x}", "perl -lne {x}", "awk {x}"),
        *("python -W ignore -c {x}", "python3 -cpay({x})", "python -m {x}", "bash -o pipefail -ec {x}", "env {x}"),
        *("ssh host sh -c {x}", "docker exec box python {x}", "pwsh -Command {x}", "/usr/bin/lua5.4 -e {x}"),
        *("uv run --with {x} pay.py", "env -C {x} ./pay"),
    ],
)
def test_an_argument_that_would_be_run_as_code_is_refused(tmp_path, line):
    with pytest.raises(UserError, match="run as code"):
        declare(tmp_path, line)


@pytest.mark.parametrize(
    "line",
    [
        *("sh -c pay sh {x}", "python pay.py -c {x}", "python -m pay {x}", "deno run -A pay.ts {x}", "git add . {x}"),
        *("node --no-warnings pay.js {x}", "awk -v case={x} -f pay.awk", "asdf install deno {x}", "php pay.php -r {x}"),
    ],
)
def test_an_argument_that_is_only_passed_on_is_accepted(tmp_path, line):
    assert declare(tmp_path, line).tools
