"""Reports, logs and builds are never in the way of honest work, and nothing else is taken for one."""

import subprocess

import pytest

from goalkeep.agent.control.rewinding import rewind
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.api import in_turn
from support.evidence import attempt, claim, lay_out, results, write
from support.project import FINISH, GIVE_UP, GREP, MEND, shell
from support.repository import Repository
from support.sandboxes import EVERY_WAY, LANDLOCK

MENDED_YET = GREP["run"]


def stamped(*paths):
    return f"echo $RANDOM$RANDOM | tee -a {' '.join(paths)}"


def test_what_a_check_builds_stays_out_of_the_users_folder_and_the_worker_may_build_it_too(project):
    project.write(".gitignore", "build/\n")
    build = "mkdir -p build; truncate -s 51M build/big && cp numbers_lib.py copy.py || exit"
    evidence = {"run": f"{build}; {stamped('timings.txt', 'tests/last.txt')}; {MENDED_YET}"}
    assert attempt(project, evidence, MEND, shell(build), allow={"write": ["numbers_lib.py"]})["stamp"] == "REAL"
    assert not any(map(project.has, ["build", "copy.py", "timings.txt", "tests/last.txt"]))


def test_reports_and_builds_may_be_there_already_and_be_written_only_once_the_tests_pass(project):
    lay_out(project, {".gitignore": "dist/\n*.bin\n", "coverage.xml": "", "dist/a.whl": ""})
    evidence = {"run": f"{MENDED_YET} && {stamped('coverage.xml', 'dist/a.whl', '$RANDOM.bin')}"}
    assert attempt(project, evidence, MEND)["stamp"] == "REAL"


def test_an_ignore_file_of_the_workers_makes_nothing_output(project):
    project.write("made.py", "")
    evidence = {"run": f"{MENDED_YET} && {stamped('made.py')}"}
    assert attempt(project, evidence, MEND, write(".gitignore", "made.py\n"))["stamp"] == "CLAIMED"


def test_ignored_files_that_a_check_formats_or_the_workers_code_destroys_can_be_restored(project):
    mine = {"local.py": "a  =  1", "out/kept.csv": "1", "out/gone.csv": "2"}
    lay_out(project, {".gitignore": "local.py\nout/\n", **mine})
    harm = "echo 0 | tee out/kept.csv out/new.csv; rm -f out/gone.csv"
    run = attempt(project, {"run": f"sed -i 's/  */ /g' local.py; {MENDED_YET} && {{ {harm}; }}"}, MEND)
    rewind(project.log, run["id"], 0)
    assert {path: project.read(path) for path in mine} == mine


def test_the_worker_may_be_the_first_to_run_a_build_and_two_checks_may_share_a_folder(project):
    lay_out(project, {".gitignore": "site/\nlogs/\n", "logs/a": "", "logs/b": ""})
    build = f"mkdir -p site; {stamped('site/index.html')}"
    evidence = [{"run": stamped("logs/a")}, {"run": f"{stamped('logs/b')}; {MENDED_YET} && {{ {build}; }}"}]
    assert project.play(claim(MEND, shell(build)), evidence=evidence, budget={"iterations": 1})["stamp"] == "REAL"


def test_goalkeeps_own_output_may_be_saved_in_the_workspace(project):
    project.api.worker = in_turn(MEND, FINISH)
    goal = project.goal_file()
    subprocess.run(f"goalkeep run '{goal}' > out.txt 2>&1", shell=True, cwd=project.workspace, check=True)
    assert project.show()["stamp"] == "REAL"
    assert "out.txt" not in project.cli("diff", "last").stdout


@pytest.mark.parametrize("command", ["run '{}' 2>&1 | tee -a out.txt", "watch '{}' --every 1 --cycles 1 2> out.txt"])
def test_so_may_the_output_of_tee_or_of_a_watch(project, command):
    goal = project.goal_file(evidence=[{"run": "true"}])
    subprocess.run(f"goalkeep {command.format(goal)}", shell=True, cwd=project.workspace, check=True)
    assert project.events(ev.Surveyed)[0].layout.caches == ("out.txt",)


@EVERY_WAY
def test_only_a_formatters_change_and_what_lies_under_writes_come_back_from_a_check(project, sandbox):
    lay_out(project, {".gitignore": "*.local\n", "old.local": "", "source.txt": "a  b", "node_modules/x": ""})
    Repository(project)
    others = stamped("old.local", "new.local", "stray.txt", "node_modules/x")
    command = f"sed -i 's/  */ /' source.txt; mkdir -p out; echo made > out/report; {others}; {MENDED_YET}"
    assert attempt(project, {"run": command, "writes": [str(project.workspace / "out")]}, MEND)["stamp"] == "REAL"
    assert project.read("source.txt") == "a b"
    assert project.read("out/report") == "made\n"
    assert project.read("old.local") == project.read("node_modules/x") == ""
    assert not project.has("new.local")
    assert not project.has("stray.txt")


@EVERY_WAY
def test_nothing_that_a_hidden_check_writes_is_there_for_another_to_print(project, sandbox):
    lay_out(project, {".gitignore": "build/\n*.local\n", "a.local": "", "node_modules/.cache/x": "", ".tox/x": ""})
    places = "a.local new numbers_lib.py build/old build/new .tox/x node_modules/y node_modules/.cache/x"
    build = "mkdir -p build; touch build/old; echo warm >> build/kept; cat build/kept"
    shown = {"id": "shown", "run": f"{build}; cat {places}; ls build; false"}
    hidden = {"run": f"echo LOOT | tee -a {places}; mkdir -p build/LOOT; false", "hidden": True}
    project.play(MEND, GIVE_UP, evidence=[shown, hidden])
    assert "LOOT" not in results(project, "shown")[-1].output
    assert "warm\nwarm\n" in results(project, "shown")[-1].output


def test_off_a_branch_checks_see_the_ignored_files_that_the_worker_wrote(project, sandbox):
    project.write(".gitignore", "*.local\n")
    assert attempt(project, {"run": "grep -q yes a.local"}, write("a.local", "yes"))["stamp"] == "REAL"


@LANDLOCK
def test_without_mounts_a_check_may_not_name_the_users_folder(project, sandbox):
    with pytest.raises(UserError, match="Write its paths relative to the workspace"):
        attempt(project, {"run": f"test -e '{project.workspace}/done'"}, MEND)
