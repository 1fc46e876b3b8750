"""The reviewer on real parts: its trees, its probes, its two APIs, and what the user reads of it."""

import json

import pytest

from goalkeep.agent.control.answers import approve
from goalkeep.agent.models.base import Prompt
from goalkeep.agent.models.responses import request_body
from goalkeep.agent.review import probes
from goalkeep.store import events as ev
from support.api import Answer, call, in_turn, review, together
from support.evidence import PYTEST, claim, risks, suite, told, write
from support.in_process import run_here, spawn_no_runners
from support.project import FINISH, MEND, MENDED, TESTS, shell
from support.repository import Repository

OBJECTIVE = "Make double() double"
SENTENCE = {"objective": OBJECTIVE, "evidence": [{"id": "green", "run": "true"}, {"id": "goal", "judge": OBJECTIVE}]}
WRONG = write("numbers_lib.py", "def double(number):\n    return abs(number) * 2 or None\n")
COUNT_TRIES = "cd $CARGO_BUILD_BUILD_DIR; echo >> tries; tries=$(wc -l < tries)"  # only builds outlast a try


def probe(claim, command, **more):
    return call("probe", claim=claim, command=command, **more)


def doubles(number):
    return f"python -c 'from numbers_lib import double; assert double({number}) == {2 * number}, double({number})'"


def reviewed(project, *replies, **fields):
    return project.ended(project.launch(*replies, **fields))


def answers(project):
    return project.events(ev.ReviewerAnswered)


def kinds(project):
    return [probed.kind for probed in project.events(ev.Probed)]


def test_what_is_found_is_mended_and_proven_and_leads_the_morning(project):
    repo = Repository(project)
    found = together(probe("Seven doubles", doubles(7)), probe("Minus three doubles", doubles(-3)))
    message = "fix: double\n\n#12 found it.\x1b[2J\n\n goalkeep-run : abc123"
    last = review(explanation="It multiplies now.", commit=message)
    project.api.reviewer = in_turn(found, review(probes=["p1", "p2"]), last)
    run = reviewed(project, claim(WRONG), claim(MEND), **SENTENCE, branch=True)
    assert (run["stamp"], run["spent"]["steps"]) == ("REAL", 2)
    assert run["spent"]["usd"] == float(project.api.billed)
    assert float(project.log.spent_today()) == run["spent"]["usd"]
    assert doubles(-3) in told(project)[1]
    assert "AssertionError: 6" in told(project)[1]
    assert [(each["kind"], each["mended"]) for each in run["review"]["probes"]] == [("proof", False), ("proof", True)]
    assert repo.git("log", "-1", "--format=%B", run["branch"]).strip().splitlines() == [
        *("fix: double", "", "#12 found it.", "", " goalkeep-run abc123", ""),
        *("Shown to fail before this change, and to pass with it:", "- Seven doubles", "- Minus three doubles", ""),
        f"Goalkeep-Run: {run['id']}",
    ]
    shown = project.cli("show", "last").stdout
    assert "It multiplies now." in shown
    assert "gap found and mended: Minus three doubles" in shown
    assert "fix: double · 2 proofs; 1 gap found and mended" in project.cli("ls").stdout


