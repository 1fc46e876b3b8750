import pytest

from goalkeep.agent.control.answers import approve
from goalkeep.store import events as ev
from support.api import together
from support.in_process import spawn_no_runners
from support.project import GIVE_UP
from support.sandboxes import need_sandbox
from support.scripted_runs import play_here

NEVER_MET = {"id": "done", "file": "done"}


class Worker:
    """Makes calls in one reply and then gives up. Keywords are the goal's."""

    def __init__(self, project):
        self.project = project

    def __call__(self, *calls, evidence=(NEVER_MET,), **fields):
        """The calls' results."""
        self.project.start_playing(together(*calls), GIVE_UP, evidence=evidence, **fields)
        return self.go_on()

    def once(self, call, **fields):
        [result] = self(call, **fields)
        return result

    def go_on(self):
        self.run = play_here(self.project)
        return [result for result in self.project.events(ev.ToolReturned) if result.tool != "escalate"]

    def approved(self):
        approve(self.project.log, self.run["id"])
        return self.go_on()


@pytest.fixture
def tmp_is_the_runs_own():
    need_sandbox("bubblewrap")


@pytest.fixture
def worker(project, monkeypatch):
    spawn_no_runners(monkeypatch)
    return Worker(project)
