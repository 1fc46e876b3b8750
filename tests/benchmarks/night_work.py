"""The work of night.py: two real projects, a seeded list of goals for them, and the API that plays their models."""

import json
import random
import re
import time
from decimal import Decimal
from typing import NamedTuple

from goalkeep.agent.workers.outside.programs.codex import Codex
from support.agent_api import AgentApi
from support.api import Answer, call, history_fault, review, role_of, verdict


class Package(NamedTuple):
    name: str
    version: str
    tests: str  # the command that runs them
    test_file: str  # where a new one goes


INFLECTION = Package("inflection", "0.5.1", "python -m pytest -q", "test_{}.py")
COLORAMA = Package("colorama", "0.4.6", "python -m unittest discover -p '*_test.py'", "colorama/tests/{}_test.py")
PACKAGES = [INFLECTION, COLORAMA]

# Each 15 goals have these kinds and these workers, in a seeded order.
KINDS = [
    *[("feature", INFLECTION)] * 2,
    *[("feature", COLORAMA)] * 7,
    *[("conflict", INFLECTION)] * 2,  # all append to one file
    *[("clash", COLORAMA)] * 2,  # each takes the one place for a default, if its files show that free
    ("signoff", COLORAMA),
    ("hopeless", COLORAMA),
]
AGENTS = [*["builtin"] * 6, *["small"] * 7, "claude", "codex"]

REPLY_TOKENS = 8_000
FIRST_USD_A_GOAL, USD_A_GOAL = Decimal("0.12"), Decimal("0.40")  # the first cap is too small, and holds the batch
REQUESTS_BETWEEN_OUTAGES, OUTAGE_SECONDS = 30, 2
SAVED, CLAIM = "exit status 0", "The function and its test are written."


class Goal(NamedTuple):
    number: int
    kind: str
    package: Package
    agent: str

    @property
    def function(self):
        return f"repeat_{self.number}"

    @property
    def module(self):
        stem = "__init__" if self.kind == "conflict" else self.function
        return f"{self.package.name}/{stem}.py"

    @property
    def test_file(self):
        return self.package.test_file.format(self.function)

    @property
    def importing(self):
        return f"from {re.sub(r'(/__init__)?.py$', '', self.module).replace('/', '.')} import {self.function}"

    def document(self, workspace):
        """Besides the suite that all share, each goal has a check of its own."""
        length = -1 if self.kind == "hopeless" else self.number
        own_check = f"python -Sc '{self.importing}; assert len({self.function}(\"a\")) == {length}'"
        return {
            "objective": f"Add the function {self.function}, with a test",
            "workspace": str(workspace),
            "agent": self.agent,
            "success_evidence": [{"id": "suite", "tests": self.package.tests}, {"id": "works", "run": own_check}],
            "budget": {"iterations": 2},
        }

    def command(self):
        """Does the whole job on the files as it finds them, so it serves a redo, and does no harm after a crash."""
        code = f"\n\ndef {self.function}(text):\n    return text * {self.number}\n"
        test = f"import glob, unittest\n{self.importing}\n\nclass Test(unittest.TestCase):\n"
        test += f'    def test_{self.function}(self):\n        assert {self.function}("a") == "a" * {self.number}\n'
        steps = [f"(grep -qsw {self.function} {self.module} || printf '{code}' >> {self.module})"]
        steps.append(f"printf '{test}' > {self.test_file}")
        if self.kind == "clash":
            own, every = (f"{self.package.name}/default_{name}.py" for name in (self.number, "*"))
            is_alone = f'        assert len(glob.glob("{every}")) == 1\n'
            steps.append(f"(ls {every} > /dev/null 2>&1 || echo '# The default' > {own})")
            steps.append(f"(test ! -e {own} || printf '{is_alone}' >> {self.test_file})")
        if self.kind == "signoff":
            steps.append(f"mkdir -p site_{self.number} && echo {{}} > site_{self.number}/package.json")
        return f"{' && '.join(steps)}; echo exit status $?"


def draw_goals(count, seed, has_real_agents):
    chance, goals = random.Random(seed), []
    agents = AGENTS if has_real_agents else [name if name == "builtin" else "small" for name in AGENTS]
    while len(goals) < count:
        for (kind, package), agent in zip(chance.sample(KINDS, 15), chance.sample(agents, 15), strict=True):
            goals.append(Goal(len(goals) + 1, kind, package, agent))
    return goals[:count]


class NightApi(AgentApi):
    """Answers each request from its own history, since runs are killed and take turns. Now and then it is down."""

    def __init__(self, goals):
        super().__init__()
        self.goals = {goal.function: goal for goal in goals}
        self.served = self.outages = self.down_until = 0

    def answer(self, request):
        with self.lock:
            if time.monotonic() < self.down_until:
                return 0, Answer(status=529, error=("overloaded_error", "Overloaded"))
            self.served += 1
            answer = self._reply(request)
            if self.served % REQUESTS_BETWEEN_OUTAGES == REQUESTS_BETWEEN_OUTAGES // 2:
                self.outages += 1
                self.down_until, answer.fault = time.monotonic() + OUTAGE_SECONDS, "dropped"  # billed, and then lost
            return self.served, answer

    def _reply(self, request):
        history = request.get("messages") or request["input"]
        if not any(holder.get("tools") for holder in (request, *history)):
            return verdict(True)
        if role_of(request) == "reviewer":
            return review()
        goal, story = self.goals[_function_of(request)], json.dumps(history)
        if goal.agent == "builtin" and (fault := history_fault(request)):
            return Answer(status=400, error=("invalid_request_error", fault))
        answer = _claim(goal) if story.rfind(SAVED) > story.rfind(CLAIM) else _work(goal)
        answer.usage = {"output": REPLY_TOKENS}
        return answer


def _function_of(request):
    """The first message names the batch's other jobs too, each after its run's id."""
    return re.search(r"(?<![0-9a-f]{6}: )Add the function (repeat_\d+),", json.dumps(request))[1]


def _work(goal):
    if goal.agent == "codex":
        tool, script = Codex().shell_call(goal.command())
        return call(tool, input=script)
    return call("shell" if goal.agent == "builtin" else "Bash", command=goal.command())


def _claim(goal):
    return call("finish", summary=CLAIM) if goal.agent == "builtin" else Answer(text=CLAIM)
