import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from goalkeep.agent.control.forgetting import forget
from goalkeep.agent.control.stopping import halt
from goalkeep.agent.night.watch.triggers import QUIET_SECONDS
from goalkeep.console.cli.main import goalkeep
from goalkeep.store import events as ev
from goalkeep.store.log.locks import wait_until
from goalkeep.store.log.runs import list_runs
from goalkeep.store.log.watches import list_watches
from support.api import in_turn
from support.project import BIN, BROKEN, FINISH, GIVE_UP, GREP, MEND, MENDED, eventually, shell
from support.warm import Process, run_command


def watch(project, *flags, **fields):
    return project.cli("watch", project.goal_file(**fields), *flags, "--detach").stdout.strip()


@contextmanager
def foreground(project, *flags, **fields):
    """The command's process, which has exited by the end of the block."""
    command = Process(run_command, ["watch", project.goal_file(**fields), *flags], cwd=project.workspace)
    yield command
    command.wait()


def latest(project):
    return list_watches(project.log)[0].latest


def reaches(project, phase, cycles, why=""):
    def tick():
        event = latest(project)
        return isinstance(event, ev.WatchTicked) and (event.phase, event.cycles) == (phase, cycles) and event

    return eventually(lambda: (found := tick()) and why in found.why and found)


def ending(project):
    eventually(lambda: not list_watches(project.log)[0].pid)
    return latest(project).why


def statuses(project):
    return [run.status for run in reversed(list_runs(project.log))]


def test_only_a_cycle_with_work_to_do_costs_money(project):
    project.api.worker = in_turn(MEND, FINISH)
    goal = project.goal_file(evidence=[GREP, "double() is readable"])
    said = project.cli("watch", goal, "--every", "0.2s", "--cycles", "2").stderr
    idle, working = list_runs(project.log)
    assert (idle.spent.usd, working.spent.usd) == (0, project.api.billed)
    assert project.api.billed
    assert "Cycle 2: ✔ REAL, $0.00: already met" in said


def test_a_change_starts_one_cycle_on_the_frozen_goal_and_its_own_edits_none(project):
    project.write("numbers_lib.py", MENDED)
    project.api.worker = in_turn(MEND, FINISH)
    watch_id = watch(project, "--on-change", "./*.py")
    reaches(project, "waiting", 1)
    project.goal_file(evidence=[{"run": "true"}])
    reaches(project, "waiting", 1, "keeps the goal it started with")

    project.write("numbers_lib.py", BROKEN)
    reaches(project, "waiting", 2)
    assert project.read("numbers_lib.py") == MENDED
    assert not wait_until(lambda: len(statuses(project)) > 2, 3 * QUIET_SECONDS, interval=0.1)
    assert "has ended" in project.cli("stop", watch_id[:4]).stderr
    assert statuses(project) == ["success"] * 2
    assert "operator" in ending(project)


def test_a_watch_keeps_its_trees_between_cycles_and_removes_them_when_it_ends(project):
    project.write(".gitignore", "build/\n")
    counting = {"run": "mkdir -p build; echo >> build/runs; wc -l < build/runs"}
    trees = project.home.run_folder(watch(project, "--every", "0.2s", "--cycles", "2", evidence=[counting]))
    ending(project)
    assert project.events(ev.Checked)[-1].output.strip() == "2"
    eventually(lambda: not (trees / "copy").exists() and not (trees / "checks").exists())


@pytest.mark.parametrize("answer", [["resume", "last"], ["forget", "last", "--yes"]], ids=["resume", "forget"])
def test_a_cycle_that_outlasts_its_watch_keeps_the_trees_for_as_long_as_it_needs_them(project, answer):
    project.api.worker = in_turn(GIVE_UP, MEND, FINISH)
    copy = project.home.run_folder(watch(project, "--every", "1h", "--cycles", "1")) / "copy"
    ending(project)
    assert copy.exists()
    project.cli(*answer)
    eventually(lambda: not copy.exists())


def test_a_cycle_that_needs_a_person_pauses_the_watch_until_it_succeeds(project):
    project.api.worker = in_turn(GIVE_UP, MEND, FINISH)
    watch(project, "--every", "0.2s", "--cycles", "2")
    reaches(project, "paused", 1)
    project.cli("resume", "last")
    assert "2 cycles" in ending(project)
    ticks = [entry.event for entry in project.log.read(list_watches(project.log)[0].id, only=[ev.WatchTicked])]
    assert [(tick.phase, tick.cycles) for tick in ticks[:3]] == [("running", 1), ("paused", 1), ("running", 1)]
    assert statuses(project) == ["success"] * 2


