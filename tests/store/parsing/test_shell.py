import pytest

from goalkeep.store.errors import UserError
from goalkeep.store.goal.file import make_goal
from goalkeep.store.parsing.shell import commands


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("X='a b' timeout 5 pytest -k 'a; b' 2>&1 | tail -n 3", [["pytest", "-k", "a; b"], ["tail", "-n", "3"]]),
        ("cat f >out; sleep 5 # and; more", [["cat", "f"], ["sleep", "5"]]),
        ("until curl x; do sleep 1; done", [["curl", "x"], ["sleep", "1"]]),
        ("uv run --with rich a.py \\\n  b && (cd c; make)", [["a.py", "b"], ["cd", "c"], ["make"]]),
        ("cat <<E\nit's\nE\nsh a.sh 'b'", [["cat"], ["it", "s"], ["E"], ["sh", "a.sh", "b"]]),
        ("echo 'open", [["echo", "open"]]),
    ],
)
def test_shell_text_is_split_into_its_commands(script, expected):
    assert [[command.program, *command.arguments] for command in commands(script)] == expected


def test_a_command_says_where_another_argument_would_go():
    script = "cargo test -p 'a b' 2>&1 | tail"
    assert script[: commands(script)[0].end] == "cargo test -p 'a b'"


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
