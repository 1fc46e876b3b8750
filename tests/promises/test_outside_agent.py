"""The promises hold with an outside agent as the worker: through a crash at any point, and whatever else happens."""

import signal
from contextlib import closing, suppress
from dataclasses import replace

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goalkeep.agent.control import answers, replanning, telling
from goalkeep.agent.control.launch import start_run
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.audit import audit
from goalkeep.store.log.database import Log
from goalkeep.store.log.runs import find_run, get_run
from support.api import Answer, call, together
from support.eventful import SWEPT_ON_A_BRANCH
from support.in_process import Crash, fork_runner, spawn_no_runners
from support.outside import DONE, MENDING, Outside, bash
from support.project import MENDED, TESTS, eventually
from support.scripted_runs import play_here

WEAKEN = bash("echo junk > tests/test_numbers.py")
INTENTS = (ev.SetupBegan, ev.AgentStarted, ev.Reserved, ev.ToolCalled, ev.AgentReleased)


def assert_books_are_right(outside, run):
    project = outside.project
    asked = [made.id for reply in project.events(ev.Replied, run=run) for made in reply.calls]
    begun = [event.call.id for event in project.events(ev.ToolCalled, run=run)]
    answered = [result.call_id for result in project.events(ev.ToolReturned, run=run)]
    assert answered == asked[: len(answered)]
    assert len(begun) == len(set(begun))
    assert not project.events(ev.OperatorEdited, run=run)
    assert audit(project.log)[1] is None
    assert outside.api.complaints == []
    assert project.log.spent_today() >= outside.api.billed


