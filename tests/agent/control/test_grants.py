import shlex

import pytest

from goalkeep.agent.control.grants import grant
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.api import call
from support.evidence import claim, write
from support.project import GIVE_UP, MEND

WORK = claim(write("docs/it's.md", "new"), write("pytest.ini", "[pytest]\n"), MEND)


def ask(**wanted):
    return call("escalate", kind="replan", message="I need more.", **wanted)


@pytest.mark.parametrize("by", ["the printed line", "the console's function"])
def test_what_the_worker_asks_for_is_granted_at_once(project, by):
    run = project.play(ask(unprotect=["docs/it's.md", "pytest.ini"]), WORK, protect={"add": ["docs/"]})
    if by == "the printed line":
        (line,) = (line for line in project.cli("show", "last").stdout.splitlines() if "goalkeep replan" in line)
        project.cli(*shlex.split(line)[1:], "--yes")
    else:
        grant(project.log, run["id"], version=1)
    run = project.ended()
    assert (run["stamp"], run["weakened"]) == ("REAL", True) and project.read("docs/it's.md") == "new"


def test_a_request_that_could_not_be_granted_goes_back_to_the_worker(project):
    slips = ask(unprotect=["../outside"]), ask(hosts=["https://example.org/path"]), ask(unprotect=["a\n# b"])
    project.play(*slips, ask(hosts=["localhost:6379"], unprotect=["tests/"]), protect={"except": ["tests/"]})
    assert [result.ok for result in project.events(ev.ToolReturned)] == [False, False, False, True]
    assert " --allow localhost:6379 --reason" in (screen := project.cli("show", "last").stdout)
    assert "--unprotect" not in screen


def test_there_is_nothing_to_grant_if_nothing_was_asked_for(project):
    with pytest.raises(UserError, match="not asking"):
        grant(project.log, project.play(GIVE_UP)["id"], version=1)
