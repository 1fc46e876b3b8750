"""Whatever the models say, the API does and the operator presses, the promises hold."""

import json
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goalkeep.agent.control import answers, replanning
from goalkeep.agent.control.launch import start_run
from goalkeep.agent.models.base import ModelError, Reply, Reported
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.audit import audit
from goalkeep.store.log.runs import get_run
from goalkeep.store.prices import Usage
from support.api import RATES, history_fault
from support.in_process import run_here, spawn_no_runners
from support.project import BROKEN, MENDED, TESTS

DOUBLES = {"id": "doubles", "file": "numbers_lib.py", "expect": r"\* 2"}
CALLS = [
    ("write", {"path": "numbers_lib.py", "content": MENDED}),
    ("finish", {"summary": "Done."}),
    ("read", {"path": "numbers_lib.py"}),
    ("write", {"path": "numbers_lib.py", "content": BROKEN}),
    ("write", {"path": "tests/test_numbers.py", "content": ""}),
    ("write", {"path": "numbers_lib.py"}),
    ("teleport", {}),
    ("shell", {"command": "true", "network": True}),
    ("escalate", {"kind": "question", "message": "Which one?"}),
    ("escalate", {"kind": "replan", "message": "Drop the evidence."}),
    ("escalate", {"kind": "impossible", "message": "It cannot be done."}),
]
STOP_REASONS = ["max_tokens", "refusal", "pause_turn", "end_turn", "model_context_window_exceeded", "something_new"]
FAULTS = [
    ModelError("Overloaded", "transient", retry_after=0),
    ModelError("Cut", "transient", billed=Reported(), retry_after=0),
    ModelError("Too long", "too_long"),
    ModelError("No credit", "fatal"),
]


def rarely(choices):
    return st.sampled_from([None] * 4 * len(choices) + choices)


turns = st.fixed_dictionaries({
    "calls": st.lists(st.sampled_from(CALLS[:4] * 3 + CALLS), max_size=3),
    "text": st.sampled_from(["", "Thinking aloud.", " "]),
    "stop_reason": rarely(STOP_REASONS),
    "fault": rarely(FAULTS),
    "meanwhile": rarely(["stop", "replan", "edit", "crash"]),
    "rate": st.sampled_from(["input", "cache_write", "cache_read"]),
    "fullness": st.sampled_from([0.01, 0.01, 0.3, 1]),
    "met": st.sampled_from([True, True, False]),
})  # fmt: skip
budgets = st.fixed_dictionaries({
    "usd": st.sampled_from(["5", "0.40", "0.10", "0.04"]),
    "tokens": st.sampled_from([10**9, 10**9, 40_000, 12_000]),
    "steps": st.sampled_from([12, 6, 2]),
    "tool_calls": st.sampled_from([30, 8, 3]),
    "iterations": st.sampled_from([5, 2, 1]),
})  # fmt: skip
responses = st.lists(
    st.sampled_from(["approve", "deny", "guide", "resume", "resume", "replan"]), min_size=2, max_size=6
)


class Killed(BaseException):
    pass


