import json
import signal
import subprocess

import pytest

from goalkeep.agent.goals.file import make_goal
from goalkeep.agent.goals.lint import weaknesses
from support.project import BIN, BROKEN, GREP, SUITE, eventually, shell

SOUND = {
    "objective": "double() returns twice its argument",
    "constraints": ["Keep the public API"],
    "success_evidence": [SUITE],
    "budget": {"usd": 1},
}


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


def test_lint_shows_the_real_baseline_with_no_key_and_logs_nothing(project):
    done = project.cli("lint", project.goal_file(evidence=[SUITE]), "--json", env={"ANTHROPIC_API_KEY": None})
    report = json.loads(done.stdout)
    assert report["baseline"][0]["tests"] == {
        "tests/test_numbers.py::test_two": "passed",
        "tests/test_numbers.py::test_five": "failed",
    }
    assert report["protected"] == ["tests/test_numbers.py"]
    assert "The checks change" not in done.stderr
    assert not project.log.query("select * from events")
    assert not any(project.api.requests.values())
    assert not [path for path in project.home.state.iterdir() if path.name.startswith(("rehearsal", "snapshots"))]


def test_what_a_check_changes_is_named_and_never_reaches_the_users_files(project):
    evidence = [{"run": "echo '# again' >> numbers_lib.py"}, {"run": "sed -i 's/+ 2/+2/' numbers_lib.py"}]
    done = project.cli("lint", project.goal_file(evidence=evidence))
    assert project.read("numbers_lib.py") == BROKEN
    assert "keeps rewriting numbers_lib.py" in done.stdout
    assert "The checks change numbers_lib.py" in done.stderr


def test_ctrl_c_ends_the_check_and_keeps_what_was_saved_meanwhile(project):
    goal = project.goal_file(evidence=[{"run": project.nap}])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a suite run in the background would pass on "ignore"
    with subprocess.Popen([BIN / "goalkeep", "lint", goal], cwd=project.workspace) as lint:
        eventually(project.nappers)
        project.write("numbers_lib.py", "edited")
        lint.send_signal(signal.SIGINT)
    assert lint.returncode
    assert not project.nappers()
    assert project.read("numbers_lib.py") == "edited"


def test_a_goal_that_is_met_already_is_pointed_out(project):
    assert "Warning: All the evidence is met" in project.cli("lint", project.goal_file(evidence=[{"run": ":"}])).stdout


def test_what_would_be_a_start_error_is_one_for_lint(project):
    assert "no-such-program" in project.refusal("lint", project.goal_file(evidence=[{"run": "no-such-program"}]))


def test_lint_works_beside_a_live_run(project):
    project.start_playing(shell(project.nap))
    assert "doubles is missing" in project.cli("lint", project.goal_file(evidence=[GREP])).stdout


def test_lint_reads_the_goal_with_the_agent_of_the_settings(project):
    goal = project.goal_file(allow={"tools": ["read"]})
    project.home.settings_file.parent.mkdir(parents=True, exist_ok=True)
    project.home.settings_file.write_text('agent = "claude"\n')
    assert "the agent `claude` has its own tools" in project.refusal("lint", goal, "--no-baseline")
