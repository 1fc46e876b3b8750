"""Nothing is lost in a batch either: its dispatcher is killed both before and after each of its commits."""

import pytest

from goalkeep.store import events as ev
from goalkeep.store.git import Git
from goalkeep.store.log.audit import audit
from goalkeep.store.log.batches import runs_of_batch
from support.eventful import SWEPT_IN_A_BATCH
from support.eventful_batch import play_batch


@pytest.mark.timeout(600)
def test_a_dispatcher_killed_at_any_commit_loses_nothing(project, monkeypatch):
    batch, alpha, beta, gamma = play_batch(project, monkeypatch)
    (redo,) = (run.id for run in runs_of_batch(project.log, batch) if run.redo)
    assert project.log.summary(gamma).replaced_by == redo
    assert f"Your change breaks run {beta}" in project.events(ev.Told, run=redo)[-1].text
    kinds = {type(entry.event) for name in (batch, alpha) for entry in project.log.read(name)}
    assert kinds >= SWEPT_IN_A_BATCH
    assert audit(project.log)[1] is None
    project.cli("land", "--all", "--yes")
    landed = Git(project.workspace).run("show", "HEAD:names.txt", "HEAD:alpha.txt")
    assert landed == b"first\nbeta\ngamma\nalpha\n"
