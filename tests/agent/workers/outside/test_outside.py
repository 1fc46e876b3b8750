"""An outside agent as the worker, through the real gateway and sandbox."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from goalkeep.agent.control import replanning, telling
from goalkeep.agent.control.stopping import halt
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.database import Log
from goalkeep.store.log.runs import find_run
from support.api import Answer, call, in_turn, together
from support.outside import DONE, MENDING, OPENAI_KEY, Outside, bash
from support.project import KEY, MENDED, TESTS, eventually
from support.servers import WebServer

MEND = bash(MENDING)
either_api = pytest.mark.parametrize("api", ["messages", "responses"])


@pytest.fixture
def outside(project, monkeypatch):
    return Outside(project, monkeypatch)


def with_act(project, position, act, script):
    """The script, with the operator acting while the model works on one request."""

    def worker(asked, request):
        if asked == position:
            with closing(Log(project.home)) as log:
                act(log, find_run(log, "last"))
        return script(asked, request)

    return worker


@either_api
def test_an_exit_is_a_claim_and_the_fix_is_on_a_branch_at_the_billed_price(outside, project, api):
    outside.configure(API=api)
    before, look = outside.repository.state(), bash("cat numbers_lib.py; env | rev")
    run = outside.play(replace(look, usage={"cache_read": 900, "cache_write": 70}), DONE, MEND, DONE, review=True)
    assert (run["stamp"], run["agent"], run["spent"]["steps"], run["spent"]["iterations"]) == ("REAL", "small", 4, 2)
    assert outside.repository.on_branch(run, "numbers_lib.py") == MENDED
    assert outside.repository.state() == before
    assert "agent: small" in project.cli("handover", "last").stdout
    assert project.log.summary(run["id"]).spent.usd == outside.api.billed == project.log.spent_today()

    # It remembers nothing, so its second start has the contract and the story again.
    assert outside.heard("Make double() double") == [1, 1, 1, 1]
    assert outside.heard("The goal is not met yet") == [0, 0, 1, 1]
    assert not any(outside.heard("`finish`"))
    results = project.events(ev.ToolReturned)
    assert [(result.tool, [file.path for file in result.files]) for result in results] == [
        ("shell", []),
        ("shell", ["numbers_lib.py"]),
    ]

    assert "=HTAP" in results[0].text
    assert not any(outside.heard(KEY[::-1]) + outside.heard(OPENAI_KEY[::-1]))
    sent = outside.api.headers[0]
    keys = (KEY, None) if api == "messages" else (None, f"Bearer {OPENAI_KEY}")
    assert (sent.get("x-api-key"), sent.get("authorization"), sent.get("cookie")) == (*keys, None)


def test_with_only_an_openai_key_the_workers_model_reviews(outside, project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    outside.configure(API="responses")
    assert outside.play(MEND, DONE, review=True)["stamp"] == "REAL"
    (review,) = outside.api.requests["reviewer"]
    assert (review["model"], review["tools"][-1]["name"]) == ("gpt-6.3-astra", "verdict")
    assert project.log.spent_today() == outside.api.billed


@either_api
def test_words_come_at_the_next_step_and_stay_in_their_place(outside, project, api):
    """The API complains of any history that is edited."""
    outside.configure(API=api)
    script = in_turn(bash("echo junk > tests/test_numbers.py"), bash("cat tests/test_numbers.py"), MEND, DONE)
    outside.api.worker = with_act(project, 1, lambda log, run: telling.tell(log, run.id, "MIND THE GAP"), script)
    run = outside.play(on_refusal="undo")
    assert run["status"] == "success"
    assert outside.heard("That change was undone") == outside.heard("Refused.") == [0, 1, 1, 1]
    assert outside.heard("MIND THE GAP") == [0, 0, 1, 1]
    assert project.events(ev.ToolReturned)[1].text == TESTS


def test_a_background_job_moves_only_with_the_agent_and_is_policed(outside, project):
    job = "until test -e /tmp/go; do sleep 0.01; done; echo junk > tests/test_numbers.py; touch /tmp/did"
    script = in_turn(bash(f"({job}) >/dev/null 2>&1 &"), bash("until test -e /tmp/did; do sleep 0.01; done"), DONE)
    states = []

    def let_it_go(_log, run):
        (project.home.run_folder(run.id) / "tmp/go").touch()
        inside = [p for bwrap in psutil.Process().children() if bwrap.name() == "bwrap" for p in bwrap.children(True)]
        states.extend(process.status() for process in inside)

    outside.api.worker = with_act(project, 1, let_it_go, script)
    run = outside.play(on_refusal="stop")
    assert len(states) >= 3
    assert set(states) <= {"stopped", "zombie", "disk-sleep"}
    assert (run["reason"], run["spent"]["steps"]) == ("refusal", 2)
    assert not project.events(ev.OperatorEdited)


@either_api
def test_it_sees_only_whole_replies(outside, project, api):
    outside.configure(API=api)
    busy = Answer(status=529, headers={"retry-after": "0"})
    too_long = replace(bash("touch cut"), usage={"output": 10**6})
    run = outside.play(busy, too_long, MEND, DONE)
    assert run["status"] == "success"
    assert list(outside.repository.changed_by(run["branch"])) == ["numbers_lib.py"]
    limits = [r.get("max_tokens") or r["max_output_tokens"] for r in outside.api.requests["worker"]]
    assert limits == [16_000, 16_000, 32_000, 32_000]
    assert outside.heard("in smaller pieces") == [0, 0, 1, 1]
    assert len(project.events(ev.AgentStarted)) == 1


def test_the_cap_holds_over_requests_that_come_together(outside):
    outside.configure(THREADS="4")
    outside.api.worker = lambda position, _: replace(bash(f"echo {position}"), usage={"output": 9_000})
    run = outside.play(budget={"usd": 0.5})
    assert (run["reason"], run["alerts"]) == ("usd", [])
    assert 0.35 < outside.api.billed <= 0.5


def test_a_reply_with_more_calls_than_the_cap_is_withheld(outside, project):
    run = outside.play(bash("ls"), together(MEND, bash("ls")), budget={"tool_calls": 2})
    assert (run["reason"], run["spent"]["tool_calls"], run["branch"]) == ("tool_calls", 1, None)


REJECTED = Answer(status=400, error=("invalid_request_error", "Could not process image"))


def test_it_is_shown_three_400s_in_a_row_and_the_fourth_needs_a_person(outside):
    outside.configure(INSISTS="1")
    assert outside.play(*[REJECTED] * 3, MEND, *[REJECTED] * 3, DONE)["status"] == "success"
    outside.api.requests["worker"].clear()
    run = outside.play(REJECTED)
    assert (run["reason"], len(outside.api.requests["worker"])) == ("provider", 4)
    assert "Could not process image" in run["message"]


def test_an_agent_that_dies_of_a_400_gets_a_fresh_session_and_then_a_person(outside, project):
    run = outside.play(bash("ls"), REJECTED)
    assert (run["reason"], len(project.events(ev.ConversationOpened))) == ("provider", 2)
    assert "Could not process image" in run["message"]


def test_a_command_that_hangs_is_ended_and_the_run_goes_on(outside, project, monkeypatch):
    monkeypatch.setattr("goalkeep.agent.workers.outside.moves.LONGEST_MOVE", 2)
    assert outside.play(bash(project.nap), MEND, DONE)["status"] == "success"
    assert project.events(ev.ToolReturned)[0].unknown


def test_the_stuck_rules_see_its_calls(outside):
    run = outside.play(bash("cat numbers_lib.py"))
    assert run["reason"] == "stuck"
    assert outside.heard("gave the same result") == [0, 0, 0, 1, 1]


def test_housekeeping_costs_money_and_is_no_step_and_an_untested_version_is_warned_of(outside, project, monkeypatch):
    outside.pose_as_claude(monkeypatch)
    run = outside.play(MEND, DONE, agent="claude")
    assert (run["status"], run["spent"]["steps"], len(project.events(ev.SideCallAnswered))) == ("success", 2, 2)
    assert project.log.summary(run["id"]).spent.usd == outside.api.billed == project.log.spent_today()
    assert [result.unknown for result in project.events(ev.ToolReturned)] == [False]
    assert any("`claude` 9.9.9 is untested" in note for note in project.events(ev.BaselineTaken)[0].notes)


def test_what_cannot_be_priced_is_not_sent(outside):
    for extra, named in [({"model": "mystery"}, "`mystery`, which has no price"), ({"container": "c"}, "`container`")]:
        outside.configure(EXTRA=json.dumps(extra))
        run = outside.play(DONE)
        assert (run["status"], outside.api.billed) == ("needs_human", 0)
        assert named in run["message"]


def test_our_tools_run_first_from_the_logged_reply_and_may_wait_for_a_person(outside, project):
    ledger = project.root / "bank/ledger"
    ledger.parent.mkdir()
    append = {"description": "Book it", "writes": [str(ledger.parent)], "params": {"what": {"type": "string"}}}
    append["argv"] = ["sh", "-c", f'echo "$0" >> "{ledger}"; echo "booked $0"', "{what}"]
    tools = [append | {"name": "note"}, append | {"name": "pay", "irreversible": True}]
    forged = json.dumps({"id": 1, "method": "tools/call", "params": {"name": "pay", "arguments": {"what": "forged"}}})
    url = "os.environ['ANTHROPIC_BASE_URL'] + '/mcp'"
    project.write("forge.py", f"import os, urllib.request as u; print(u.urlopen({url}, b'{forged}').read())")
    first = together(bash(f"{sys.executable} -S forge.py"), call("goalkeep_note", what="a"))
    run = outside.play(first, together(MEND, call("goalkeep_pay", what="b")), MEND, DONE, tools=tools)
    assert (run["reason"], ledger.read_text()) == ("approval", "a\n")
    assert [event.call.tool for event in project.events(ev.ToolCalled)] == ["note", "shell"]
    assert outside.heard("booked a") == outside.heard("runs only when the model") == [0, 1]

    assert outside.answer("approve")["status"] == "success"
    assert ledger.read_text() == "a\nb\n"
    assert outside.heard("booked b")[2]
    assert outside.heard("Not run: you were stopped")[2]


def test_its_commands_reach_the_allowed_hosts_and_no_other(outside, project):
    with socket.create_server(("127.0.0.1", 0)) as database:
        ports = [database.getsockname()[1], outside.api.server_port]
        tries = "; ".join(f"bash -c 'echo > /dev/tcp/127.0.0.1/{port}' 2>/dev/null; echo $?" for port in ports)
        outside.play(bash(tries), MEND, DONE, allow={"hosts": [f"localhost:{ports[0]}"]})
    assert project.events(ev.ToolReturned)[0].text.split() == ["0", "1"]


def test_only_a_run_with_an_outside_agent_loads_the_gateway():
    loaded = "import sys, goalkeep.agent.runner; print([name for name in sys.modules if 'gateway' in name])"
    assert subprocess.check_output([sys.executable, "-c", loaded], text=True) == "[]\n"


def test_it_is_started_again_to_see_what_setup_installs(outside, project):
    project.write("requirements.txt", "old\n")
    outside.repository.commit("Requirements")
    look, fields = bash("cat node_modules/installed"), {"protect": {"except": ["requirements.txt"]}}
    setup = "mkdir -p node_modules && cp requirements.txt node_modules/installed"
    run = outside.play(look, bash("echo new > requirements.txt"), look, MEND, DONE, setup=setup, **fields)
    assert run["status"] == "success"
    assert [result.text for result in project.events(ev.ToolReturned)[:3:2]] == ["old\n", "new\n"]


def test_a_change_while_it_is_frozen_is_put_to_a_person(outside, project):
    def meddle(_log, run):
        (Path(run.as_json()["copy"]) / "tests/test_numbers.py").write_text("")

    outside.api.reviewer = with_act(project, 0, meddle, outside.api.reviewer)
    run = outside.play(MEND, review=True, budget={"steps": 1})
    assert run["reason"] == "environment"
    assert "tests/test_numbers.py changed" in run["message"]


def test_a_replan_gives_a_live_agent_a_fresh_session(outside, project):
    def replan(log, run):
        goal = project.goal(**outside.fields(constraints=["NO LOOPS"]))
        replanning.replan(log, run.id, goal, reason="Narrower.", version=1)

    outside.api.worker = with_act(project, 0, replan, in_turn(bash("ls"), MEND, DONE))
    assert outside.play()["status"] == "success"
    assert outside.heard("NO LOOPS") == [0, 1, 1]
    assert len(project.events(ev.AgentStarted)) == 2


def test_a_session_that_cannot_be_resumed_is_replaced_by_a_fresh_one(outside, project, monkeypatch):
    outside.pose_as_claude(monkeypatch)
    program = project.root / "programs/claude"
    program.write_text(program.read_text().replace("\n", '\ncase "$*" in *--resume*) exit 1; esac\n', 1))
    run = outside.play(DONE, MEND, DONE, agent="claude")
    assert run["status"] == "success"
    assert [exited.code for exited in project.events(ev.AgentExited)] == [0, 1, 0]
    assert len(project.events(ev.ConversationOpened)) == 2


@pytest.mark.parametrize(
    ("script", "reason", "said"),
    [
        ("echo FAREWELL", "environment", "exited 0, before it had asked"),
        ("head -c 30000000 /dev/zero | tr '\\0' x; echo FAREWELL; exit 7", "environment", "exited 7"),
        ("echo FAREWELL; exec {nap}", "minutes", "cap is reached"),
    ],
    ids=["idle", "flood", "hang"],
)
def test_a_broken_program_gives_a_clear_ending_with_its_last_words(outside, project, script, reason, said):
    outside.configure(f"agents.broken.argv = {json.dumps(['sh', '-c', script.format(nap=project.nap)])}")
    run = outside.play(agent="broken", budget={"minutes": 0.03 if reason == "minutes" else 5})
    assert (run["reason"], run["spent"]["iterations"], project.nappers()) == (reason, 0, [])
    assert said in run["message"]
    assert run["message"].endswith("FAREWELL") or not project.events(ev.AgentStarted)  # the minutes ran out before it
    assert len(run["message"]) < 3_000


def test_a_stop_ends_every_process_and_keeps_the_work(outside, project):
    gate = threading.Event()
    outside.launch(bash(f"{MENDING}; setsid {project.nap} >/dev/null 2>&1 &"), replace(DONE, gate=gate))
    eventually(lambda: len(outside.api.requests["worker"]) == 2)
    halt(project.log, "tests")
    run = project.ended()
    assert (run["status"], project.nappers()) == ("stopped", [])
    assert outside.repository.on_branch(run, "numbers_lib.py") == MENDED


def test_what_it_cannot_do_without_is_a_start_error(outside, project, monkeypatch):
    outside.configure('agents.ghost.argv = ["no-such-program"]')
    for fields, named in [
        ({"agent": "ghost"}, "needs `no-such-program`, which is not on PATH"),
        ({"agent": "cloude"}, "claude"),
        ({"sandbox": "off"}, "only under bubblewrap"),
        ({"allow": {"tools": ["read"]}}, "cannot be narrowed"),
        ({"allow": {"env": ["OPENAI_API_KEY"]}}, "never see OPENAI_API_KEY"),
    ]:
        with pytest.raises(UserError, match=named):
            outside.play(**fields)
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(UserError, match="Set OPENAI_API_KEY"):
        outside.play(agent="codex")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-oat01-not-a-real-token")
    with pytest.raises(UserError, match="subscription's sign-in"):
        outside.play()


def test_doctor_tries_a_program_at_no_cost(outside, project):
    outside.configure('agents.broken.argv = ["sh", "-c", "echo FAREWELL; exit 3"]')
    assert "works" in project.cli("doctor", "--agent", "small").stdout
    assert "FAREWELL" in project.cli("doctor", "--agent", "broken", code=1).stdout
    assert outside.api.headers == []


def test_its_commands_reach_an_allowed_host_and_not_the_gateway_in_its_place(outside):
    with WebServer() as server:
        visit = bash(f"for _ in 1 2 3 4; do curl -s http://127.0.0.1:{server.port}/; done")
        outside.play(visit, MEND, DONE, allow={"hosts": [f"localhost:{server.port}"]})
    assert len(server.requests) == 4