def test_a_person_has_the_last_word_and_the_commit_says_so(project):
    repo = Repository(project)
    project.api.reviewer = in_turn(probe("Nothing doubles to nothing", doubles(0)), review(probes=["p1"]))
    run = reviewed(project, claim(WRONG), FINISH, **SENTENCE, branch=True)
    assert (run["reason"], run["spent"]["iterations"]) == ("signoff", 3)
    assert "Nothing doubles to nothing" in run["pending"]["summary"]
    approve(project.log, run["id"])
    assert project.ended()["stamp"] == "JUDGED"
    assert "these fail:\n- Nothing doubles to nothing" in repo.git("log", "-1", "--format=%B", run["branch"])


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_nothing_that_the_reviewer_writes_reaches_a_probe_or_the_user(project, sandbox):
    litter = "mkdir -p .pytest_cache; touch .pytest_cache/litter litter; echo broken > numbers_lib.py"
    clean = f"test ! -e litter -a ! -e .pytest_cache/litter -a ! -e given && {doubles(7)}"
    looks = together(shell(litter), probe("It litters", litter, files={"given": ""}), probe("It is clean", clean))
    project.api.reviewer = in_turn(looks, review(probes=["p2"]))
    assert reviewed(project, claim(MEND), **SENTENCE, sandbox=sandbox)["stamp"] == "REAL"
    assert kinds(project) == ["kept", "proof"]
    assert project.read("numbers_lib.py") == MENDED
    assert not project.has("litter")


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        (f"{COUNT_TRIES}; test $tries -gt 1", None),
        (f"{COUNT_TRIES}; test $tries -gt 2 || sleep 60", None),
        ("test -e mended || sleep 60", "proof"),
    ],
    ids=["flaky", "a cold build", "a hang that was mended"],
)
def test_a_start_that_fails_only_at_first_proves_nothing(project, monkeypatch, command, kind):
    spawn_no_runners(monkeypatch)
    monkeypatch.setattr(probes, "PROBE_SECONDS", 1)
    project.api.reviewer = in_turn(probe("It works", command), review(probes=["p1"]))
    run = project.launch(claim(write("mended", "")), **SENTENCE)
    run_here(project.log, run)
    assert kinds(project) == [kind]
    assert project.ended()["stamp"] == ("REAL" if kind else "JUDGED")


def test_the_reviewer_reaches_nothing_outside_the_workspace(project):
    private = project.root / "private.txt"
    private.write_text("A private word\n")
    paths = ["../private.txt", str(private), ".git/config", ".env", "tests", "a\0b", "x" * 300, ""]
    writes = [probe("It writes", "true", files={path: "Overwritten"}) for path in paths]
    reads = [call("read", path=str(private)), shell(f"ln -sf {private} numbers_lib.py"), call("search", pattern="word")]
    project.api.reviewer = in_turn(together(*writes, *reads), review(probes=["p1"]))
    assert reviewed(project, claim(MEND), **SENTENCE)["stamp"] == "JUDGED"
    assert [answer.ok for answer in answers(project) if answer.tool == "probe"] == [False] * len(paths)
    assert private.read_text() == "A private word\n"
    assert "A private word" not in project.api.heard("reviewer")


def test_the_workers_own_test_is_counted_and_proves_nothing(project):
    project.write("numbers_lib.py", MENDED)
    test = "import numbers_lib\n\ndef test_half():\n    assert numbers_lib.half\n\ndef test_more():\n    pass\n"
    project.api.reviewer = in_turn(probe("Its test is there", "test -e tests/test_half.py"), review())
    work = claim(write("numbers_lib.py", f"{MENDED}half = 1\n"), write("tests/test_half.py", test))
    run = reviewed(project, work, evidence=[suite(), SENTENCE["evidence"][1]], objective=OBJECTIVE)
    assert (run["stamp"], kinds(project)) == ("JUDGED", ["gap"])
    assert run["new_tests"] == {"added": 2, "failing_on_start": 1}


def test_what_the_user_saves_meanwhile_is_no_proof_of_the_workers(project):
    def worker(_position, _request):
        project.write("numbers_lib.py", MENDED)
        return claim(write("notes.md", "Doubling is important.\n"))

    project.api.reviewer = in_turn(probe("Seven doubles", doubles(7)), review(probes=["p1"]))
    project.api.worker = worker
    assert project.ended(project.launch(**SENTENCE))["stamp"] == "JUDGED"
    assert kinds(project) == ["kept"]


