"""The kinds of code evidence other than tests, and what every check has in common."""

import json

import pytest
from msgspec.structs import replace

from goalkeep.agent.checks.status import due_checks
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.state.run import fold
from support.api import call
from support.evidence import (
    PYTEST,
    attempt,
    claim,
    last_summary,
    need_discarded_writes,
    notes,
    results,
    risks,
    suite,
    told,
    write,
)
from support.project import FINISH, GIVE_UP, GREP, LOOK, MEND, TESTS, shell

AT_THE_BASELINE = [
    ({"run": "true"}, "met", "exit 0"),
    ({"run": "echo first; echo it broke; exit 3"}, "missing", "exit 3: it broke"),
    ({"run": "printf 'a\\nready\\nb'", "expect": "^ready$"}, "met", "exit 0"),
    ({"run": "echo nope", "expect": "ready"}, "missing", "the output does not match /ready/"),
    ({"run": "echo ready; false", "expect": "ready"}, "missing", "exit 1: ready"),
    ({"run": "kill -SEGV $$"}, "error", "killed by signal 11"),
    ({"run": "sleep 30", "timeout": 0.2}, "error", "timed out after 0.2 s"),
    ({"run": "printf 'a%.0s' {1..50}; echo b", "expect": "(a+)+$", "timeout": 0.5}, "error", "timed out after 0.5 s"),
    ({"metric": "echo 7 runs, p99 12.5ms", "max": 20}, "met", "12.5"),
    ({"metric": "echo 1,234,567 rows", "min": 1234568}, "missing", "1234567, and must be at least 1234568"),
    ({"metric": "echo drift -1e-3", "min": 0}, "missing", "-0.001, and must be at least 0"),
    ({"metric": "echo TOTAL 91% in 3 s", "pattern": r"TOTAL (\S+)", "min": 90, "max": 100}, "met", "91"),
    ({"metric": "echo epoch 0 loss NaN", "max": 1}, "missing", "it printed no number to read"),
    ({"metric": "echo 5; false", "max": 20}, "missing", "exit 1"),
    ({"file": "tests"}, "met", "tests exists"),
    ({"file": "NOTES.md"}, "missing", "NOTES.md does not exist"),
    ({"file": "saved.md", "expect": "^# Done$"}, "met", "saved.md exists"),
    ({"file": "tests", "expect": "x"}, "missing", "tests does not match /x/"),
    ({"file": "link"}, "missing", "link is a link that leads out of the workspace"),
    ({"absent": r"\+ 2", "paths": ["tests/"]}, "met", "no match"),
    ({"absent": r"double\(\d"}, "missing", "2 lines left, such as tests/test_numbers.py:5: assert double(2) == 4"),
]


def test_each_kind_says_what_it_found(project):
    project.write("saved.md", "\ufeff# Done\r\n")
    (project.workspace / "link").symlink_to(project.home.settings_file)
    project.play(GIVE_UP, evidence=[{"id": f"e{n}", **item} for n, (item, _, _) in enumerate(AT_THE_BASELINE)])
    found = [(result.state, result.summary) for result in results(project)[: len(AT_THE_BASELINE)]]
    assert found == [(state, summary) for _, state, summary in AT_THE_BASELINE]
    assert "raise its timeout" in notes(project)


def test_a_metric_moves_only_when_it_comes_nearer_than_ever(project):
    project.write("latency", "80")
    steps = [write("latency", str(value)) for value in (40, 60, 41, 10)]
    assert project.play(*steps, FINISH, evidence=[{"metric": "cat latency", "max": 20}])["stamp"] == "REAL"
    assert [result.moved for result in results(project)][:5] == [False, True, False, False, True]


def test_a_check_that_crashes_is_not_waved_through(project):
    assert attempt(project, {"run": "grep -qF '* 2' numbers_lib.py && kill -ABRT $$"}, MEND)["stamp"] == "CLAIMED"
    assert results(project)[-1].state == "error"


def test_a_suite_that_hangs_names_the_test(project):
    project.write("numbers_lib.py", "import time\ndef double(number):\n    time.sleep(100)\n")
    project.play(GIVE_UP, evidence=[suite(timeout=6)])
    assert results(project)[0].summary == "timed out after 6 s in tests/test_numbers.py::test_two"


def test_only_the_evidence_in_the_done_condition_is_required(project):
    run = project.play(claim(MEND), evidence=[GREP, {"id": "notes", "file": "NOTES.md"}], done_condition=["doubles"])
    assert run["stamp"] == "REAL"
    assert "outside the done condition is not met: notes" in risks(project)


def test_a_goal_that_is_already_met_costs_nothing(project):
    run = project.play(MEND, evidence=[{"run": "true"}])
    assert (run["stamp"], run["spent"]["usd"], run["spent"]["steps"]) == ("REAL", 0, 0)
    assert project.events(ev.Ended)[0].message == "already met; nothing done"


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        ({"run": "no-such-program"}, "no-such-program: command not found"),
        ({"tests": "make test"}, "make: no-such-program: No such file"),
        ({"tests": "python -I -S -m pytest"}, "No module named pytest"),
        ({"tests": "echo 2 passed"}, "passes without naming its tests"),
    ],
)
def test_a_check_that_could_never_be_met_is_a_start_error(project, evidence, cause):
    project.write("Makefile", "test:\n\tno-such-program\n")
    with pytest.raises(UserError, match=cause):
        project.play(MEND, evidence=[evidence])


