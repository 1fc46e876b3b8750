"""The queue, with real dispatchers and runners."""

import json
import os
import signal

import psutil
import pytest

from goalkeep.agent.control.queueing import Job, enqueue
from goalkeep.agent.control.waiting import wait_for_all
from goalkeep.store import events as ev
from goalkeep.store.log.locks import Lock
from support.api import Answer, call, in_turn
from support.evidence import claim
from support.project import GIVE_UP, GREP, MEND, MENDED, eventually, shell
from support.repository import Repository

ASK = call("escalate", kind="question", message="Which way?")
CHECK = ("--check", GREP["run"])


@pytest.fixture
def repository(project):
    project.configure("parallel = 1\n")
    return Repository(project)


def job(project, *answers, **fields):
    script = {"turns": [{"text": answer.text, "calls": answer.calls} for answer in answers]}
    return Job(project.goal(branch=True, **fields), script=script)


def statuses(project, runs):
    return [project.show(run)["status"] for run in runs]


def dispatcher_of(project, run):
    holder = Lock(project.home.lock_file(project.log.summary(run).batch)).holder()
    return holder and psutil.Process(holder.pid)


def test_runs_take_turns_oldest_first_and_a_question_does_not_hold_them_up(project, repository):
    first = enqueue(project.log, [job(project, shell(project.nap)), job(project, ASK), job(project, GIVE_UP)])
    runs = [*first, *enqueue(project.log, [job(project, claim(MEND))])]
    eventually(project.nappers)
    assert statuses(project, runs) == ["running", "queued", "queued", "queued"]
    assert "is queued" in project.cli("show", runs[1]).stdout
    assert "queued" in project.refusal("resume", runs[1])
    project.cli("tell", runs[3], "Mind the sign")
    project.cli("stop", runs[2])
    project.write("numbers_lib.py", "I am in the middle of something\n")
    project.cli("stop", runs[0])

    listed = json.loads(project.cli("wait", "--all", "--json").stdout)
    assert [run["status"] for run in reversed(listed)] == ["stopped", "needs_human", "stopped", "success"]
    launches = [next(project.log.read(run, only=[ev.Launched])).at for run in (runs[0], runs[1], runs[3])]
    assert launches == sorted(launches)
    assert project.events(ev.Launched, run=runs[2]) == []
    assert "Mind the sign" in project.events(ev.Told, run=runs[3])[0].text
    assert repository.on_branch(listed[0], "numbers_lib.py") == MENDED


def test_what_a_halt_left_waits_until_a_bare_queue_takes_over(project, repository):
    _, second = enqueue(project.log, [job(project, shell(project.nap)), job(project, claim(MEND))])
    eventually(project.nappers)
    project.cli("halt")
    assert "halted" in project.refusal("queue")
    project.cli("halt", "--off")
    assert "`goalkeep queue` takes over" in project.cli("wait", second, code=3).stdout
    assert [run["id"] for run in json.loads(project.cli("queue", "--json").stdout)] == [second]
    project.cli("wait", second)
    eventually(lambda: not Lock(project.home.lock_file(project.log.summary(second).batch)).holder())


def test_a_run_after_another_waits_for_its_success_and_starts_from_its_result(project, repository):
    (first,) = enqueue(project.log, [job(project, ASK, claim(MEND))])
    more = job(project, claim(shell("touch more.txt")), evidence=[GREP, {"file": "more.txt"}])
    second, stopped = enqueue(project.log, [more, more], after=first)
    assert f"waits for run {first}" in project.cli("wait", second, code=3).stdout
    project.cli("stop", stopped)
    assert "not succeeded" in project.refusal("resume", stopped)
    project.resume(first, note="That way")
    run = json.loads(project.cli("wait", second, "--json").stdout)
    assert repository.changed_by(run["branch"]) == {"more.txt": "A"}
    assert repository.on_branch(run, "numbers_lib.py") == MENDED


def test_forgetting_a_run_warns_of_the_one_that_waits_for_it(project, repository):
    (first,) = enqueue(project.log, [job(project, ASK)])
    (second,) = enqueue(project.log, [job(project, claim(MEND))], after=first)
    wait_for_all(project.log)
    assert f"{second} waits to build on this run" in project.cli("forget", first, "--yes").stderr


def test_a_checkout_that_goes_away_before_a_runs_turn_is_named_and_nothing_is_lost(project, repository):
    first, second = enqueue(project.log, [job(project, shell(project.nap)), job(project, claim(MEND))])
    eventually(project.nappers)
    moved = project.workspace.rename(project.root / "moved")
    project.cli("stop", first, cwd=moved)
    wait_for_all(project.log)
    assert project.show(second)["reason"] == "environment"
    assert "a project" in project.show(second)["message"]
    moved.rename(project.workspace)
    project.resume(second)
    assert project.ended(second)["status"] == "success"


