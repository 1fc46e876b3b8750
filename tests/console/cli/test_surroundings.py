"""Commands in the locales, terminals and checkouts that people really have."""

import os
import pty
import sys

import pytest

from goalkeep.agent.control import history
from goalkeep.console.cli.common import on_a_terminal
from goalkeep.store.text import clip
from support.api import call, in_turn
from support.project import FINISH, MEND, shell
from support.repository import Repository


def test_a_run_works_in_utf8_whatever_the_locale(project):
    project.api.worker = in_turn(shell("echo é€ > é€.txt"), MEND, FINISH)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.cli("run", project.goal_file(), "--json", env=ascii_only, cold=True)
    assert project.read("é€.txt") == "é€\n"


@pytest.mark.parametrize(("term", "has_console"), [("xterm", True), ("dumb", False)])
def test_a_dumb_terminal_gets_no_console(monkeypatch, term, has_console):
    outer, inner = pty.openpty()
    with os.fdopen(outer), os.fdopen(inner) as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", terminal)
        patch.setattr(sys, "stdout", terminal)
        patch.setenv("TERM", term)
        assert on_a_terminal() == has_console


def test_a_waiting_run_is_offered_retry_once_the_checkout_has_moved_on(project):
    repository = Repository(project)
    project.play(call("escalate", kind="question", message="Which one?"), branch=True)
    assert "goalkeep retry" not in project.cli("show", "last").stdout
    project.write("answer.txt", "This one")
    repository.commit("Answer")
    assert "goalkeep retry" in project.cli("show", "last").stdout


def test_a_very_long_line_is_shortened_for_reading_and_whole_in_diff(project):
    plot = "A" * 100_000
    run = project.play(call("write", path="a.ipynb", content=f"{plot}\nAFTER THE PLOT\n"), MEND, FINISH)
    for_reading = history.diff(project.log, project.log.summary(run["id"]), limit=5_000)
    assert b"AFTER THE PLOT" in for_reading
    assert plot in project.cli("diff", "last").stdout
    assert "BETWEEN" in clip(f"{plot}\nBETWEEN\n{plot}", 5_000)