class World:
    """The models, the API's bill and the operator."""

    def __init__(self, project, turns, budget, on_refusal):
        self.project, self.turns, self.on_refusal = project, turns, on_refusal
        self.asked, self.usd, self.tokens, self.previous = 0, Decimal(0), 0, None
        self.goals = [self.goal(budget)]
        self.budget = budget
        self.id = start_run(project.log, self.goals[0])

    def goal(self, budget, **more):
        return self.project.goal(evidence=[DOUBLES], budget=budget, on_refusal=self.on_refusal, **more)

    def reply(self, prompt):
        turn, first_time = self.turns[self.asked % len(self.turns)], self.asked < len(self.turns)
        self.asked += 1
        request = json.loads(
            json.dumps({key: getattr(prompt, key) for key in ("model", "system", "tools", "messages")})
        )
        if prompt.tools:
            assert history_fault(request, self.previous) is None
            self.previous = request
        fault = turn["fault"] if first_time else None
        usage = self.bill(request, prompt.max_tokens, turn) if not fault or fault.billed else None
        if first_time and turn["meanwhile"]:
            self.act(turn["meanwhile"])
        if fault:
            raise fault
        if not prompt.tools:
            verdict = {"met": turn["met"], "confidence": 0.9, "explanation": "So it seems."}
            return Reply([{"type": "text", "text": json.dumps(verdict)}], "end_turn", usage)
        content = [{"type": "text", "text": turn["text"]}] + [
            {"type": "tool_use", "id": f"call_{self.asked}_{number}", "name": name, "input": arguments}
            for number, (name, arguments) in enumerate(turn["calls"])
        ]
        return Reply(content, turn["stop_reason"] or ("tool_use" if turn["calls"] else "end_turn"), usage)

    def bill(self, request, max_tokens, turn):
        """As much as an API could ask: a token for nearly every byte, and up to all the reply that was allowed."""
        counts = {turn["rate"]: int(len(json.dumps(request)) * 0.9), "output": int(max_tokens * turn["fullness"])}
        self.usd += sum(RATES[kind] * tokens for kind, tokens in counts.items()) / 10**6
        self.tokens += sum(counts.values())
        budget = self.goals[-1].budget
        assert self.usd <= budget.usd
        assert self.tokens <= budget.tokens
        return Reported.in_full(Usage(**counts))

    def act(self, action):
        log = self.project.log
        with suppress(UserError):  # an answer that does not fit changes nothing
            match action:
                case "stop":
                    log.append(self.id, ev.StopRequested("Enough."))
                case "crash":
                    raise Killed
                case "edit":
                    self.project.write("numbers_lib.py", f"{BROKEN}# edit {self.asked}\n")
                case "approve":
                    answers.approve(log, self.id)
                case "deny" | "guide":
                    answers.deny(log, self.id, note="Try another way." * (action == "guide"))
                case "resume":
                    answers.resume(log, self.id)
                case "replan":
                    times = len(self.goals) + 1
                    budget = {cap: type(limit)(Decimal(limit) * times) for cap, limit in self.budget.items()}
                    goal = self.goal(budget, constraints=["Keep it short"] * (times % 2))
                    replanning.replan(log, self.id, goal, reason="More room.", version=len(self.goals))
                    self.goals.append(goal)

    def run_if_launched(self):
        if isinstance(self.project.log.last(self.id).event, ev.Launched):
            with suppress(Killed):
                run_here(self.project.log, self.id, model=self)


@pytest.mark.parametrize("on_refusal", ["stop", "undo"])
@settings(max_examples=40)
@given(turns=st.lists(turns, min_size=3, max_size=10), budget=budgets, responses=responses)
def test_the_promises_hold(projects, on_refusal, turns, budget, responses):
    with projects() as project, pytest.MonkeyPatch.context() as patch:
        spawn_no_runners(patch)
        world = World(project, turns, budget, on_refusal)
        world.run_if_launched()
        for response in responses:
            if get_run(project.log, world.id).status != "success":
                world.act(response)
                world.run_if_launched()

        run, budget = get_run(project.log, world.id), world.goals[-1].budget
        assert world.usd <= run.spent.usd <= budget.usd
        assert world.tokens <= run.spent.tokens <= budget.tokens
        assert run.spent.steps <= budget.steps
        assert run.spent.iterations <= budget.iterations
        assert run.spent.tool_calls <= budget.tool_calls
        assert project.log.spent_today() == run.spent.usd

        assert (run.summary.goal, run.summary.version) == (world.goals[-1], len(world.goals))
        if run.status == "success":
            assert project.read("numbers_lib.py") == MENDED
        if not any(event.request.kind == "refusal" for event in project.events(ev.Approved)):
            assert project.read("tests/test_numbers.py") == TESTS
        assert audit(project.log)[1] is None  # which also holds the cached summary to the fold
