"""A command and the console import only what they use. Their start and their memory depend on it."""

import subprocess
import sys

import pytest

from goalkeep.console.cli.main import goalkeep
from goalkeep.console.tui.keys import KEYS, Opens

RUNS_COMMANDS = ["goalkeep.agent.sandbox.sandbox", "goalkeep.agent.files.workspace"]
ONLY_A_RUNNERS = ["goalkeep.agent.loop", "goalkeep.agent.review", "anthropic"]


@pytest.mark.parametrize(
    ("module", "unused"),
    [
        ("cli.main", ["goalkeep.agent", "textual"]),
        ("cli.reports", [*RUNS_COMMANDS, *ONLY_A_RUNNERS, "textual"]),
        ("cli.runs", [*ONLY_A_RUNNERS, "markdown_it", "textual"]),
        ("tui.app", [*RUNS_COMMANDS, *ONLY_A_RUNNERS, "markdown_it"]),
    ],
)
def test_it_does_not_import_what_it_has_no_use_for(module, unused):
    script = f"import sys, goalkeep.console.{module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(unused) & set(imported) == set()


def test_each_command_is_listed_under_its_own_name():
    assert [command.name for command in goalkeep.commands.values()] == list(goalkeep.commands)


@pytest.mark.parametrize("key", [key for key in KEYS.values() if isinstance(key.does, Opens)], ids=lambda key: key.name)
def test_each_dialog_can_be_loaded(key):
    assert callable(key.does.load())