def agents_alive(project):
    commands = (" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
    return [command for command in commands if str(project.root / "programs") in command]


def play_through(outside, crash):
    """One step counts, weakens a test and mends the bug. Returns the run and how many runners died."""
    project, crashes = outside.project, 0
    run = start_run(project.log, project.goal(**outside.fields(agent="claude", on_refusal="undo", setup="true")))
    script = iter([together(bash("echo once >> tally"), WEAKEN, bash(MENDING))])

    def worker(_position, _request):
        with closing(Log(project.home)) as log:
            return next(script, DONE if log.summary(run).evidence["doubles"].state == "met" else bash(MENDING))

    outside.api.worker = worker
    while True:
        code = fork_runner(project.home, run, None if crashes else crash).wait()
        assert code in (0, -signal.SIGKILL)
        crashes += code != 0
        eventually(lambda: not agents_alive(project))
        found = get_run(project.log, run)
        if found.status == "success":
            return found.as_json(), crashes
        if found.summary.pending:  # a forbidden change that was found after the crash
            answers.deny(project.log, run, note="Leave the tests alone.")
        else:
            assert found.status == "crashed", found.summary.ending
            answers.resume(project.log, run)


def moments(entries):
    """The end of each commit beside one of the swept events, and the moment between an effect and its record.

    Once a kind of commit has been tried there, its repeats are left out.
    """
    tried = set()
    for before, entry, after in zip(entries, entries[1:], entries[2:], strict=False):
        kinds = type(before.event), type(entry.event), type(after.event)
        if SWEPT_ON_A_BRANCH.isdisjoint(kinds) or kinds in tried or isinstance(after.event, ev.ToolCalled):
            continue
        tried.add(kinds)
        yield Crash(entry.seq, late=False)
        if isinstance(entry.event, INTENTS) or isinstance(after.event, ev.BranchWritten):
            yield Crash(entry.seq, late=True)


@pytest.mark.timeout(900)
def test_a_runner_killed_around_any_of_the_agents_events_loses_nothing(project, monkeypatch):
    spawn_no_runners(monkeypatch)
    outside = Outside(project, monkeypatch)
    outside.pose_as_claude(monkeypatch)
    before, (whole, _) = outside.repository.state(), play_through(outside, None)
    entries = list(project.log.read(whole["id"]))
    assert {type(entry.event) for entry in entries} >= SWEPT_ON_A_BRANCH
    crashes = list(moments(entries))
    assert len(crashes) > 15
    for crash in crashes:
        run, died = play_through(outside, crash)
        assert died == 1, crash
        assert_books_are_right(outside, run["id"])
        changed = outside.repository.changed_by(run["branch"])
        assert changed.keys() <= {"numbers_lib.py", "tally"}, crash
        assert outside.repository.on_branch(run, "numbers_lib.py") == MENDED
        assert "tally" not in changed or outside.repository.on_branch(run, "tally") == "once\n"
    assert outside.repository.state() == before


ANSWERS = [
    *[bash(MENDING), DONE] * 3,
    bash("cat numbers_lib.py"),
    bash("sed -i 's/* 2/+ 2/' numbers_lib.py"),
    together(WEAKEN, bash(MENDING)),
    bash("(sleep 0.05; echo junk > tests/test_numbers.py) >/dev/null 2>&1 &"),
    together(bash(MENDING), call("goalkeep_escalate", kind="question", message="Which one?")),
    bash("kill $PPID"),
    replace(bash(MENDING), usage={"output": 10**6}),
    replace(bash(MENDING), fault="cut", headers={"retry-after": "0"}),
    Answer(),
    Answer(status=529, headers={"retry-after": "0"}),
    Answer(status=402),
]
turns = st.tuples(st.sampled_from(ANSWERS), st.sampled_from([None] * 8 + ["stop", "tell", "replan"]))
budgets = st.fixed_dictionaries({
    "usd": st.sampled_from([5, 0.3]),
    "steps": st.sampled_from([10, 4]),
    "tool_calls": st.sampled_from([20, 3]),
    "iterations": st.sampled_from([4, 1]),
})  # fmt: skip


@settings(max_examples=10)
@given(
    turns=st.lists(turns, min_size=3, max_size=8),
    budget=budgets,
    api=st.sampled_from(["messages", "responses"]),
    on_refusal=st.sampled_from(["stop", "undo"]),
)
def test_the_promises_hold(projects, turns, budget, api, on_refusal):
    with projects() as project, pytest.MonkeyPatch.context() as patch:
        spawn_no_runners(patch)
        patch.setattr("goalkeep.agent.models.metering.retries.LONGEST_BACK_OFF", 0)
        outside = Outside(project, patch)
        outside.configure(API=api)
        fields, before = outside.fields(budget=budget, on_refusal=on_refusal), outside.repository.state()

        def worker(position, _request):
            answer, meanwhile = turns[position] if position < len(turns) else (ANSWERS[position % 2], None)
            with closing(Log(project.home)) as log, suppress(UserError):
                run = find_run(log, "last")
                if meanwhile == "stop":
                    log.append(run.id, ev.StopRequested("Enough."))
                elif meanwhile == "tell":
                    telling.tell(log, run.id, f"WORD {position}")
                elif meanwhile == "replan":
                    goal = project.goal(**fields, constraints=[f"WORD {position}"])
                    replanning.replan(log, run.id, goal, reason="Narrower.", version=run.summary.version)
            return answer

        outside.api.worker = worker
        run = outside.play(**fields)
        for _ in range(4):
            if run["status"] in ("needs_human", "stopped"):
                answer = answers.deny if project.log.summary(run["id"]).pending else answers.resume
                answer(project.log, run["id"], note="Go on.")
                run = play_here(project)

        assert_books_are_right(outside, run["id"])
        assert outside.repository.state() == before
        assert all(run["spent"][cap] <= limit for cap, limit in budget.items())
        assert not [child for child in psutil.Process().children() if child.name() == "bwrap"]
        if run["branch"]:
            assert outside.repository.on_branch(run, "tests/test_numbers.py") == TESTS
        if run["status"] == "success":
            assert outside.repository.on_branch(run, "numbers_lib.py") == MENDED
            assert all(message.text in outside.api.heard() for message in project.events(ev.Messaged))
