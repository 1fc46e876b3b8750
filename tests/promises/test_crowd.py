"""Sixteen runs and two consoles on one log."""

import subprocess

import pytest

from goalkeep.agent.control.launch import start_run
from goalkeep.agent.goals.file import make_goal
from goalkeep.store.log.audit import audit
from support.project import BIN, BROKEN, FINISH, LOOK, MEND, eventually, shell


@pytest.fixture
def consoles(project):
    """Reads the screens of two real consoles."""
    tmux = ["tmux", "-u", "-L", f"goalkeep-{project.api.server_port}", "-f", "/dev/null"]
    for name in ("one", "two"):
        subprocess.run([*tmux, "new-session", "-d", "-s", name, "-x", "160", "-y", "60", BIN / "goalkeep"], check=True)
    yield lambda: [subprocess.check_output([*tmux, "capture-pane", "-pt", name], text=True) for name in ("one", "two")]
    subprocess.run([*tmux, "kill-server"])


def test_nothing_is_locked_out_or_lost(project, consoles):
    steps = (LOOK, shell("echo hello"), MEND, FINISH)
    project.api.worker = lambda _, request: steps[len(request["messages"]) // 2]
    eventually(lambda: all(screen.strip() for screen in consoles()))
    runs = []
    for number in range(16):
        project.write(f"{number}/numbers_lib.py", BROKEN)
        budget = {"steps": 100 + number}  # the API tells conversations apart by their first message
        goal = make_goal(project.document(budget=budget), project.root, project.workspace / str(number))
        runs.append(start_run(project.log, goal))

    assert [project.ended(run)["stamp"] for run in runs] == ["REAL"] * 16
    assert project.log.spent_today() == project.api.billed
    assert audit(project.log)[1] is None
    eventually(lambda: all(screen.count("REAL") >= 16 for screen in consoles()))
