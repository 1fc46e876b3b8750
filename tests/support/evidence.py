"""Short ways to put evidence to the test."""

from textwrap import dedent

from goalkeep.store import events as ev

from .api import call, together
from .project import FINISH
from .sandboxes import need_overlays

PYTEST = "python -m pytest -q"
# For a command that sets its own PYTHONPATH, and so loses quick_pytest.
LEAN = "-q -p no:asyncio -p no:anyio -p no:hypothesispytest -p no:timeout"


def need_discarded_writes(project):
    need_overlays(project.workspace)


def suite(command=PYTEST, **options):
    return {"id": "suite", "tests": command, **options}


def write(path, content):
    return call("write", path=path, content=dedent(content))


def lay_out(project, files):
    for path, content in files.items():
        project.write(path, dedent(content))


def claim(*answers):
    """The work and the claim in one reply, so that the checks run once for both."""
    return together(*answers, FINISH)


def attempt(project, evidence, *answers, **fields):
    """One try at the evidence. It ends REAL or CLAIMED."""
    return project.play(claim(*answers), evidence=[evidence], budget={"iterations": 1}, **fields)


def results(project, evidence=None):
    return [result for result in project.events(ev.Checked) if evidence in (None, result.evidence)]


def last_summary(project):
    return results(project)[-1].summary


def baseline(project):
    return project.events(ev.TestsBaselined)[-1].tests


def notes(project):
    return "\n".join(project.events(ev.BaselineTaken)[0].notes)


def risks(project):
    return "\n".join(project.events(ev.Ended)[-1].risks)


def told(project):
    return [event.text for event in project.events(ev.Told)]
