"""The search for the runs to leave out, and fitting runs together on their start."""

import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from goalkeep.agent.files.project import Project
from goalkeep.agent.files.snapshots import Snapshots
from goalkeep.agent.files.workspace import Workspace
from goalkeep.agent.interrupts import Interrupts
from goalkeep.agent.landing.candidates import Candidate
from goalkeep.agent.landing.check_sandbox import CheckSandbox
from goalkeep.agent.landing.fitting import broken_checks, fit_runs, start_from
from goalkeep.agent.landing.train import Failure, Fit, Train, TrainCommit, build_train
from goalkeep.store.log.journal import Journal


class TrainWithoutGit(Train):
    def _with_run(self, candidate):
        return replace(self, commits=(*self.commits, TrainCommit(candidate, "", ""))).with_fit(Fit(candidate.id))


class SharedSuite:
    """It fails whenever all the runs of one bad group are in the train."""

    def __init__(self, bad_groups):
        self.bad_groups = bad_groups
        self.tried = set()

    def failures(self, runs, _tip, _only=None):
        self.tried.add(runs)
        if any(group <= set(runs) for group in self.bad_groups):
            yield Failure("suite", runs, "It fails.")

    def notes(self, runs):
        return {run: [] for run in runs}

    def uncommitted(self, _run):
        return []


def misfits(names, suite):
    candidates = [Candidate(SimpleNamespace(id=name)) for name in names]
    train = build_train(TrainWithoutGit(None, "", frozenset()), candidates, suite)
    return {fit.id: fit.misfit for fit in train.fits if not fit.fits}


def test_runs_that_fit_are_checked_once():
    suite = SharedSuite([])
    assert misfits(range(300), suite) == {}
    assert len(suite.tried) == 1


def test_one_bad_run_among_many_takes_few_tries():
    suite = SharedSuite([{200}])
    assert misfits(range(300), suite) == {200: "fails"}
    assert len(suite.tried) < 40


@pytest.mark.parametrize("seed", range(20))
def test_the_search_leaves_out_what_trying_each_run_in_turn_would(seed):
    dice = random.Random(seed)
    bad_groups = [set(dice.sample(range(30), dice.randint(1, 3))) for _ in range(5)]
    kept = set()
    expected = {}
    for run in range(30):
        if any(group <= kept | {run} for group in bad_groups):
            expected[run] = "fails" if {run} in bad_groups else "clashes"
        else:
            kept.add(run)
    assert misfits(range(30), SharedSuite(bad_groups)) == expected


def test_fitting_judges_the_start_and_a_redo_can_begin_at_its_tip(project, repo, succeed):
    project.write("CHANGELOG.md", "# Changes\n")
    repo.commit("Changelog")
    project.write("lines.txt", "mine\n" + project.read("lines.txt"))
    project.write("draft.txt", "draft\n")
    first = succeed("echo - a >> CHANGELOG.md; echo a >> lines.txt", "test ! -e rival")
    second = succeed("echo - b >> CHANGELOG.md; echo b >> draft.txt")
    conflicting = succeed("echo c >> lines.txt")
    clashing = succeed("touch rival")
    start = project.log.summary(first).starting_point
    project.write("rival", "")
    repo.commit("This is no part of the start")
    before = repo.state()

    train = fit_runs(project.log, start, [first, second, conflicting, clashing], project.root / "fitting")
    assert [fit.misfit for fit in train.fits] == [None, None, "conflicts", "clashes"]
    assert repo.git("show", f"{train.tip}:CHANGELOG.md") == "# Changes\n- a\n- b\n"
    assert repo.state() == before

    with start_from(project.home, start, train) as point:
        snapshots = Snapshots(project.home.snapshots(point.checkout))
        lines = snapshots.text(Project(snapshots, point.checkout, point).captured.files, "lines.txt").splitlines()
    assert (lines[0], lines[-1]) == ("mine", "a")
    assert "mine" not in repo.git("log", "-p", point.head)
    assert repo.changed_by(point.commit) == {"lines.txt": "M"}


def test_the_checks_of_others_run_on_a_claim_and_a_hidden_one_gives_only_its_id(project, repo, succeed):
    hidden = {"id": "own", "run": "echo SEVEN; test ! -e rival", "hidden": True}
    other = succeed("touch other", evidence=[hidden])
    workspace = Workspace(Journal(project.log, succeed("touch rival")))
    (failure,) = broken_checks(workspace, [other], project.root / "claim", Interrupts())
    assert failure.owners == (other,)
    assert failure.why == "The hidden check `own` fails."


def test_a_claim_runs_the_plain_checks_of_others_in_one_sandbox_unless_one_fails(project, repo, succeed, monkeypatch):
    others = [succeed(f"touch {name}", f"test ! -e 'rival of {name}'") for name in "ab"]
    harmless = Workspace(Journal(project.log, succeed("touch friend")))
    harmful = Workspace(Journal(project.log, succeed("touch 'rival of b'")))
    sandboxes = []
    check = CheckSandbox.check
    monkeypatch.setattr(CheckSandbox, "check", lambda *arguments: sandboxes.append(1) or check(*arguments))
    assert broken_checks(harmless, others, project.root / "claim", Interrupts()) == []
    assert len(sandboxes) == 1
    (failure,) = broken_checks(harmful, others, project.root / "claim", Interrupts())
    assert failure.owners == (others[1],)
