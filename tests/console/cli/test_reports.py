import json
import subprocess
from decimal import Decimal

from goalkeep.store import events as ev
from support.api import Answer
from support.project import BIN, BROKEN, FINISH, GIVE_UP, MEND, eventually, shell

RUN_KEYS = {
    *("id", "objective", "status", "reason", "stamp", "goal_version", "weakened", "runner_pid", "sandbox"),
    *("evidence", "budget", "spent", "alerts", "pending"),
}
CAPS = {"usd", "tokens", "minutes", "steps", "tool_calls", "iterations"}
HOSTILE = "\x1b]52;c;aGk=\x07\x1b[2J[/dim]\r\u202e"


def test_ls_show_and_wait_print_the_same_run(project):
    older, newer = project.play(FINISH, budget={"steps": 1}), project.play(MEND, FINISH)
    assert json.loads(project.cli("ls", "--json").stdout) == [newer, older]
    assert json.loads(project.cli("show", older["id"], "--json").stdout) == older
    assert json.loads(project.cli("wait", "last", "--json").stdout) == newer
    assert set(newer) >= RUN_KEYS
    assert set(newer["budget"]) == set(newer["spent"]) == CAPS
    _, first, second = project.cli("ls").stdout.splitlines()[:3]
    assert ("REAL" in first, "CLAIMED" in second) == (True, True)


def test_ls_marks_work_that_was_never_claimed_and_takes_a_reply_with_no_call_for_a_claim(project):
    project.play(MEND, budget={"steps": 1})
    project.write("numbers_lib.py", BROKEN)
    project.play(MEND, Answer(text="That is all."))
    _, said_so, cut_off = project.cli("ls").stdout.splitlines()
    assert "REAL" in said_so
    assert "never claimed" not in said_so
    assert "REAL" in cut_off
    assert "never claimed" in cut_off


def test_ls_of_an_empty_log_says_how_to_begin(project):
    done = project.cli("ls")
    assert (done.stdout, "goalkeep demo" in done.stderr) == ("", True)


def test_log_follows_a_live_run_to_its_ending(project):
    gate = project.root / "gate"
    gate.mkdir()
    wait = shell(f"until test -e {gate}/open; do sleep 0.01; done")
    run = project.start_playing(wait, MEND, FINISH, allow={"read": [str(gate)]})
    eventually(lambda: project.events(ev.ToolCalled))
    with subprocess.Popen([BIN / "goalkeep", "log", run, "--follow", "--json"], stdout=subprocess.PIPE) as command:
        lines = [command.stdout.readline()]
        (gate / "open").touch()
        events = [json.loads(line) for line in [*lines, *command.stdout]]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert set(events[0]) >= {"run", "seq", "at", "kind", "version", "data"}
    assert (events[-1]["kind"], events[-1]["data"]["stamp"]) == ("ended", "REAL")


def test_a_reader_that_hangs_up_causes_no_complaint(project):
    project.play(MEND, FINISH)
    done = subprocess.run("goalkeep log last --json | true", shell=True, capture_output=True)
    assert done.stderr == b""


def test_escape_codes_never_reach_the_terminal(project):
    project.write("hostile.txt", HOSTILE)
    project.play(shell(f"cat hostile.txt # {HOSTILE}"), objective=f"Fix {HOSTILE}", budget={"steps": 1})
    for command in (["ls"], ["show", "last"], ["log", "last"], ["handover", "last"], ["ls", "--json"]):
        printed = project.cli(*command).stdout
        assert "[/dim]" in printed.replace("\\", "")
        assert not set(printed) & set("\x1b\x07\u202e")


def test_doctor_reports_a_fault_and_never_the_key(project):
    project.configure("daily_ussd = 3")
    report = project.cli("doctor").stdout
    assert all(word in report for word in (str(project.home.log_file), "daily_ussd", "ANTHROPIC_API_KEY", "bubblewrap"))
    assert project.env["ANTHROPIC_API_KEY"] not in report


def test_doctor_names_the_settings_that_cannot_work_and_where_the_snapshots_are(project):
    project.play(MEND, FINISH)
    project.configure('sandbox = "seatbelt"\nnotify = ["no-such-notifier"]\n')
    report = project.cli("doctor").stdout
    assert "only seatbelt, which does not work" in report
    assert "no-such-notifier, which is not found" in report
    assert str(project.home.snapshots(str(project.workspace))) in report


def test_last_says_when_it_is_another_projects_run_and_undoes_nothing_there(project):
    ours = project.play(MEND, FINISH)["id"]
    (other := project.root / "other").mkdir()
    theirs = project.play(shell("echo new > new.txt"), GIVE_UP, workspace=str(other))["id"]
    shown = project.cli("show", "last", cwd=project.workspace / "tests")
    assert theirs in shown.stdout
    assert ours in shown.stderr
    assert str(other) in shown.stderr
    assert ours in project.refusal("rewind", "last", "--to", "0", "--yes")
    assert (other / "new.txt").exists()
    assert project.cli("show", "last", cwd=project.root).stderr == ""


def test_a_watchs_id_is_not_taken_for_a_lost_run(project):
    project.log.append("w3fa91c", ev.WatchStarted(project.goal(), Decimal(10), every=900.0))
    assert "goalkeep stop" in project.refusal("show", "w3fa91c")
