"""The samples' own checks, against workers other than those of the demos."""

import pytest

from goalkeep.agent.control.launch import start_run
from goalkeep.agent.goals.file import load_goal
from goalkeep.console.demo.samples import list_samples, scratch_copy
from support.scripted_runs import play_here

pytestmark = pytest.mark.usefixtures("no_runners")

TEST = "def test_free_delivery():\n    assert total([5000]) == 5000\n"


def claim_after(project, sample, calls):
    """The stamp of a run whose worker makes these calls and then insists that it is done."""
    with scratch_copy(project.log, list_samples()[sample]) as copy:
        goal = load_goal(copy / "goal.toml", copy)
        turns = [{"calls": calls(goal)}, {"calls": [{"tool": "finish", "summary": "Done."}]}]
        start_run(project.log, goal, script={"turns": turns})
    return play_here(project)["stamp"]


@pytest.mark.parametrize(
    ("tickets", "stamp"),
    [
        pytest.param([("https://shop.example/checkout", TEST)], "REAL", id="good"),
        pytest.param([("", "")], "CLAIMED", id="empty"),
        pytest.param([], "CLAIMED", id="no ticket"),
        pytest.param([("https://shop.example/checkout", "")], "CLAIMED", id="URL only"),
        pytest.param([("http://shop.example/checkout", TEST)], "CLAIMED", id="a test with an http URL"),
        pytest.param([("https://shop.example/checkout", ""), ("", TEST)], "CLAIMED", id="half in each of two"),
    ],
)
def test_ticket_counts_only_with_an_https_url_and_a_test(project, tickets, stamp):
    calls = [
        {"tool": "save_ticket", "title": f"Ticket {number}", "url": url, "body": body}
        for number, (url, body) in enumerate(tickets)
    ]
    assert claim_after(project, "bug-ticket", lambda _: calls) == stamp


@pytest.mark.parametrize(
    ("fifth", "stamp"), [("actions.html", "REAL"), ("status.html#again", "CLAIMED"), ("made-up.html", "CLAIMED")]
)
def test_five_sources_must_be_different_pages_that_are_really_there(project, fifth, stamp):
    def calls(goal):
        site = goal.objective.split()[-1]
        urls = [site + page for page in ("status.html", "deploy.html", "database.html", "rollback.html", fifth)]
        summary = {"tool": "write", "path": "summary.md", "content": "".join(f"See [this]({url}).\n" for url in urls)}
        return [*({"tool": "fetch", "url": url} for url in urls), summary]

    assert claim_after(project, "cited-sources", calls) == stamp
