import re

from goalkeep.agent.workers.tools.dispatch import RESULT_LIMIT
from support.api import call
from support.project import shell


def test_command_gives_both_its_outputs_and_its_exit_code(worker):
    failed, silent, asking = worker(shell("echo out; echo err >&2; exit 3"), shell("true"), shell("read answer"))
    assert (failed.ok, failed.text) == (False, "out\nerr\n[exit 3]")
    assert (silent.ok, silent.text) == (True, "[exit 0]")
    assert asking.text == "[exit 1]"


def test_command_that_times_out_shows_how_far_it_got_and_leaves_nothing_running(worker, project):
    result = worker.once(shell(f"echo begun; {project.nap}", timeout=1.5))
    assert (result.ok, result.text) == (False, "begun\n[timed out after 1.5 s]")
    assert not project.nappers()


def test_long_output_is_cut_to_head_and_tail_and_the_rest_is_kept(worker, project):
    result = worker.once(shell("seq 100000"))
    assert len(result.text) < RESULT_LIMIT + 300
    assert result.text.startswith("1\n2\n")
    assert result.text.endswith("100000\n[exit 0]")
    [kept] = project.home.state.rglob(re.search(r"`read` \S*/(\S+)", result.text)[1])
    assert kept.read_text().splitlines()[49_999] == "50000"


def test_command_with_network_runs_once_and_only_after_approval(worker, project):
    assert worker(shell("echo ran >> ledger", network=True)) == []
    assert worker.run["pending"]["detail"] == "echo ran >> ledger"
    assert not project.has("ledger")
    assert worker.approved()[0].ok
    assert project.read("ledger") == "ran\n"


def test_wait_polls_until_the_command_succeeds(worker, project):
    result = worker.once(call("wait", seconds=100, until="echo try >> tries; test $(wc -l < tries) = 2"))
    assert result.ok
    assert project.read("tries") == "try\ntry\n"


def test_wait_that_runs_out_says_so_and_shows_the_last_try(worker):
    plain, polled = worker(call("wait", seconds=0.1), call("wait", seconds=0.1, until="echo pending; false"))
    assert (plain.ok, plain.text) == (True, "Waited 0.1 s.")
    assert not polled.ok
    assert "after 0.1 s" in polled.text
    assert "pending" in polled.text


def test_wait_is_no_way_to_run_commands_in_a_goal_that_allows_none(worker, project):
    result = worker.once(call("wait", seconds=1, until="touch ran"), allow={"tools": ["wait"]})
    assert not result.ok
    assert not project.has("ran")


def test_wait_ends_at_the_minutes_cap(worker):
    worker(call("wait", seconds=3600), budget={"minutes": 0.02})
    assert (worker.run["status"], worker.run["reason"]) == ("budget", "minutes")
