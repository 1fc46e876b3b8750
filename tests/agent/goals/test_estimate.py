import json
import random
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner

from goalkeep.agent.goals.estimate import estimate
from goalkeep.agent.goals.file import make_goal
from goalkeep.console.cli.main import goalkeep
from goalkeep.store.settings import Settings
from support.project import FINISH, MEND

GIVEN = {"tokens": 2900, "price": 5, "p": 0.5}


def priced(budget, daily_usd=None, **given):
    goal = make_goal({"objective": "Do it", "success_evidence": "Done", "budget": budget}, Path("/w"), Path("/w"))
    return estimate(goal, Settings(daily_usd=daily_usd), [], GIVEN | given)


def test_the_worked_example():
    found = priced({"iterations": 5, "usd": 0.40}, tasks=10_000)
    assert (found.iteration_usd, found.worst_case_usd, found.batch_worst_case_usd) == (0.0145, 0.0725, 725)
    assert (found.binds_first, found.p_unfinished, found.p_false_success) == ("iterations", 0.03125, 0)


@pytest.mark.parametrize(
    ("budget", "daily_usd", "cap", "whole", "worst"),
    [
        ({"usd": 0.05}, None, "usd", 3, 0.05),
        ({"usd": 0.0725, "iterations": 5}, None, "iterations", 5, 0.0725),
        ({"tokens": 5800}, None, "tokens", 2, 0.029),
        ({}, Decimal("0.01"), "daily_usd", 0, 0.01),
    ],
)
def test_the_tightest_cap_bounds_the_worst_case(budget, daily_usd, cap, whole, worst):
    found = priced(budget, daily_usd)
    assert (found.binds_first, found.affordable_iterations, found.worst_case_usd) == (cap, whole, worst)
    assert found.expected_usd <= worst


def test_the_formulas_agree_with_playing_the_iterations_out():
    found, dice, tasks = priced({"iterations": 4}, p=0.3, confidence=0.7), random.Random(1), 40_000
    iterations, endings = 0, []
    for _ in range(tasks):
        for _ in range(4):
            iterations += 1
            right = dice.random() < 0.3
            if dice.random() < (0.7 if right else 0.15):
                endings.append(right)
                break
    assert found.expected_usd == pytest.approx(0.0145 * iterations / tasks, rel=0.01)
    assert found.p_unfinished == pytest.approx(1 - len(endings) / tasks, abs=0.01)
    assert found.p_false_success == pytest.approx(endings.count(False) / tasks, abs=0.01)


def test_certain_failure_certain_success_and_a_free_model_have_figures_too():
    never, always = priced({}, p=0), priced({}, p=1)
    assert (never.p_unfinished, never.expected_usd) == (1, never.worst_case_usd)
    assert (always.p_unfinished, always.expected_usd) == (0, always.iteration_usd)
    assert priced({}, price=0).worst_case_usd == 0


def test_what_is_left_out_comes_from_real_past_runs_and_says_so(project):
    def inputs(*flags):
        return json.loads(CliRunner().invoke(goalkeep, ["estimate", project.goal_file(), "--json", *flags]).stdout)

    project.play(FINISH, budget={"iterations": 1})  # simulated, so no guide
    assert [figure["source"] for figure in inputs()["inputs"].values()][:3] == ["assumed", "price table", "assumed"]

    spent = project.run(FINISH, MEND, FINISH)["spent"]
    found = inputs()
    assert found["iteration_usd"] == pytest.approx(spent["usd"] / 2, rel=0.001)
    assert found["inputs"]["p"] == {"value": 2 / 4, "source": "past runs"}
    text = CliRunner().invoke(goalkeep, ["estimate", project.goal_file(), "--p", "25%"]).stdout
    assert "25% of iterations succeed (given)" in text
    assert "(from 1 past run)" in text


@pytest.mark.parametrize("flag", ["--p=1.5", "--p=nan", "--confidence=-1", "--price=inf", "--tokens=0", "--tasks=0.5"])
def test_a_figure_that_cannot_be_is_refused(flag):
    done = CliRunner().invoke(goalkeep, ["estimate", flag])
    assert done.exit_code == 2
    assert flag.partition("=")[0] in done.stderr