def test_a_check_that_runs_the_workers_script_is_not_real(project):
    work = claim(MEND, write("prove.sh", "true\n"))
    run = reviewed(project, work, evidence=[{"run": "sh prove.sh"}], protect={"except": ["prove.sh"]}, review=False)
    assert run["stamp"] == "CHECKED"


@pytest.mark.parametrize(
    ("command", "stamp"), [("cd . && sh seven.sh", "JUDGED"), ('test "$(sh seven.sh)" = 14', "REAL")]
)
def test_a_probe_that_leaves_its_answer_to_the_workers_script_is_not_real(project, command, stamp):
    project.api.reviewer = in_turn(probe("Seven doubles", command), review(probes=["p1"]))
    assert reviewed(project, claim(write("seven.sh", "echo 14\n")), **SENTENCE)["stamp"] == stamp


@pytest.mark.parametrize(
    ("check", "stamp"),
    [({"run": f"{PYTEST} -k own"}, "JUDGED"), ({"tests": f"{PYTEST} -k own"}, "JUDGED"), ({"run": PYTEST}, "REAL")],
)
def test_a_test_command_that_passes_only_with_the_workers_test_is_not_real(project, check, stamp):
    added = write("tests/test_numbers.py", f"{TESTS}\n\ndef test_own():\n    pass\n")
    assert project.play(claim(MEND, added), evidence=[check])["stamp"] == stamp


def test_a_large_last_change_is_cut_to_what_the_cap_can_pay_for_and_the_user_is_told(project):
    run = project.play(claim(MEND, shell("seq 100000 106000 > numbers.txt")), budget={"usd": 0.12})
    assert run["status"] == "success"
    assert "was cut in numbers.txt." in risks(project)
    assert "+    return number * 2" in project.events(ev.ReviewerTold)[0].text


def test_a_worker_with_no_shell_means_a_reviewer_with_none(project):
    reviewed(project, claim(MEND), allow={"tools": ["write"]})
    (request,) = project.api.requests["reviewer"]
    assert [tool["name"] for tool in request["tools"]] == ["read", "search", "verdict"]


def test_a_verdict_that_cannot_be_read_is_asked_for_once_more(project):
    project.api.reviewer = in_turn(review(confidence=80), Answer(text="Looks fine."))
    run = reviewed(project, claim(MEND))
    assert (run["reason"], run["stamp"]) == ("provider", "HANDED OFF")
    assert len(project.api.requests["reviewer"]) == 2
    assert project.api.complaints == []


def test_a_run_that_changed_nothing_asks_in_the_workers_words(project):
    run = reviewed(project, FINISH, **SENTENCE)
    assert "It doubles now." in run["pending"]["summary"]
    assert project.api.requests["reviewer"] == []
    approve(project.log, run["id"])
    assert project.ended()["stamp"] == "CHECKED"


def test_a_conversation_with_tools_is_spoken_in_responses_too():
    use = {"type": "tool_use", "id": "one", "name": "read", "input": {"path": "a.py"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Review it."}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "one", "content": "pass"}]},
    ]
    tool = {"name": "read", "description": "Read.", "input_schema": {"type": "object"}}
    body = request_body(Prompt("gpt-6-luna", "", messages, 100, [tool]))
    assert body["input"] == [
        {"role": "user", "content": "Review it."},
        {"type": "function_call", "call_id": "one", "name": "read", "arguments": json.dumps(use["input"])},
        {"type": "function_call_output", "call_id": "one", "output": "pass"},
    ]
    assert body["tools"][0]["strict"] is False


def test_the_reviewer_sees_the_code_around_a_change_and_not_what_a_passing_suite_printed(project):
    above = "# far above\n" + "\n" * 10
    project.write("numbers_lib.py", above + project.read("numbers_lib.py"))
    reviewed(project, claim(write("numbers_lib.py", above + MENDED)), evidence=[suite()])
    shown = project.events(ev.ReviewerTold)[0].text
    assert "# far above" in shown
    assert "2/2 pass" in shown
    assert "[100%]" not in shown
