"""From a list of tasks to jobs: options, order, and what is not queued twice."""

import json

import pytest

from goalkeep.agent.control.planning import MAX_GOALS, plan_jobs
from goalkeep.agent.goals.amending import Options
from goalkeep.agent.goals.file import dump_goal, parse_goal
from goalkeep.agent.goals.reading import GoalReader
from goalkeep.agent.goals.task_options import OPTIONS
from goalkeep.console.cli.main import goalkeep
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.records import StartingPoint
from goalkeep.store.settings import Settings
from support.project import FINISH, GREP, MEND, run_warm, shell
from support.repository import Repository

CHECK = ("--check", GREP["run"])


@pytest.fixture
def said():
    return []


@pytest.fixture
def plan(project, said):
    Repository(project)

    def jobs(text, **keywords):
        project.write("TODO.md", text)
        reader = GoalReader(Settings(), Options(["true"], usd=3, branch=True), project.workspace, say=said.append)
        return plan_jobs(project.log, reader, [str(project.workspace / "TODO.md")], **keywords)

    return jobs


def record(project, job, *events, checkout=None):
    """Puts a queued run in the log, with nothing to start it."""
    run = project.log.new_id()
    point = StartingPoint(id=run, checkout=checkout or str(project.workspace), head="0" * 40, commit="0" * 40, tree="")
    project.log.append(run, ev.RunStarted(job.goal, {}, batch="q00000", starting_point=point), *events)
    return run


def objectives(jobs):
    return [job.goal.objective for job in jobs]


def test_a_comment_gives_one_task_options_as_if_typed_last(plan, said):
    first, second = plan("- Add a <!-- goalkeep: --usd $1 --check false --allow=localhost:5432 -->\n- Add b")
    assert (first.goal.budget.usd, [item.subject for item in first.goal.checks]) == (1, ["true", "false"])
    assert (second.goal.budget.usd, [item.subject for item in second.goal.checks]) == (3, ["true"])
    assert [note.rpartition("TODO.md, ")[2] for note in said] == ["host allowed: localhost:5432"]


def test_a_comment_takes_every_option_by_which_run_makes_a_goal():
    typed = {name for parameter in goalkeep.commands["run"].params for name in parameter.opts if name[0] == "-"}
    assert typed - {"--headless", "--detach", "--json"} == OPTIONS.keys() - {"--after"}


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("--uds 2", "did you mean `--usd`"),
        ("--usd", "expected one argument"),
        ("--usd lots", "usd"),
        ("--usd 0", "more than 0"),
        ("--check make test", "in quotes"),
        ("--after above", "no task is above"),
        ("--after ffffff", "no run ffffff"),
    ],
)
def test_a_comment_that_cannot_be_understood_names_its_line(plan, options, fault):
    with pytest.raises(UserError, match=f"TODO.md: line 2: .*{fault}"):
        plan(f"# Tonight\n- Add a <!-- goalkeep: {options} -->")


def test_after_above_is_the_job_before_or_its_earlier_run_and_nothing_once_that_is_ticked(project, plan):
    text = "- [ ] Add a\n- [ ] Add b <!-- goalkeep: --after above -->"
    first, second = plan(text)
    assert second.after == 0
    assert plan(text.replace("[ ] Add a", "[x] Add a"))[0].after is None
    run = record(project, first)
    assert [job.after for job in plan(text)] == [run]


@pytest.mark.parametrize(
    ("events", "is_queued_again"),
    [
        ([], False),
        ([ev.Ended("needs_human", "HANDED OFF", "Which way?", "question")], False),
        ([ev.Ended("impossible", "HANDED OFF", "No.")], True),
        ([ev.Ended("stopped", "HANDED OFF", "Enough.")], True),
    ],
)
def test_a_task_is_queued_again_only_if_its_run_came_to_nothing(project, plan, events, is_queued_again):
    record(project, plan("- Add a")[0], *events)
    assert bool(plan("- Add a")) == is_queued_again
    assert objectives(plan("- Add a", again=True)) == ["Add a"]


def test_a_task_is_known_by_its_words_and_headings(project, plan):
    record(project, plan("# Monday\n## Cart\n- [ ] Fix the sum\n  - [ ] in euros")[0])
    same = "1. [ ] Fix the\n   sum\n    * [x] in euros\n"
    (job,) = plan(f"# Tuesday\n## Cart\n{same}## Invoice\n{same}{same}")
    assert job.goal.task.headings == ("Invoice",)
    assert parse_goal(dump_goal(job.goal), project.workspace) == job.goal


def test_a_task_stays_the_same_when_the_title_becomes_one_heading_of_two(project, plan):
    record(project, plan("# Shop\n## Cart\n- Add a")[0])
    assert objectives(plan("# Shop\n## Cart\n- Add a\n# Blog\n- Add b")) == ["Add b"]


def test_a_run_of_another_repository_does_not_count(project, plan):
    record(project, plan("- Add a")[0], checkout=str(project.root))
    assert objectives(plan("- Add a")) == ["Add a"]


def test_too_many_tasks_are_refused(plan):
    with pytest.raises(UserError, match="at most"):
        plan("".join(f"- Add {number}\n" for number in range(MAX_GOALS + 1)))


def test_a_long_list_on_stdin_can_be_looked_at_and_needs_a_total(project):
    Repository(project)
    project.write("TODO.md", "".join(f"- Add {number}\n" for number in range(21)))
    with (project.workspace / "TODO.md").open() as stdin:
        done = run_warm(["queue", "-", *CHECK, "--dry-run", "--json"], project.workspace, project.env, stdin)
    assert len(json.loads(done.stdout)) == 21
    assert "--total-usd" in project.refusal("queue", "TODO.md", *CHECK)
    assert json.loads(project.cli("ls", "--json").stdout) == []


def test_the_worker_hears_the_headings_and_its_tick_is_undone_with_no_stop(project):
    project.write("TODO.md", "## Numbers\n- [ ] Make double() double\n")
    repository = Repository(project)
    task = {"file": str(project.workspace / "TODO.md"), "headings": ["Numbers"]}
    tick = shell("sed -i 's/. . Make/[x] Make/' TODO.md")
    run = project.play(tick, MEND, FINISH, task=task, branch=True, on_refusal="stop")
    assert run["status"] == "success"
    assert repository.changed_by(run["branch"]) == {"numbers_lib.py": "M"}
    assert "under: Numbers" in project.events(ev.ConversationOpened)[0].system
