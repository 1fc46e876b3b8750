"""Which tests may fail or be missing when a run lands."""

import os

import pytest

from goalkeep.agent.control.landing import land
from goalkeep.agent.files.disk import remove_tree
from goalkeep.agent.landing.expectations import Expectations, RunTests
from goalkeep.store.goal.contract import Evidence
from support.sandboxes import LANDLOCK

SUITE = {"id": "suite", "tests": "sh runner.sh {report}"}
FEATURE = "touch feature; echo 'test -e feature' > tests/test_feature.sh"


def why_not(project, *runs):
    *_, last = land(project.log, runs)
    return None if last.landed else last.why


def test_a_test_that_fails_anyway_holds_nothing_back_unless_the_run_had_it_passing(project, repo, succeed):
    run = succeed(FEATURE, evidence=[SUITE | {"new": 1}])
    project.write("tests/test_unfinished.sh", "false\n")
    project.write("tests/test_base.sh", "false\n")
    repo.commit("Mine")
    assert "(failing: tests/test_base.sh::test_base)" in why_not(project, run)
    project.write("tests/test_base.sh", "true\n")
    repo.commit("Mend")
    assert why_not(project, run) is None


def test_a_test_that_the_user_has_added_since_must_still_run_and_pass(project, repo, succeed):
    run = succeed(FEATURE, evidence=[SUITE])
    project.write("tests/test_mine.sh", "test ! -e feature\n")
    repo.commit("Mine")
    assert "failing: tests/test_mine.sh" in why_not(project, run)
    project.write("tests/test_mine.sh", "test ! -e feature || exit 77\n")
    repo.commit("Skip")
    assert "missing or skipped: tests/test_mine.sh" in why_not(project, run)


def test_a_test_may_be_missing_if_the_user_took_it_away_or_signed_that_off(project, repo, succeed, sign_off):
    project.write("tests/test_old.sh", "true\n")
    repo.commit("Another test")
    removing, adding = succeed("rm tests/test_old.sh", evidence=[SUITE]), succeed(FEATURE, evidence=[SUITE])
    sign_off(removing)
    repo.git("mv", "tests/test_base.sh", "tests/test_renamed.sh")
    repo.commit("Rename")
    assert [run.landed for run in land(project.log, [removing, adding])] == [True, True]


def test_a_file_that_does_not_load_in_the_checkout_has_not_been_taken_away():
    passing = {"a.py::one": "passed", "b.py::two": "passed"}
    run = RunTests({"t": {"a.py::one": "passed"}}, {"t": passing})
    expected = Expectations([Evidence(tests="t")], [run], {"a.py": "uncollected", "wip.py": "uncollected"})
    assert expected.may_fail == ("wip.py",)
    assert expected.problems(passing | {"wip.py": "uncollected"}) is None
    assert expected.problems({"b.py::two": "passed"}) == "missing or skipped: a.py::one"
    assert expected.problems({"a.py::one": "passed"}) == "missing or skipped: b.py::two"
    assert expected.problems({"a.py::one": "passed", "renamed.py::two": "passed"}) is None


def test_a_test_that_one_run_excuses_must_pass_for_a_run_that_does_not():
    run = RunTests(at_end={"t": {"a.py::one": "passed"}})
    excusing = Evidence(tests="t", may_fail=("a.py::one",))
    failing = {"a.py::one": "failed"}
    assert Expectations([excusing], [run], failing).problems(failing) is None
    assert Expectations([excusing, Evidence(tests="t")], [run], failing).problems(failing) == "failing: a.py::one"


def test_a_test_that_is_only_in_uncommitted_work_is_named_and_not_required(project, repo, succeed):
    project.write("tests/test_wish.sh", "test -e feature\n")
    (landing,) = land(project.log, [succeed("touch feature", evidence=[SUITE])])
    assert landing.landed
    assert landing.why.startswith("tests/test_wish.sh::test_wish was not run")


def test_runs_that_fit_take_two_runs_of_their_suite_whatever_each_excuses(project, repo, succeed):
    runs = [succeed(f"touch {name}", evidence=[SUITE | {"may_fail": [name]}]) for name in "abc"]
    said = []
    assert all(run.landed for run in land(project.log, runs, said.append))
    assert sum("`suite`" in line for line in said) == 2


def test_a_guard_holds_a_run_back_only_if_head_alone_passes_it(project, repo, succeed):
    guard = {"id": "lint", "run": "test ! -e untidy && ! test -e new -a -e strict", "guard": True}
    run = succeed("touch new", evidence=[{"run": "true"}, guard])
    project.write("strict", "")
    repo.commit("Stricter")
    assert "`lint` fails" in why_not(project, run)
    project.write("untidy", "")
    repo.commit("Untidy")
    assert why_not(project, run) is None


def test_a_build_that_outlasts_the_timeout_only_while_it_is_cold_holds_nothing_back(project, repo, succeed):
    project.write(".gitignore", "target/\n")
    repo.commit("Ignore the build")
    build = "test -e target/built || { mkdir -p target; touch target/built; sleep 60; }"
    run = succeed(FEATURE, evidence=[SUITE | {"tests": f"{build}; {SUITE['tests']}", "timeout": 3}])
    remove_tree(project.home.landing_folder(str(project.workspace)))  # the run's warm build
    project.write("tests/test_unfinished.sh", "false\n")  # only a whole report on HEAD can excuse it
    repo.commit("Unfinished")
    assert why_not(project, run) is None


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_land_starts_from_the_build_that_the_runs_checks_left(project, repo, succeed, sandbox):
    project.write(".gitignore", "target/\n*.local\n")
    repo.commit("Ignore the build")
    run = succeed(
        "touch new", "if test -e landing.local; then test -e target/built; else mkdir -p target; : > target/built; fi"
    )
    project.write("landing.local", "")
    assert why_not(project, run) is None


@LANDLOCK
@pytest.mark.needs("cargo")
def test_without_mounts_land_keeps_cargos_builds_and_builds_the_project_again(project, repo, succeed, sandbox):
    project.write(".gitignore", "target/\nCargo.lock\n")
    project.write("Cargo.toml", '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n')
    project.write("src/main.rs", 'fn main() { println!("old"); }\n')
    repo.commit("A crate")
    check = 'if test -e moved; then test -e target/debug/app && test "$(cargo run -q)" = new; else cargo build -q; fi'
    run = succeed("touch added", check)
    project.write("src/main.rs", 'fn main() { println!("new"); }\n')
    os.utime(project.workspace / "src/main.rs", (0, 0))  # by its time alone, the old build would look current
    project.write("moved", "")
    repo.commit("New")
    assert why_not(project, run) is None
