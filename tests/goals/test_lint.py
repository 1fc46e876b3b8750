import json
import signal
import subprocess

import pytest

from goalkeep.agent.authoring.lint import weaknesses
from goalkeep.store.goal_file import make_goal
from support.project import BIN, BROKEN, GREP, SUITE, eventually, shell

SOUND = {
    "objective": "double() returns twice its argument",
    "constraints": ["Keep the public API"],
    "success_evidence": [SUITE],
    "budget": {"usd": 1},
}


def files(project):
    return {path: path.is_file() and path.read_bytes() for path in project.workspace.rglob("*")}


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        ({}, []),
        ({"objective": "Refactor the parser so that each file is under 300 lines"}, []),
        ({"objective": "Accept trailing commas and keep the public API"}, []),
        ({"objective": "修复解析器使其接受尾随逗号"}, []),
        ({"objective": "Clean up"}, ["end_state"]),
        ({"objective": "Improve the error handling"}, ["end_state"]),
        ({"objective": "Make the app production-ready"}, ["end_state"]),
        ({"success_evidence": [SUITE, "the code is better"]}, ["end_state"]),
        ({"objective": "Keep the build green"}, ["open_ended"]),
        ({"objective": "Triage new issues every morning"}, ["open_ended"]),
        ({"success_evidence": ["double() is documented"]}, ["stated_check"]),
        ({"constraints": []}, ["constraints"]),
        ({"budget": {}}, ["cap"]),
        ({"success_evidence": [{"file": "DONE.md"}]}, ["authorable"]),
        ({"success_evidence": [{"run": "test -f report.md && grep -q PASS report.md"}]}, ["authorable"]),
        ({"success_evidence": [{"run": "python verify.py"}]}, ["authorable"]),
        ({"protect": {"except": ["tests/**"]}}, ["authorable"]),
        ({"protect": {"except": ["pyproject.toml"]}}, []),
        ({"success_evidence": [SUITE, {"file": "CHANGELOG.md"}]}, []),
        ({"success_evidence": [{"file": "out/receipt"}], "allow": {"write": ["src/"]}}, []),
        ({"success_evidence": [{"run": "grep -q paid /registry/cases", "reads": ["/registry"]}]}, []),
    ],
)
def test_each_weak_spot_gets_a_warning_with_a_remedy_and_a_sound_goal_none(tmp_path, change, codes):
    written = SOUND | change
    found = weaknesses(make_goal(written, tmp_path, tmp_path), written)
    assert [warning.code for warning in found] == codes
    assert all(warning.remedy for warning in found)


def test_lint_shows_the_real_baseline_with_no_key_and_leaves_no_trace(project):
    before = files(project)
    done = project.cli("lint", project.goal_file(evidence=[SUITE]), "--json", env={"ANTHROPIC_API_KEY": None})
    report = json.loads(done.stdout)
    assert report["baseline"][0]["tests"] == {
        "tests/test_numbers.py::test_two": "passed",
        "tests/test_numbers.py::test_five": "failed",
    }
    assert report["protected"] == ["tests/test_numbers.py"]
    assert files(project) == before
    assert not project.log.query("select * from events") and not any(project.api.requests.values())
    assert not [path for path in project.home.state.iterdir() if path.name.startswith(("rehearsal", "snapshots"))]


def test_what_a_check_changes_is_put_back_and_kept_aside(project):
    before = files(project)
    messy = "echo '# fixed' >> numbers_lib.py; rm -f tests/*.py; mkdir -p out; echo 1 > out/a; echo 2 > report"
    done = project.cli("lint", project.goal_file(evidence=[{"run": messy}]))
    assert files(project) == before
    (kept,) = (project.home.state / "lint").iterdir()
    assert str(kept) in done.stderr and "keeps rewriting numbers_lib.py" in done.stdout
    assert "# fixed" in (kept / "numbers_lib.py").read_text() and (kept / "out" / "a").exists()


def test_ctrl_c_ends_the_check_and_puts_its_changes_back_but_not_an_edit_of_the_goal(project):
    project.write("goal.json", json.dumps(project.document([{"run": f"echo x > numbers_lib.py; {project.nap}"}])))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a suite run in the background would pass on "ignore"
    with subprocess.Popen([BIN / "goalkeep", "lint", "goal.json"], cwd=project.workspace) as lint:
        eventually(project.nappers)
        project.write("goal.json", "edited")
        lint.send_signal(signal.SIGINT)
    assert lint.returncode and not project.nappers()
    assert (project.read("numbers_lib.py"), project.read("goal.json")) == (BROKEN, "edited")


def test_a_goal_that_is_met_already_is_pointed_out(project):
    assert "Warning: All the evidence is met" in project.cli("lint", project.goal_file(evidence=[{"run": ":"}])).stdout


def test_what_would_be_a_start_error_is_one_for_lint(project):
    assert "no-such-program" in project.refusal("lint", project.goal_file(evidence=[{"run": "no-such-program"}]))


def test_lint_runs_no_check_beside_a_live_run(project):
    project.start_playing(shell(project.nap))
    goal = project.goal_file(evidence=[GREP])
    assert "--no-baseline" in project.refusal("lint", goal)
    assert "The goal is valid" in project.cli("lint", goal, "--no-baseline").stdout
