"""`goalkeep run` on a terminal opens the console, and its exit code depends on when that is quit."""

import pytest
from click.testing import CliRunner

from goalkeep.console.cli import runs
from support.api import in_turn
from support.project import FINISH, shell


@pytest.mark.parametrize(("waits", "code"), [(True, 4), (False, 0)], ids=["after the ending", "while it runs"])
def test_the_exit_code_is_the_endings_once_there_is_one(project, monkeypatch, waits, code):
    project.api.worker = in_turn(FINISH if waits else shell(project.nap))
    monkeypatch.setattr(runs, "on_a_terminal", lambda: True)
    monkeypatch.setattr(runs, "open_console", lambda select: waits and project.ended(select))
    monkeypatch.chdir(project.workspace)
    result = CliRunner().invoke(runs.run, [project.goal_file(budget={"iterations": 1})])
    assert (result.exit_code, "CLAIMED" in result.stdout) == (code, waits), result.output