def test_one_cap_holds_over_the_lot_and_the_handover_says_how_to_raise_it(project, repository):
    project.api.worker = in_turn(claim(MEND))
    queued = project.cli("queue", "Do one job", "Do another job", *CHECK, "--total-usd", "0.01")
    assert "2 runs, 1 at a time, for $0.01 at most" in queued.stderr
    project.cli("wait", "--all")
    runs = [line.split()[0] for line in queued.stdout.splitlines()]
    assert [project.show(run)["reason"] for run in runs] == ["total_usd", None]
    assert project.api.billed == 0
    assert f"goalkeep resume {runs[0]} --total-usd 0.26" in project.cli("show", runs[0]).stdout
    assert "only raises" in project.refusal("resume", runs[0], "--total-usd", "0.005")
    project.cli("resume", runs[0], "--total-usd", "2")
    project.cli("wait", "--all")
    assert statuses(project, runs) == ["success"] * 2


def test_a_wait_for_the_api_costs_a_queued_run_no_minutes(project, repository):
    limited = Answer(status=429, error=("rate_limit_error", "Slow down."), headers={"retry-after": "2"})
    project.api.worker = in_turn(limited, claim(MEND))
    (run,) = enqueue(project.log, [Job(project.goal(branch=True))])
    project.cli("wait", run)
    failed, backed_off = project.log.read(run, only=[ev.ModelFailed, ev.BackedOff])
    assert (backed_off.at - failed.at).total_seconds() - (backed_off.worked - failed.worked) > 1.9


def test_a_batch_is_stopped_and_forgotten_as_one(project, repository):
    first, second = enqueue(project.log, [job(project, shell(project.nap)), job(project, claim(MEND))])
    eventually(project.nappers)
    assert "stop --batch" in project.refusal("forget", "--batch", second, "--yes")
    project.cli("stop", "--batch", second)
    project.cli("queue")
    assert statuses(project, [first, second]) == ["stopped"] * 2
    project.cli("forget", "--batch", second, "--yes")
    assert project.log.query("select * from events") == []
    assert repository.git("for-each-ref", "refs/goalkeep") == ""


def test_a_retry_starts_from_todays_files_and_is_shown_the_earlier_patch_but_no_hidden_check(project, repository):
    hidden = {"id": "secret", "run": "echo THE ANSWER; test -e today", "hidden": True}
    earlier = project.play(MEND, GIVE_UP, evidence=[GREP, hidden], branch=True)["id"]
    project.write("today", "")
    (queued,) = json.loads(project.cli("retry", earlier, "--note", "Try again", "--usd", "2", "--json").stdout)
    run = json.loads(project.cli("wait", queued["id"], "--json", code=5).stdout)
    assert ([item["state"] for item in run["evidence"]], run["budget"]["usd"]) == (["met", "met"], 2)
    opening = project.events(ev.Told)[0].text
    wanted = ("+    return number * 2", "rules it out", "secret: missing.", "Try again")
    assert [part for part in wanted if part not in opening] == []
    assert "THE ANSWER" not in opening


def test_the_machine_is_kept_awake_for_as_long_as_a_queued_run_works(project, repository, monkeypatch):
    inhibitor = project.root / "bin" / "systemd-inhibit"
    inhibitor.parent.mkdir()
    inhibitor.write_text(f'#!/bin/sh\nmark="{project.root}/${{3#--what=}}"; touch "$mark"; cat; rm "$mark"\n')
    inhibitor.chmod(0o755)
    monkeypatch.setenv("PATH", f"{inhibitor.parent}:{os.environ['PATH']}")
    (run,) = enqueue(project.log, [job(project, shell(project.nap))])
    marks = [project.root / "idle:sleep", project.root / "handle-lid-switch"]
    eventually(lambda: all(mark.exists() for mark in marks))
    dispatcher_of(project, run).kill()
    os.kill(project.show(run)["runner_pid"], signal.SIGKILL)
    eventually(lambda: not any(mark.exists() for mark in marks))


def test_one_bad_item_queues_nothing(project, repository):
    project.write("notes.txt", "")
    for item, word in [("goal.tmol", "one word"), ("Fix README.md", "full stop"), ("notes.txt", "no goal")]:
        assert word in project.refusal("queue", "Do one job", item, *CHECK)
    assert "no price" in project.refusal("queue", "Do one job", project.goal_file(models={"worker": "mine"}), *CHECK)
    assert "new runs" in project.refusal("queue", "--usd", "1")
    assert project.cli("ls", "--json").stdout.strip() == "[]"
