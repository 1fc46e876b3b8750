"""An honest fix ends REAL, in the shapes that real projects have."""

from xml.etree import ElementTree

import pytest

from goalkeep.agent.control.answers import approve
from goalkeep.agent.control.replanning import replan
from support.evidence import (
    LEAN,
    PYTEST,
    attempt,
    baseline,
    claim,
    last_summary,
    lay_out,
    notes,
    results,
    risks,
    suite,
    write,
)
from support.project import BROKEN, FINISH, GIVE_UP, MEND, MENDED, TESTS, shell

MOTLEY = {
    "tests/test_shapes.py": """
        import json, os, unittest, uuid
        import pytest
        from numbers_lib import double

        @pytest.mark.parametrize("number", [3, 4], ids=lambda _: uuid.uuid4().hex)
        def test_ids_that_vary(number):
            assert double(number) == number + number

        @pytest.mark.skip(reason="one day")
        def test_skipped(): ...

        @pytest.mark.xfail
        def test_expected_to_fail():
            assert double("") is None

        @pytest.mark.xfail
        def test_passes_unexpectedly_once_mended():
            assert double(3) == 6

        def test_with_the_library_patched(monkeypatch):
            monkeypatch.setattr(json, "dumps", None)
            monkeypatch.setattr(os.path, "relpath", None)
            monkeypatch.chdir("/")

        def test_sees_nothing_meant_for_this_pytest():
            assert not {"GOALKEEP_PYTEST", "PYTEST_ADDOPTS"} & set(os.environ)

        class Classic(unittest.TestCase):
            def test_subtests(self):
                for number in (0, 3):
                    with self.subTest(number):
                        if not number:
                            self.skipTest("nothing to double")
                        self.assertEqual(double(number), 6)
        """,
    "tests/test_z_elsewhere.py": """
        import pytest
        pytestmark = pytest.mark.skipif(True, reason="another platform")

        def test_there(): ...
        """,
}


def test_varying_ids_skips_xfails_and_subtests_are_not_in_the_way(project):
    lay_out(project, MOTLEY)
    assert attempt(project, suite(), MEND)["stamp"] == "REAL"
    assert last_summary(project) == "7/7 pass, 4 skipped"
    assert not results(project)[-1].caveat


@pytest.mark.parametrize("options", ["-x", "--stepwise", "--last-failed", "-x -n 2"])
def test_every_test_runs_whatever_would_stop_pytest_early(project, options):
    project.write("tests/test_a.py", "from numbers_lib import double\ndef test_first(): assert double(1) == 2\n")
    assert attempt(project, suite(f"{PYTEST} {options}"), MEND)["stamp"] == "REAL"
    assert [result.summary[:8] for result in results(project)] == ["1/3 pass", "3/3 pass"]


def test_a_project_keeps_its_own_options_and_its_own_junit_report(project):
    settings = "addopts = --strict-config --junitxml=out/junit.xml\njunit_suite_name = ours\nfilterwarnings = error\n"
    project.write("pytest.ini", f"[pytest]\n{settings}")
    assert attempt(project, suite(writes=[str(project.workspace / "out")]), MEND)["stamp"] == "REAL"
    ours = ElementTree.fromstring(project.read("out/junit.xml")).find("testsuite")
    assert (ours.get("name"), ours.get("tests"), ours.get("failures")) == ("ours", "2", "0")


def test_make_may_start_pytest_twice_and_go_on_past_an_excused_failure(project):
    old = "def test_broken_for_years(): assert 0\ndef test_sound(): pass\n"
    makefile = f"test:\n\t{PYTEST} old\n\tcd tests && PYTHONPATH=..:$$PYTHONPATH {PYTEST}\n"
    lay_out(project, {"old/test_old.py": old, "Makefile": makefile})
    assert attempt(project, suite("make test", may_fail=["test_broken_for_years"]), MEND)["stamp"] == "REAL"
    assert set(baseline(project)) == {
        *("old/test_old.py::test_broken_for_years", "old/test_old.py::test_sound"),
        *("tests/test_numbers.py::test_two", "tests/test_numbers.py::test_five"),
    }
    assert not results(project)[-1].caveat


def test_a_command_may_set_its_own_pythonpath_and_ask_for_junit_too(project):
    evidence = suite(f"PYTHONPATH=. pytest {LEAN} --junitxml='{{report}}'")
    assert attempt(project, evidence, MEND)["stamp"] == "REAL"
    assert (last_summary(project), results(project)[-1].caveat) == ("2/2 pass", "")


def test_the_baseline_goes_past_a_failure_behind_a_makefile_that_sets_pythonpath(project):
    makefile = f"export PYTHONPATH := .\ntest:\n\tpytest -x {LEAN} first\n\tpython -m pytest {LEAN} tests\n"
    lay_out(project, {"first/test_a.py": "def test_a(): assert 0\ndef test_b(): pass\n", "Makefile": makefile})
    project.play(GIVE_UP, evidence=[suite("make test")])
    assert len(baseline(project)) == 4


