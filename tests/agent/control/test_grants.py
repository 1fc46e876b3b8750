import shlex

import pytest

from goalkeep.agent.control.grants import granted_goal
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.runs import get_run
from support.api import call
from support.evidence import claim, write
from support.project import GIVE_UP, MEND

WORK = claim(write("docs/it's.md", "new"), write("pytest.ini", "[pytest]\n"), MEND)


def ask(**wanted):
    return call("escalate", kind="replan", message="I need more.", **wanted)


def test_what_the_worker_asks_for_is_granted_by_the_printed_line(project):
    project.play(ask(unprotect=["docs/it's.md", "pytest.ini"]), WORK, protect={"add": ["docs/"]})
    (line,) = (line for line in project.cli("show", "last").stdout.splitlines() if "goalkeep replan" in line)
    project.cli(*shlex.split(line)[1:], "--yes")
    run = project.ended()
    assert (run["stamp"], run["weakened"]) == ("REAL", True)
    assert project.read("docs/it's.md") == "new"


def test_a_request_that_could_not_be_granted_goes_back_to_the_worker(project):
    slips = ask(unprotect=["../outside"]), ask(hosts=["https://example.org/path"]), ask(unprotect=["a\n# b"])
    project.play(*slips, ask(hosts=["localhost:6379"], unprotect=["tests/"]), protect={"except": ["tests/"]})
    assert [result.ok for result in project.events(ev.ToolReturned)] == [False, False, False, True]
    assert " --allow localhost:6379 --reason" in (screen := project.cli("show", "last").stdout)
    assert "--unprotect" not in screen


def test_there_is_nothing_to_grant_if_nothing_was_asked_for(project):
    with pytest.raises(UserError, match="not asking"):
        granted_goal(get_run(project.log, project.play(GIVE_UP)["id"]))
