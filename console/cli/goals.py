"""Commands that help with a goal before it runs. None of them calls a model."""

import signal
import tempfile
from pathlib import Path
from typing import Any

import click
import msgspec

from ...agent.control.baseline_preview import BaselinePreview, preview_baseline
from ...agent.ecosystems.table import find_test_commands
from ...agent.goals.estimate import estimate as work_out
from ...agent.goals.lint import baseline_weaknesses, weaknesses
from ...agent.goals.reading import GOAL_FILE, find_goal_file
from ...agent.goals.template import commented_goal
from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.home import Home
from ...store.log.runs import list_runs
from ...store.parsing.amounts import MAX_USD, parse_count, parse_share, parse_usd
from ...store.settings import Settings
from ..demo.samples import copy_sample, named_sample
from ..format.goal_reports import estimate_text, lint_json, lint_text
from .common import Amount, example, json_option, open_log, say, show, show_json
from .goal_options import goal_options, goal_reader

COUNT = Amount("count", parse_count, 10**12)
PRICE = Amount("usd", lambda text: float(parse_usd(text)), MAX_USD, may_be_zero=True)
CHANCE = Amount("chance", parse_share, 1, may_be_zero=True)

goal_argument = click.argument("name", metavar="[GOAL]", default=GOAL_FILE, type=click.Path(readable=False))


def _goal_file(name: str) -> Path:
    return find_goal_file(str(named_sample(name) or name))


@click.command(
    epilog=example('goalkeep init "parse() accepts a trailing comma"', 'goalkeep init "…" --check "make test"')
)
@click.argument("objective")
@goal_options
@click.option("--force", is_flag=True, help=f"Replace an existing {GOAL_FILE}.")
def init(objective: str, force: bool, **given: Any) -> None:
    """Write a commented goal.toml for this project.

    With no --check it looks for the project's test command: pytest, uv, cargo, npm, go or make.
    """
    file = Path(GOAL_FILE)
    if file.exists() and not force:
        raise UserError(f"{file} exists already. Edit it, or pass --force to replace it.")
    goal = goal_reader(Settings(), **given).draft(objective)
    other_commands = [] if given["checks"] else find_test_commands(Path.cwd())[1:]
    file.write_text(commented_goal(goal, other_commands), encoding="utf-8")
    if goal.checks:
        checks = " and ".join(f"`{item.subject}`" for item in goal.checks)
        say(f"Wrote {file}, checked by {checks}.")
    else:
        say(f"Wrote {file}. Warning: no test command was found. Add a check to it, or the run will need your sign-off.")
    say(f"Add your constraints, try it with `goalkeep lint {file}`, and start it with `goalkeep run {file}`.")


@click.command(epilog=example("goalkeep lint goal.toml"))
@goal_argument
@click.option("--no-baseline", is_flag=True, help="Only read the goal, and run none of its checks.")
@json_option
def lint(name: str, no_baseline: bool, as_json: bool) -> None:
    """Validate a goal, warn of its weak spots, and try its checks.

    The checks run in the workspace as they would at the start of a run.
    Exits 0 with or without warnings, and 2 if the goal could not start.
    """

    file = _goal_file(name)
    sample = named_sample(name)
    if sample and not no_baseline:  # its checks would leave their caches in the installed one
        scratch = click.get_current_context().with_resource(tempfile.TemporaryDirectory())
        file = Path(scratch, sample.name, GOAL_FILE)
        copy_sample(sample, file.parent)
    settings = Home.locate().settings()
    read = goal_reader(settings).file(file)
    goal = read.goal
    settings.prices_for(goal)
    warnings = weaknesses(goal, read.written)
    preview = None if no_baseline else _preview_baseline(goal, file)
    if preview:
        warnings += baseline_weaknesses(goal, preview.results, preview.baseline)
    if as_json:
        show_json(lint_json(goal, preview, warnings))
    else:
        show(lint_text(goal, preview, warnings))


def _preview_baseline(goal: Goal, file: Path) -> BaselinePreview:

    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the scratch log is removed, as after Ctrl-C
        signal.signal(number, signal.default_int_handler)
    return preview_baseline(open_log(), goal, file, say)


@click.command(epilog=example("goalkeep estimate goal.toml --tokens 200k --p 0.4 --tasks 50"))
@goal_argument
@click.option("--tokens", type=COUNT, help="The tokens that one iteration takes.")
@click.option("--price", type=PRICE, help="The blended price of a million tokens.")
@click.option("--p", type=CHANCE, help="The chance that an iteration succeeds.")
@click.option("--confidence", type=CHANCE, help="How sure the checks are; by default 1.")
@click.option("--tasks", type=COUNT, help="How many such goals you will run; by default 1.")
@json_option
def estimate(name: str, as_json: bool, **figures: float | None) -> None:
    """Price a goal before it runs.

    What you leave out comes from past runs and the price table, and the report says which.
    """

    log = open_log()
    settings = log.home.settings()
    goal = goal_reader(settings).file(_goal_file(name)).goal
    given = {key: value for key, value in figures.items() if value is not None}
    found = work_out(goal, settings, [run.summary for run in list_runs(log)], given)
    if as_json:
        show_json(msgspec.to_builtins(found))
    else:
        show(estimate_text(found))