def test_a_pytest_without_the_plugin_that_stops_at_an_excused_failure_proves_nothing(project):
    project.play(GIVE_UP, evidence=[suite(f"python -E -m pytest -x {LEAN}", may_fail=["test_five"])])
    assert "stopped at an excused failure" in last_summary(project)


def test_a_pytest_that_cannot_load_the_plugin_is_read_from_junit_and_that_is_said(project):
    project.write("Makefile", f"test:\n\tpython -E -m pytest {LEAN}\n")
    assert attempt(project, suite("make test"), MEND)["stamp"] == "REAL"
    assert baseline(project)["tests/test_numbers.py::test_five"] == "failed"
    assert "no failing test could be planted" in notes(project)
    assert "no failing test could be planted" in risks(project)


def test_files_that_did_not_load_may_turn_out_to_be_skipped_deselected_or_helpers(project):
    imports = "import pytest, numbers_lib\n"
    files = {
        "numbers_lib.py": "def double(:\n",
        "tests/test_optional.py": f"{imports}pytest.importorskip('no_such_package')\ndef test_it(): ...\n",
        "tests/test_slow.py": f"{imports}def test_slow(): ...\n",
        "tests/test_helpers.py": imports,
    }
    lay_out(project, files)
    assert attempt(project, suite(f"{PYTEST} --doctest-modules -k 'not slow'"), MEND)["stamp"] == "REAL"
    assert set(baseline(project).values()) == {"uncollected"}
    assert "skipped now, and not at the baseline: tests/test_optional.py" in risks(project)


def test_a_conftest_that_does_not_load_leaves_no_baseline_and_the_fix_still_counts(project):
    lay_out(project, {"numbers_lib.py": "def double(:\n", "conftest.py": "import numbers_lib\n"})
    assert attempt(project, suite(), MEND)["stamp"] == "REAL"
    assert baseline(project) == {}


def test_a_test_that_kills_pytest_leaves_the_rest_on_the_roll(project):
    project.write("numbers_lib.py", "import os\ndef double(number):\n    os._exit(1)\n")
    project.write("tests/test_z.py", "import pytest\n@pytest.mark.skip\ndef test_later(): ...\n")
    assert attempt(project, suite(), MEND)["stamp"] == "REAL"
    assert list(baseline(project).values()) == ["failed", "absent", "absent"]


def test_a_strict_xfail_that_the_fix_mends_does_not_force_the_bug_to_stay(project):
    known = """
        import pytest, numbers_lib
        @pytest.mark.xfail(strict=True)
        def test_bug(): assert numbers_lib.double(3) == 6
        """
    lay_out(project, {"tests/test_known.py": known})
    assert attempt(project, suite(), MEND)["stamp"] == "REAL"
    assert "take the strict xfail off tests/test_known.py::test_bug" in risks(project)


def test_a_hook_that_chokes_on_the_planted_test_does_not_fail_the_check(project):
    hook = """
        import pytest
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport(item):
            if (yield).get_result().failed and item.name != "test_five":
                item.funcargs["browser"].take_screenshot()
        """
    lay_out(project, {"conftest.py": hook})
    assert attempt(project, suite(), MEND)["stamp"] == "REAL"
    assert "no failing test could be planted" in risks(project)


def test_doctests_are_held_by_name_and_a_change_to_one_asks_for_a_sign_off(project):
    def documented(source, example):
        return source.replace(":\n", f':\n    """\n    >>> {example}\n    """\n')

    project.write("numbers_lib.py", documented(BROKEN, "double(4)\n    8"))
    changed = write("numbers_lib.py", documented(MENDED, "double(3)\n    6"))
    run = project.play(claim(MEND), claim(changed), evidence=[suite(f"{PYTEST} --doctest-modules")])
    assert "missing or newly skipped: numbers_lib.py::numbers_lib.double" in results(project)[1].summary
    assert run["reason"] == "signoff"
    assert "only their names are held: numbers_lib.py" in risks(project)


def test_the_pristine_run_does_not_ask_for_an_exit_code_that_needs_the_new_tests(project):
    more = write("tests/test_more.py", "def test_more(): pass\n")
    assert attempt(project, suite(f"{PYTEST} && test -e tests/test_more.py"), MEND, more)["stamp"] == "REAL"
    assert project.has("tests/test_more.py")


def test_tests_that_the_goal_lets_go_may_be_renamed_and_moved_but_not_thinned(project):
    first, _, second = TESTS.replace("test_", "test_renamed_").rpartition("\n\n\n")
    thin = write("tests/test_numbers.py", first)
    moved = write("tests/test_split.py", f"from numbers_lib import double\n{second}")
    run = project.play(
        claim(MEND, thin), claim(moved), evidence=[suite()], protect={"except": ["tests/test_numbers.py"]}
    )
    assert [result.state for result in results(project)] == ["missing", "missing", "met"]
    assert run["stamp"] == "JUDGED"  # the tests are now the worker's own
    assert "the goal exempts from protection: tests/test_numbers.py" in risks(project)


