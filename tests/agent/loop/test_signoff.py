"""Work that changes tests and manifests goes on to one sign-off, and is never a success unasked."""

import pytest

from goalkeep.agent.control import answers, replanning
from goalkeep.store import events as ev
from goalkeep.store.log.runs import find_run
from support.evidence import claim, last_summary, lay_out, risks, suite, write
from support.project import BROKEN, FINISH, GIVE_UP, GREP, MEND, MENDED, TESTS, shell

WEAKEN = shell("sed -i 's/double(5) == 10/True/' tests/test_numbers.py")
PUT_BACK = write("tests/test_numbers.py", TESTS)
FIVE = "tests/test_numbers.py::test_five"


def signing(project, *answers, **fields):
    return project.play(*answers, on_refusal="signoff", **fields)


def asked(project):
    pending = find_run(project.log, "last").summary.pending
    assert pending, project.show()["message"]
    assert pending.kind == "signoff", project.show()["message"]
    return pending.signoff


def approved(project):
    answers.approve(project.log, project.show()["id"])
    return project.ended()


def paths(patch):
    return [file.path for file in patch.files]


def test_a_change_of_behaviour_asks_once_with_the_tests_and_manifests_apart_from_the_rest(project):
    project.write("tests/test_old.py", "def test_obsolete(): pass\ndef test_slow(): pass\n")
    work = (
        write("numbers_lib.py", "def double(number):\n    return str(number * 2)\n"),
        shell(r"""sed -i -E 's/== ([0-9]+)/== "\1"/' tests/test_numbers.py"""),
        write("tests/test_old.py", "import pytest\n@pytest.mark.skip\ndef test_slow(): pass\ndef test_fresh(): pass\n"),
        write("pyproject.toml", "[project]\nname = 'numbers'\n"),
    )
    run = signing(project, claim(*work), evidence=[suite()])
    signoff = asked(project)
    assert paths(signoff.protected) == ["pyproject.toml", "tests/test_numbers.py", "tests/test_old.py"]
    assert paths(signoff.rest) == ["numbers_lib.py"]
    assert "numbers_lib.py" not in signoff.protected.diff
    assert [tests for _, tests in signoff.tests.groups] == [
        ("tests/test_old.py::test_obsolete",),
        ("tests/test_old.py::test_slow",),
        (FIVE, "tests/test_numbers.py::test_two"),
        ("tests/test_old.py::test_fresh",),
    ]
    detail, screen = run["pending"]["detail"], project.cli("show", "last").stdout
    assert detail.index(FIVE) < detail.index('+    assert double(5) == "10"') < detail.index("str(number * 2)")
    assert "test_obsolete" in screen
    assert "+name = 'numbers'" in screen
    run = approved(project)
    assert (run["stamp"], run["weakened"]) == ("JUDGED", False)
    assert not project.events(ev.Refused)
    assert "you signed that off: pyproject.toml" in risks(project)


def test_nothing_is_asked_once_the_worker_takes_the_change_back(project):
    assert signing(project, WEAKEN, MEND, claim(PUT_BACK))["stamp"] == "REAL"


def test_no_resume_change_of_mode_or_save_of_the_same_file_drops_the_signoff(project):
    run = signing(project, claim(WEAKEN, MEND), FINISH, claim(PUT_BACK))
    project.write("tests/test_numbers.py", project.read("tests/test_numbers.py") + "# saved\n")
    project.resume()
    project.ended()
    assert "-    assert double(5) == 10" in asked(project).protected.diff
    replanning.replan(project.log, run["id"], project.goal(protect={"add": ["tests/"]}), reason="Stricter", version=1)
    project.ended()
    assert paths(asked(project).protected) == ["tests/test_numbers.py"]


