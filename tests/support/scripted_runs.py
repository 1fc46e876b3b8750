"""Scripted runs inside the test's own process: the real runner, tools and sandbox, with no interpreter to start."""

from goalkeep.agent import runner
from goalkeep.agent.runtime import Runtime
from goalkeep.store.log.journal import Journal
from goalkeep.store.log.runs import find_run

from .in_process import as_runner


def play_here(project, run="last"):
    """Takes a run that was started or answered under `spawn_no_runners` to its next ending, and shows it."""
    run = find_run(project.log, run).id
    with as_runner(project.log, run):
        journal = Journal(project.log, run)
        journal.start_clock()
        runner.run(Runtime(journal))
    return project.show(run)
