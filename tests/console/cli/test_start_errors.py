"""A run that cannot start: exit 2, one message with the cause and the remedy, nothing spent and nothing logged."""

import pytest

from goalkeep.store.log.runs import list_runs
from support.project import eventually, shell


@pytest.fixture(autouse=True)
def _nothing_is_spent(project):
    yield
    assert project.api.requests["worker"] == []
    assert [run for run in list_runs(project.log) if not run.summary.simulated] == []


def assert_one_message(message, *words):
    assert len(message.strip().splitlines()) == 1, message
    assert all(word in message for word in words), message


def test_a_misspelt_key(project):
    assert_one_message(project.refusal("run", project.goal_file(budjet={"usd": 1})), "budjet", "budget")


def test_a_misspelt_file_name_is_not_taken_for_an_objective(project):
    assert_one_message(project.refusal("run", "goal.tml", "--check", "true"), "goal.tml", "objective")


def test_no_api_key(project):
    message = project.refusal("run", project.goal_file(), env={"ANTHROPIC_API_KEY": None})
    assert_one_message(message, "ANTHROPIC_API_KEY", "goalkeep demo")


def test_a_model_with_no_price(project):
    assert_one_message(project.refusal("run", project.goal_file(models={"worker": "mine"})), "mine", "config.toml")


@pytest.mark.parametrize("how", ["--headless", "--detach"])
def test_a_check_that_is_not_found(project, how):
    printed = project.refusal("run", "Fix it", "--check", "pytets -q", how)
    message = printed[printed.index("goalkeep: ") :]  # on a busy machine the limits are printed first
    assert_one_message(message, "pytets", "not found")


def test_a_second_run_in_the_workspace(project):
    live = project.start_playing(shell(project.nap))
    eventually(project.nappers)
    assert_one_message(project.refusal("run", project.goal_file()), live, "--branch")


def test_a_workspace_that_holds_the_log(project):
    assert_one_message(project.refusal("run", project.goal_file(workspace=str(project.root))), "GOALKEEP_HOME")


def test_the_console_with_no_terminal(project):
    assert_one_message(project.refusal(), "terminal", "goalkeep ls")