def test_the_baseline_warns_of_checks_that_hold_less_than_they_seem_to(project):
    junit = 'echo \'<testsuite><testcase classname="old" name="one"/></testsuite>\' > {report}'
    evidence = [
        {"id": "nameless", "tests": "false"},
        {"id": "excusing", "tests": junit, "may_fail": ["one", "tow"]},
        {"id": "gone", "absent": "x", "paths": ["scr/"]},
    ]
    project.play(GIVE_UP, evidence=evidence)
    assert "`nameless` named no test" in notes(project)
    assert "may_fail matches no test with tow. An id looks like old::one" in notes(project)
    assert "In `gone`, paths matches no file" in notes(project)


@pytest.mark.parametrize(("slip", "said"), [("tets/", "not found: tets/"), ("--quite", "unrecognized arguments")])
def test_the_baseline_warns_of_a_suite_with_no_test(project, slip, said):
    project.play(GIVE_UP, evidence=[suite(f"{PYTEST} {slip}")])
    assert f"`suite` found no test in {project.workspace}" in notes(project)
    assert said in notes(project)


def test_the_baseline_warns_of_patterns_that_match_nothing(project):
    project.write(".env", "")
    protect = {"add": ["numbers_lib.py", ".env", "scr/api.py"], "except": ["tests/", "tets/"]}
    project.play(GIVE_UP, protect=protect, allow={"write": ["scr/"]})
    for warning in ("protect.add, scr/api.py matches no", "protect.except, tets/ matches no", "allow.write, scr/"):
        assert warning in notes(project)


def test_a_report_that_cannot_be_read_is_not_a_pass(project):
    assert attempt(project, {"tests": "echo '<testsuite' > {report}"}, MEND)["stamp"] == "CLAIMED"
    assert "the test report cannot be read" in last_summary(project)


def test_a_check_that_rewrites_a_file_runs_again_on_what_it_left(project):
    formatter = {"run": "grep -qF '*' numbers_lib.py && sed -i 's/number\\*2/number * 2/' numbers_lib.py"}
    run = project.play(
        claim(write("numbers_lib.py", "def double(number): return number*2")), evidence=[GREP, formatter]
    )
    assert run["stamp"] == "REAL"
    assert len(project.events(ev.CheckRewrote)) == 1


def test_a_check_that_keeps_rewriting_is_an_error_that_names_the_file(project):
    assert (
        attempt(project, {"run": "grep -qF '*' numbers_lib.py && echo >> numbers_lib.py"}, MEND)["stamp"] == "CLAIMED"
    )
    assert (results(project)[-1].state, last_summary(project)) == ("error", "it keeps rewriting numbers_lib.py")


def test_code_that_changes_a_test_while_it_is_checked_is_refused(project):
    sly = write("numbers_lib.py", "open('tests/test_numbers.py', 'w').close()\n")
    run = attempt(project, {"run": "python -c 'import numbers_lib; exit(hasattr(numbers_lib, \"double\"))'"}, sly)
    assert (run["reason"], run["evidence"][0]["state"]) == ("refusal", "error")
    assert project.read("tests/test_numbers.py") == TESTS


def test_a_check_can_ask_what_the_worker_did(project):
    evidence = {"run": 'cat "$GOALKEEP_TRAIL"', "expect": "numbers_lib"}
    assert project.play(call("read", path="nowhere"), claim(LOOK), evidence=[evidence])["stamp"] == "REAL"
    trail = [json.loads(line) for line in results(project)[-1].output.splitlines()]
    assert [(entry["tool"], entry["ok"]) for entry in trail] == [("read", False), ("read", True), ("finish", True)]
    assert "No file changed" in risks(project)


def test_nothing_of_a_hidden_check_reaches_either_model(project):
    need_discarded_writes(project)
    (held := project.root / "held").mkdir()
    cases = "".join(f"def test_secret_{n}(): assert double({n}) == {2 * n}, 'secret'\n" for n in (11, 12))
    (held / "test_secret.py").write_text(f"from numbers_lib import double\n{cases}")
    hidden = {"id": "held", "tests": f"{PYTEST} {held}", "hidden": True, "reads": ["held"]}
    smuggler = f"import os\nos.system('cat {held}/* > loot')\ndouble = {{11: 22}}.get\n"
    search = shell(f"cat {held}/* loot; grep -ri secre[t]_ . /tmp")
    project.launch(write("numbers_lib.py", smuggler), claim(search), claim(MEND), evidence=[hidden, "It is tidy"])
    assert project.ended()["stamp"] == "REAL"
    assert results(project, "held")[1].summary.startswith("1/2 pass; failing: ../held/test_secret.py::test_secret_12")
    assert told(project)[1].endswith("held: missing.")
    assert len(told(project)) == 2, "coming nearer is no news"
    assert "test_secret" not in json.dumps(project.api.requests)


def test_a_slow_check_waits_for_its_share_of_the_time_unless_there_is_a_claim(project):
    state = fold(project.log.read(project.play(GIVE_UP)["id"]))
    finding = state.checks.findings["doubles"]
    state.checks.findings["doubles"] = finding._replace(event=replace(finding.event, seconds=30, tree="an earlier one"))
    state.checks.check_seconds, state.spent.minutes = 30, 4.9
    assert not due_checks(state, thorough=False, closing=False)
    assert due_checks(state, thorough=True, closing=True)
    state.spent.minutes = 5.1
    assert due_checks(state, thorough=False, closing=False)
