"""Every demo, played to the ending that it promises, and on from there."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from goalkeep.agent.control.answers import approve, deny, resume
from goalkeep.agent.control.replanning import replan
from goalkeep.console.demo.samples import list_samples
from goalkeep.console.demo.scripted import SHOWCASE, find_demo, list_demos, start_demo
from goalkeep.store import events as ev
from goalkeep.store.log.runs import get_run
from support.scripted_runs import play_here

pytestmark = pytest.mark.usefixtures("no_runners")

# What makes each demo worth watching: the evidence that refutes a claim on the way, and the calls that fail.
REFUTED = {
    "binary-gap": "prints-examples",
    "bug-ticket": "ticket",
    "cited-sources": "fetched-sources",
    "deprecated-api": "call-sites",
    "false-claim": "suite",
    "permit-office-careless": "permit-issued",
    "wrong-fix": "A lead of 75 seconds",
}
FAILED_CALLS = {
    "permit-office": ["pay_online"],
    "permit-office-careless": ["pay_online", "issue_permit"],
    "permit-office-cautious": ["pay_online", "pay_online"],
}


def play(project, name):
    run = start_demo(project.log, find_demo(name))
    play_here(project)
    return run


def goal_of(project, run):
    return get_run(project.log, run).summary.goal


def raise_the_cap(project, run):
    goal = goal_of(project, run)
    replan(project.log, run, replace(goal, budget=replace(goal.budget, iterations=5)), reason="Try on", version=1)


def give_a_hint(project, run):
    resume(project.log, run, note="Go on.")


WAYS_ON = {"false-claim": raise_the_cap, "stuck-loop": give_a_hint, "permit-office-cautious": give_a_hint}


@pytest.mark.parametrize("name", list_demos())
def test_demo_ends_as_it_promises(project, name):
    demo, run = find_demo(name), play(project, name)
    for _ in range(demo.approvals):
        approve(project.log, run)
        play_here(project)

    assert demo.ended_as_promised(get_run(project.log, run)), project.show()
    assert [result.tool for result in project.events(ev.ToolReturned) if not result.ok] == FAILED_CALLS.get(name, [])
    assert any(step.refuted for step in project.events(ev.StepEnded)) == (name in REFUTED)
    assert name not in REFUTED or any(REFUTED[name] in told.text for told in project.events(ev.Told)[1:])
    assert not [check.caveat for check in project.events(ev.Checked) if check.caveat]
    assert not any(project.api.requests.values())

    if name in WAYS_ON:
        WAYS_ON[name](project, run)
        if play_here(project)["pending"]:
            approve(project.log, run)
            play_here(project)
        assert project.show()["stamp"] == "REAL"


def test_every_sample_has_a_demo_and_the_first_four_each_end_differently():
    assert len(list_samples()) == 14
    assert list_samples().keys() <= list_demos().keys()
    assert [(find_demo(name).stamp, find_demo(name).reason) for name in SHOWCASE] == [
        ("REAL", None),
        ("CLAIMED", "iterations"),
        ("HANDED OFF", "stuck"),
        ("HANDED OFF", "approval"),
    ]


def approved(project, run):
    approve(project.log, run)


def denied(project, run):
    deny(project.log, run, note="Keep a copy of them.")


def replanned(project, run):
    goal = goal_of(project, run)
    replan(project.log, run, replace(goal, constraints=("Delete nothing",)), reason="Audit", version=1)


@pytest.mark.parametrize(("answer", "archived"), [(approved, False), (denied, True), (replanned, True)])
def test_demo_that_needs_approval_goes_on_after_any_answer(project, answer, archived):
    run = play(project, "needs-approval")
    crm = Path(goal_of(project, run).workspace).with_name("crm")
    assert len((crm / "customers.txt").read_text().split()) == 7
    answer(project, run)
    assert play_here(project)["stamp"] == "REAL"
    assert len((crm / "customers.txt").read_text().split()) == 4
    assert (crm / "archive.txt").exists() == archived