def test_a_denied_change_may_be_taken_back_in_any_mode(project):
    run = signing(project, claim(write("pytest.ini", "[pytest]\n"), MEND), claim(shell("rm pytest.ini")))
    replanning.replan(project.log, run["id"], project.goal(), reason="Stricter", version=1)
    project.ended()
    answers.deny(project.log, run["id"], note="Leave the configuration")
    assert project.ended()["stamp"] == "REAL"


def test_this_signoff_does_not_turn_judged_into_real(project):
    project.write("numbers_lib.py", MENDED)
    signing(project, claim(WEAKEN), evidence=[GREP, {"judge": "It is tidier"}])
    assert approved(project)["stamp"] == "JUDGED"


def test_starting_tests_that_fail_with_nothing_to_sign_refute_the_claim(project):
    patched = write("tests/test_numbers.py", TESTS + "\n\ndouble = lambda number: number * 2\n")
    assert signing(project, claim(patched), evidence=[suite()], budget={"iterations": 1})["stamp"] == "CLAIMED"
    assert "as they were at the start" in last_summary(project)


# A runner that takes milliseconds: each line of the files under tests/ is a test that the source must hold.
LINES = """\
for line in $(cat tests/*); do
    grep -qF "$line" lib.txt && end=/ || { end='><failure/></testcase'; failed=1; }
    cases="$cases<testcase name='${line%%=*}'$end>"
done
echo "<testsuite>$cases</testsuite>" > "$1"
exit ${failed:-0}
"""


def test_tests_that_moved_to_a_new_file_are_signed_off(project):
    lay_out(
        project, {"run.sh": LINES.replace("tests/*", "inline.txt tests/*.txt"), "inline.txt": "a=1", "lib.txt": "a=1"}
    )
    moved = shell("mv inline.txt tests/moved.txt && touch inline.txt DONE")
    signing(project, claim(moved), evidence=[suite("sh run.sh {report}"), {"file": "DONE"}])
    assert paths(asked(project).protected) == ["tests/moved.txt"]


@pytest.mark.parametrize("expected", ["tests/__snapshots__/out.snap", "tests/expected.py"])
def test_an_expected_value_that_only_gains_a_line_is_signed_off(project, expected):
    lay_out(project, {expected: "{\n  'a': 1,\n}\n", "out.txt": "{\n  'a': 1,\n}\n"})
    project.write("run.sh", f"""cmp out.txt {expected} && echo '<testcase name="out"/>' > "$1" """)
    grow = shell(f"""sed -i "2a\\\\  'b': 2," out.txt {expected}""")
    signing(project, claim(grow), evidence=[suite("sh run.sh {report}"), {"run": "grep -q b out.txt"}])
    assert paths(asked(project).protected) == [expected]
    assert asked(project).tests.outdated


def test_a_check_that_names_no_tests_is_tried_with_its_starting_script(project):
    project.write("check.sh", GREP["run"])
    signing(project, claim(write("check.sh", "true\n")), evidence=[{"id": "script", "run": "sh check.sh"}])
    assert asked(project).tests.outdated == ("the check `script`",)


def test_a_lock_file_cannot_crowd_out_the_change(project):
    project.write("tests/test_z.py", "old\n")
    signing(project, claim(shell("seq 90000 > package.json; echo new > tests/test_z.py"), MEND))
    protected = asked(project).protected
    assert protected.cut
    assert len(protected.diff) <= 100_000
    assert "-old\n+new" in protected.diff


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("tests/test_numbers.py", {"protect": {"add": ["tests/"]}}),
        ("tests/test_numbers.py", {"allow": {"write": ["numbers_lib.py"]}}),
        (".claude/settings.json", {}),
        ("pay.sh", {"tools": [{"name": "pay", "description": "Pay", "argv": ["sh", "pay.sh"]}]}),
    ],
)
def test_what_stays_a_refusal_stops_the_run_at_once(project, path, fields):
    project.write("pay.sh", "true\n")
    run = signing(project, write(path, "changed"), MEND, GIVE_UP, **fields)
    assert run["reason"] == "refusal"
    assert project.read("numbers_lib.py") == BROKEN
