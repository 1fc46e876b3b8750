"""Starts the run that judges a change which was made elsewhere."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.git import Git, find_checkout
from ...store.goal.contract import NO_AGENT, Goal
from ...store.log.database import Log
from ...store.probes import Probe
from ...store.text import clip, shorten, some
from ..ecosystems.table import find_test_commands
from ..files.branches.finished import Base, capture_change
from ..files.path_classes import is_setup_input
from ..goals.reading import GoalReader, ReadGoal
from ..models.choice import providers_of_judges
from .launch import freeze_run, pass_to_runner
from .locking import holding
from .redirected_output import files_printed_to

LONGEST_OBJECTIVE = 8_000
UNDESCRIBED = "The uncommitted change does what it sets out to do, and breaks nothing"


class NoCheck(UserError):
    """Nothing says what must pass."""


def verify(
    log: Log,
    reader: GoalReader,
    ref: str | None = None,
    base: str | Base = "HEAD",
    *,
    objective: str | None = None,
    review: bool = True,
    session: str = "",
    probes: tuple[Probe, ...] = (),
) -> str:
    """Judges `ref`, or else the user's files, against its merge base with `base`. Returns the run's id."""
    git = Git(find_checkout(reader.workspace))
    tip = _commit_named(git, ref or "HEAD")
    if isinstance(base, str):
        base = Base(_merge_base(git, tip, base))
    if objective is None:
        objective = _described(git, base.commit, tip)
    read = read_goal(reader, objective)
    goal = _with_review_if_possible(read.goal, reader, is_wanted=review)
    if find_checkout(goal.workspace) != git.folder:
        raise UserError(f"The goal works in {goal.workspace}, which is not in this repository. Run `verify` there.")
    printed_to = files_printed_to(goal.workspace)
    with capture_change(log.home, goal, git, base, tip if ref else "", printed_to) as (point, change):
        excused = () if change.on_both_sides else read.found
        change = replace(change, excused=excused, session=session)
        started, launched = freeze_run(log, goal, goal_file=read.file, change=change)
        started = replace(started, printed_to=printed_to, starting_point=point, probes=probes)
        run = log.new_id()
        with holding(log, run) as lock:
            pass_to_runner(log, lock, run, [started, launched])
    return run


def read_goal(reader: GoalReader, objective: str = UNDESCRIBED) -> ReadGoal:
    """The goal for a finished change. Nothing in it can be undone, so whatever is protected goes to a sign-off."""
    if reader.options.agent not in (None, NO_AGENT):
        raise UserError("A finished change has no worker. To have one mend it, use `goalkeep retry RUN --agent NAME`.")
    options = dataclasses.replace(reader.options, agent=NO_AGENT, branch=True)
    reader = dataclasses.replace(reader, options=options, workspace=_project_folder(reader))
    read = reader.sentence(objective, needs_check=False)
    if all(item.guard for item in read.goal.checks):
        raise NoCheck(f"No test command was found in {read.goal.workspace}. Say what must pass with --check CMD.")
    return read._replace(goal=replace(read.goal, on_refusal="signoff", escalate_at=()))


def _project_folder(reader: GoalReader) -> Path:
    """Where the tests are to be found: in the nearest folder with a manifest, or at the top. Named checks run here."""
    here = reader.workspace.resolve()
    if reader.options.checks or reader.like:
        return here
    top = find_checkout(here)
    for folder in (here, *here.parents):
        is_project = folder == top or any(is_setup_input(file.name) for file in folder.iterdir())
        if is_project and find_test_commands(folder):
            return folder
        if folder == top:
            break
    return here


def _with_review_if_possible(goal: Goal, reader: GoalReader, *, is_wanted: bool) -> Goal:
    """Without a review no model is asked anything, so no `judge` evidence stays either."""
    has_key = all(provider.key_variable and not provider.has_sign_in for provider in providers_of_judges(goal))
    if is_wanted and has_key:
        return goal if goal.review else goal.without(goal.objective_evidence)
    judged = [item for item in goal.success_evidence if item.judge]
    stated = [item.id for item in judged if item not in goal.objective_evidence]
    if is_wanted:
        reader.say("There is no API key, so there is no review.")
    if stated:
        reader.say(f"No model is asked, so this evidence is left out: {some(stated)}.")
    return replace(goal.without(judged), review=False)


def _commit_named(git: Git, name: str) -> str:
    commit = git.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if commit:
        return commit
    if not git.head():
        raise UserError(f"{git.folder} has no commit yet, so there is nothing to compare a change with.")
    raise UserError(f"`{shorten(name)}` is no branch, tag or commit in {git.folder}.")


def _merge_base(git: Git, tip: str, base: str) -> str:
    commit = git.ask("merge-base", tip, _commit_named(git, base))
    if not commit:
        raise UserError(f"The change has no history in common with `{base}`. If this clone is shallow, fetch it whole.")
    return commit


def _described(git: Git, base: str, tip: str) -> str:
    messages = git.messages("--reverse", "--no-merges", tip, f"^{base}").values()
    text = "\n\n".join(message.strip() for message in messages).strip()
    return clip(text, LONGEST_OBJECTIVE) or UNDESCRIBED