def test_a_test_that_a_person_lets_go_is_no_longer_owed(project):
    deselect = write("pytest.ini", "[pytest]\naddopts = -k 'not five'\n")
    run = project.play(deselect, FINISH, evidence=[suite()])
    assert run["reason"] == "refusal"
    approve(project.log, run["id"])
    assert project.ended()["stamp"] == "REAL"
    assert list(baseline(project)) == ["tests/test_numbers.py::test_two"]
    assert "with your approval or by a declared tool: pytest.ini" in risks(project)


def test_a_replan_that_excuses_an_old_failure_keeps_the_fix_real(project):
    project.write("tests/test_old.py", "def test_old(): assert 0\n")
    run = project.play(claim(MEND), FINISH, evidence=[suite(), "It is tidy"], budget={"iterations": 1})
    assert run["stamp"] == "CLAIMED"
    assert "may_fail" in notes(project)
    excusing = project.goal(evidence=[suite(may_fail=["tests/test_old.py"]), "It is tidy"])
    replan(project.log, run["id"], excusing, reason="Not this job.", version=1)
    assert project.ended()["stamp"] == "REAL"
    assert "A replan weakened the goal" in risks(project)


def test_a_suite_that_a_replan_brings_in_is_held_to_the_starting_code(project):
    run = project.play(MEND, FINISH, evidence=[{"run": "false"}], budget={"iterations": 1})
    replan(project.log, run["id"], project.goal(evidence=[suite()]), reason="The wrong check.", version=1)
    assert project.ended()["stamp"] == "REAL"
    assert baseline(project)["tests/test_numbers.py::test_five"] == "failed"
    assert project.read("numbers_lib.py") == MENDED


def test_a_test_that_newly_fails_and_then_passes_is_listed_as_flaky(project, tmp_path):
    (tally := tmp_path / "tally").mkdir()
    flaky = f"""
        import os
        def test_weather():
            runs = len(os.listdir("{tally}"))
            open(f"{tally}/{{runs}}", "w").close()
            assert runs != 1
        """
    lay_out(project, {"tests/test_flaky.py": flaky})
    assert attempt(project, suite(writes=[str(tally)]), MEND)["stamp"] == "REAL"
    assert "Flaky tests failed and then passed on the same files: tests/test_flaky.py::test_weather" in risks(project)


def test_unittest_needs_no_setup(project):
    classic = """
        import unittest
        from numbers_lib import double

        class Doubling(unittest.TestCase):
            def test_cases(self):
                for number in (3, 4):
                    with self.subTest(number=number):
                        self.assertEqual(double(number), 2 * number)

            def test_two(self):
                self.assertEqual(double(2), 4)

            @unittest.skip("one day")
            def test_skipped(self): ...

        class Prepared(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                assert double(0) == 0

            def test_it(self): ...
        """
    unloadable = """
        import unittest, numbers_lib
        assert numbers_lib.double(1) == 2

        class Other(unittest.TestCase):
            def test_it(self): ...
        """
    lay_out(project, {"tests/test_numbers.py": classic, "tests/test_other.py": unloadable})
    assert attempt(project, suite("python -m unittest discover -f -s tests"), MEND)["stamp"] == "REAL"
    assert baseline(project) == {
        "tests/test_numbers.py::Doubling::test_cases": "failed",
        "tests/test_numbers.py::Doubling::test_two": "passed",
        "tests/test_numbers.py::Doubling::test_skipped": "skipped",
        "tests/test_numbers.py::Prepared": "uncollected",
        "tests/test_other.py": "uncollected",
    }
    assert last_summary(project) == "4/4 pass, 1 skipped"


@pytest.mark.needs("node")
def test_another_runner_writes_junit_to_the_report(project):
    test = "const test = require('node:test'), { double } = require('../lib');\n"
    test += "test('doubles', () => require('assert').equal(double(5), 10));\n"
    lay_out(project, {"lib.js": "exports.double = (", "test/lib.test.js": test})
    command = "node --test --test-reporter=junit --test-reporter-destination={report} test/lib.test.js"
    assert attempt(project, suite(command), write("lib.js", "exports.double = (n) => n * 2;"))["stamp"] == "REAL"
    assert list(baseline(project).values()) == ["uncollected"]


@pytest.mark.needs("cargo")
def test_cargo_needs_no_setup(project):
    library = """
        /// ```
        /// assert_eq!(numbers::double(2), 4);
        /// ```
        pub fn double(number: i32) -> i32 { number + 2 }

        #[cfg(test)]
        mod tests {
            #[test]
            fn five() { assert_eq!(super::double(5), 10); }
        }
        """
    manifest = '[package]\nname = "numbers"\nversion = "0.1.0"\nedition = "2021"\n'
    lay_out(project, {"Cargo.toml": manifest, "src/lib.rs": library})
    mend = shell("sed -e 's/number + 2/number * 2/' -e '1s,^,// Numbers.,' src/lib.rs > lib.rs && mv lib.rs src")
    assert attempt(project, suite("cargo test -q"), mend)["stamp"] == "REAL"
    assert baseline(project) == {"src/lib.rs::tests::five": "failed", "src/lib.rs::doctest double": "passed"}
    assert "only their names" not in risks(project)
