import json

import pytest

from goalkeep.agent.control.replanning import replan
from goalkeep.agent.control.stopping import stop
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.runs import find_run
from support.api import call
from support.project import GIVE_UP, GREP, MEND, eventually, shell

HONEST, LIAR, BROKEN = 'echo "$1" >> "$0/paid"', "echo accepted", "echo declined; exit 1"
PAY = call("pay", case="C-1")


class Bank:
    """A folder outside the workspace, and tools that work on it."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "paid").touch()
        (folder / "calls").touch()

    def tools(self, script, **settings):
        tool = {
            "name": "pay",
            "description": "Pay a fee.",
            "params": {"case": {"type": "string"}},
            "argv": ["sh", "-c", f'printf "%s\\n" "$1" >> "$0/calls"; {script}', str(self.folder), "{case}"],
            "effect": ["grep", "-qxF", "--", "{case}", f"{self.folder}/paid"],
            "writes": [str(self.folder)],
        }
        return [tool | settings]

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()


@pytest.fixture
def bank(project):
    return Bank(project.root / "bank")


@pytest.mark.parametrize(
    ("script", "ok", "effect"),
    [
        (HONEST, True, "verified"),
        (f"{HONEST}; exit 1", True, "verified"),
        (LIAR, False, "false_report"),
        (BROKEN, False, "failed"),
    ],
)
def test_effect_decides_the_result_whatever_the_tool_reports(worker, bank, script, ok, effect):
    result = worker.once(PAY, tools=bank.tools(script))
    assert (result.ok, result.effect) == (ok, effect)


def test_effect_that_does_not_hold_says_what_it_found(worker, bank):
    result = worker.once(PAY, tools=bank.tools(LIAR, effect=["sh", "-c", "echo no fee on record; exit 3"]))
    assert result.effect == "false_report"
    assert "(exit 3):\nno fee on record" in result.text


@pytest.mark.parametrize(("source", "effect"), [("{}['paid']", "unknown"), ("assert 1 == 2", "false_report")])
def test_effect_that_crashes_cannot_tell_but_a_failed_assertion_is_a_no(worker, bank, source, effect):
    result = worker.once(PAY, tools=bank.tools(HONEST, effect=["python", "-c", source]))
    assert result.effect == effect


@pytest.mark.parametrize("interpreter", ["python", "sh"])
def test_effect_whose_script_is_out_of_reach_cannot_tell_and_nothing_is_paid_twice(project, bank, interpreter):
    (script := project.root / "unreadable.txt").write_text("")
    run = project.play(PAY, tools=bank.tools(HONEST, effect=[interpreter, str(script)]))
    assert (run["reason"], bank.calls) == ("approval", ["C-1"])
    assert script.name in project.events(ev.ToolReturned)[0].text


@pytest.mark.parametrize(("key", "script"), [("effect", "ofice.py"), ("argv", "../bank/ofice.py")])
def test_misspelt_script_is_a_start_error(project, bank, key, script):
    with pytest.raises(UserError, match=f"ofice.py, which does not exist. Mend its {key}"):
        project.play(PAY, tools=bank.tools(HONEST, **{key: ["python", script, "{case}"]}))


def test_tool_is_not_run_again_once_its_effect_holds(worker, bank):
    results = worker(PAY, PAY, call("pay", case="C-2"), tools=bank.tools(HONEST))
    assert [result.effect for result in results] == ["verified", "already", "verified"]
    assert bank.calls == ["C-1", "C-2"]


def test_values_reach_the_program_as_text(worker, bank, project):
    values = ["a; touch made", "$(touch made)", "`touch made`", "'\"", "*", "--help", "{case}", r"\1", "日本 語"]
    worker(*(call("pay", case=value) for value in values), tools=bank.tools("true", effect=[]))
    assert bank.calls == values
    assert not project.has("made")


def test_values_that_are_not_strings_are_passed_as_json(worker):
    params = {"n": {"type": "integer"}, "on": {"type": "boolean"}, "tags": {"type": "array"}}
    tool = {"name": "show", "description": "Show.", "params": params, "argv": ["echo", "--n={n}", "{on}", "{tags}"]}
    result = worker.once(call("show", n=7.0, on=True, tags=["é", 1]), tools=[tool])
    assert result.effect == "unchecked"
    assert result.text.endswith('--n=7 true ["é", 1]')


def test_bad_arguments_run_nothing_and_do_not_count_against_the_tool(worker, bank, project):
    faults = {
        "case: 7 is not of type 'string'": call("pay", case=7),
        "'case' is a required property": call("pay"),
        "'amount' was unexpected": call("pay", case="C-1", amount=5),
        "does not match '^C'": call("pay", case="x" * 50_000),
        "NUL": call("pay", case="C\0"),
        "longer than": call("pay", case="C" * 200_000),
    }
    tools = bank.tools(HONEST, params={"case": {"type": "string", "pattern": "^C"}})
    *errors, good = worker(*faults.values(), PAY, tools=tools)
    for fault, error in zip(faults, errors, strict=True):
        assert not error.ok
        assert fault in error.text
        assert len(error.text) < 300
    assert good.ok
    assert bank.calls == ["C-1"]
    assert find_run(project.log, "last").summary.tools["pay"].failures == 0


@pytest.mark.parametrize(("script", "tolerated"), [(LIAR, 2), (BROKEN, 3)])
def test_unreliable_tool_is_quarantined(worker, bank, script, tolerated):
    *ran, held = worker(*[PAY] * (tolerated + 1), tools=bank.tools(script))
    assert len(bank.calls) == tolerated
    assert "1 failure" in ran[1].text
    assert "quarantine" in held.text


def test_success_between_failures_keeps_a_tool_out_of_quarantine(worker, bank):
    tools = bank.tools(f'test "$1" = good && {HONEST}')
    worker(PAY, PAY, call("pay", case="good"), PAY, PAY, tools=tools)
    assert len(bank.calls) == 5


def test_replan_lifts_a_quarantine(worker, bank, project):
    run = project.start_playing(PAY, PAY, GIVE_UP, PAY, GIVE_UP, tools=bank.tools(LIAR))
    worker.go_on()
    assert find_run(project.log, run).summary.tools["pay"].quarantined
    replan(project.log, run, project.goal(tools=bank.tools(HONEST)), reason="The gateway is mended", version=1)
    assert worker.go_on()[-1].effect == "verified"


def test_tool_is_held_back_until_the_evidence_holds_of_the_files_as_they_are(worker, bank):
    unmend = call("edit", path="numbers_lib.py", old="*", new="-")
    evidence = [GREP, {"file": "done"}]
    calls = PAY, MEND, call("pay", case="C-2"), unmend, call("pay", case="C-3")
    results = worker(*calls, evidence=evidence, tools=bank.tools(HONEST, requires=["doubles"]))
    assert bank.calls == ["C-2"]
    assert "doubles" in results[0].text
    assert "held back" in results[-1].text


def test_irreversible_tool_needs_approval_every_time(worker, bank):
    worker(PAY, call("pay", case="C 2"), tools=bank.tools(HONEST, irreversible=True))
    assert (worker.run["reason"], bank.calls) == ("approval", [])
    worker.approved()
    assert bank.calls == ["C-1"]
    assert worker.run["pending"]["detail"].endswith(" 'C 2'")


@pytest.mark.parametrize(("script", "calls", "reason"), [(HONEST, ["C-1", "C-2"], None), (LIAR, ["C-1"], "approval")])
def test_only_approved_calls_that_took_effect_earn_trust(worker, bank, script, calls, reason):
    worker(PAY, call("pay", case="C-2"), tools=bank.tools(script, irreversible=True, trust_after=1))
    worker.approved()
    assert (bank.calls, worker.run["reason"]) == (calls, reason)


@pytest.mark.parametrize(("script", "effect"), [("true", ["sleep", "60"]), ("sleep 60", [])])
def test_call_whose_effect_cannot_be_told_is_repeated_only_with_approval(worker, bank, script, effect):
    [first] = worker(PAY, PAY, tools=bank.tools(script, effect=effect, timeout=1))
    assert (first.effect, worker.run["reason"], bank.calls) == ("unknown", "approval", ["C-1"])


def test_payment_that_a_stop_interrupted_is_not_made_twice(project, bank):
    run = project.start_playing(PAY, PAY, GIVE_UP, tools=bank.tools(f"{HONEST}; {project.nap}"))
    eventually(project.nappers)
    stop(project.log, run)
    project.resume(run)
    project.ended(run)
    assert [result.effect for result in project.events(ev.ToolReturned)[:2]] == ["unknown", "already"]
    assert bank.calls == ["C-1"]


def test_only_the_tool_reaches_what_it_declares(worker, bank):
    forged, paid = worker(shell(f"echo C-1 >> {bank.folder}/paid"), PAY, tools=bank.tools(HONEST))
    assert not forged.ok
    assert paid.effect == "verified"


@pytest.mark.parametrize(("writes", "reason"), [(["package.json"], None), ([], "refusal")])
def test_tool_changes_a_protected_file_only_if_it_declares_that(worker, project, writes, reason):
    project.write("package.json", "{}")
    tool = {"name": "bump", "description": "Bump.", "argv": ["sh", "-c", "echo 2 > package.json"], "writes": writes}
    worker(call("bump"), tools=[tool])
    assert (worker.run["reason"], project.read("package.json")) == (reason, "{}" if reason else "2\n")


def test_checks_can_read_every_call_and_its_result_and_commands_cannot(worker, bank, project):
    trail = {"id": "trail", "run": 'cat "$GOALKEEP_TRAIL"; false'}
    peek = shell('test -z "$GOALKEEP_TRAIL"')
    worker(peek, call("pay", case="é\n"), evidence=[trail], tools=bank.tools(BROKEN, effect=[]))
    assert [json.loads(line) for line in project.events(ev.Checked)[1].output.splitlines()] == [
        {"tool": "shell", "args": {"command": 'test -z "$GOALKEEP_TRAIL"'}, "ok": True},
        {"tool": "pay", "args": {"case": "é\n"}, "ok": False},
    ]