def test_the_daily_cap_pauses_the_watch_and_forgetting_the_run_lets_it_go_on(project):
    watch(project, "--every", "1h", "--daily-usd", "$0.001")
    run = project.ended(reaches(project, "paused", 1).run)
    assert (run["reason"], project.api.billed) == ("daily_usd", 0)
    assert "a new watch with --daily-usd" in project.cli("show", "last").stdout
    forget(project.log, run["id"])
    assert reaches(project, "waiting", 1).next_tick


def test_the_last_cycles_ending_is_the_exit_code(project):
    project.api.worker = in_turn(GIVE_UP)
    project.cli("watch", project.goal_file(), "--every", "1h", "--cycles", "1", code=5)


def test_a_due_cycle_waits_for_the_switch_and_for_another_run(project):
    project.write("numbers_lib.py", MENDED)
    watch(project, "--on-change", "*.py", "--cycles", "2")
    reaches(project, "waiting", 1)
    other = project.start_playing(shell(project.nap), evidence=[{"run": "false"}])
    eventually(project.nappers)
    project.write("new.py", "")
    reaches(project, "waiting", 1, f"Run {other} is live")
    project.configure("enabled = false\n")
    project.cli("stop", other)
    reaches(project, "waiting", 1, "enabled = false")
    project.configure()
    assert "2 cycles" in ending(project)
    assert statuses(project) == ["success", "stopped", "success"]


@pytest.mark.parametrize("way", ["ctrl-c", "halt", "stop, frozen"])
def test_ending_a_watch_stops_its_cycle(project, way):
    with foreground(project, "--every", "1s", evidence=[{"run": project.nap}]) as command:
        eventually(project.nappers)
        if way == "ctrl-c":
            command.send_signal(signal.SIGINT)
        elif way == "halt":
            halt(project.log, "tests")
        else:
            reaches(project, "running", 1)
            os.kill(list_watches(project.log)[0].pid, signal.SIGSTOP)
            project.cli("stop", "w")
    assert command.returncode == 6
    assert not project.nappers()
    assert statuses(project) == ["stopped"]
    assert isinstance(latest(project), ev.WatchEnded)


def test_a_closed_terminal_ends_the_schedule_and_leaves_the_cycle_to_finish(project):
    goal = project.goal_file(evidence=[{"run": project.nap}])
    with subprocess.Popen([BIN / "goalkeep", "watch", goal, "--every", "1s"], cwd=project.workspace) as command:
        eventually(project.nappers)
        command.send_signal(signal.SIGHUP)
    assert "is gone" in ending(project)
    assert statuses(project) == ["running"]


def test_a_watch_ends_when_its_workspace_is_gone(project):
    watch(project, "--on-change", "*.py", evidence=[{"run": "true"}])
    reaches(project, "waiting", 1)
    project.workspace.rename(project.root / "moved")
    assert "is gone" in ending(project)


def test_a_check_that_is_not_found_is_a_start_error_and_leaves_no_watch_running(project):
    goal = project.goal_file(evidence=[{"run": "no-such-program"}])
    assert "no-such-program" in project.refusal("watch", goal, "--every", "1s")
    assert not list_runs(project.log)
    assert not list_watches(project.log)[0].pid


@pytest.mark.parametrize(
    ("flags", "fields", "named"),
    [
        ([], {}, "exactly one of"),
        (["--every", "1m", "--on-change", "*.py"], {}, "exactly one of"),
        (["--every", "soon"], {}, '"30m"'),
        (["--every", "0s"], {}, "more than 0"),
        (["--every", "-5m"], {}, "--every"),
        (["--every", "1m", "--cycles", "0"], {}, "--cycles"),
        (["--every", "1m", "--daily-usd", "nan"], {}, "--daily-usd"),
        (["--on-change", "a.py", "b.py"], {}, "Quote a pattern"),
        (["--on-change", "../*.py"], {}, "inside the workspace"),
        (["--on-change", ""], {}, "would match nothing"),
        (["--every", "1m"], {"evidence": ["It reads well"]}, "no code check"),
    ],
)
def test_a_watch_that_could_not_work_is_refused_before_anything_is_logged(project, monkeypatch, flags, fields, named):
    monkeypatch.chdir(project.workspace)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # the command's handlers are not for this process
    done = CliRunner().invoke(goalkeep, ["watch", project.goal_file(**fields), *flags])
    assert done.exit_code
    assert named in f"{done.stderr}{done.exception}"
    assert not project.log.query("select * from events")
