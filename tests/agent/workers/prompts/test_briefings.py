import json

from goalkeep.store import events as ev
from support.api import Answer, call
from support.project import FINISH, GIVE_UP, GREP, LOOK, MEND, shell

TOO_LONG = Answer(status=400, error=("invalid_request_error", "prompt is too long: 1000001 tokens > 1000000 maximum"))


def told(project):
    """What the worker was told after each step."""
    return {entry.step: entry.event.text for entry in project.log.read(project.show()["id"], only=[ev.Told])}


def test_the_worker_is_told_the_contract_and_what_is_allowed(project):
    project.play(
        GIVE_UP,
        constraints=["Keep {the} public API"],
        escalate_at="It needs a migration",
        allow={"write": ["*.py"], "domains": ["docs.example.org"]},
        protect={"add": ["legacy/**"]},
    )
    system = project.events(ev.ConversationOpened)[0].system
    parts = (
        "Make double() double",
        "Keep {the} public API",
        GREP["run"],
        "It needs a migration",
        "You may write: *.py",
    )
    assert [part for part in (*parts, "docs.example.org", "legacy/**", "Git is read-only") if part not in system] == []


def test_a_refuted_claim_is_answered_with_the_output_of_the_check(project):
    project.play(FINISH, GIVE_UP, evidence=[{"id": "lint", "run": "echo line $((6 * 7)) is wrong; false"}])
    assert "not met yet" in told(project)[1]
    assert "line 42 is wrong" in told(project)[1]


def test_a_hidden_check_gives_away_only_that_it_is_missing(project):
    hidden = {"id": "held", "run": "echo SECRET $((6 * 7)); false", "hidden": True}
    project.play(LOOK, LOOK, LOOK, FINISH, GIVE_UP, evidence=[hidden], models={"step_up": "claude-opus-5-6"})
    heard = repr(project.events(ev.ConversationOpened, ev.Told))
    assert "held: missing" in heard
    assert "SECRET" not in heard


def test_near_a_cap_the_worker_is_told_to_narrow_down(project):
    project.play(*[shell(f"echo {n}") for n in range(10)], budget={"steps": 10})
    assert [step for step, text in told(project).items() if "Narrow down" in text] == [8, 9]


def test_the_nudge_comes_even_when_the_reservation_ends_the_run_early(project):
    run = project.play(*[shell(f"seq {n}0000 {n}0900") for n in range(1, 30)], budget={"tokens": 30_000})
    assert run["reason"] == "tokens"
    assert run["spent"]["tokens"] < 0.8 * 30_000
    assert any("`tokens` budget is nearly spent" in text for text in told(project).values())


def test_a_fresh_conversation_holds_the_contract_verbatim_and_what_the_last_one_knew(project):
    question = call("escalate", kind="question", message="Should floats double too?")
    edit = call("write", path="helper.py", content="HALF_DONE = True\n")
    failure = Answer(shell("seq 3000; echo no such option; false").calls, "Next I will mend the operator.")
    project.ended(project.launch(question, edit, failure, TOO_LONG, MEND, FINISH, constraints=["Keep the  API"]))
    project.resume(note="Yes, and fractions")
    assert project.ended()["status"] == "success"
    first, *_, refused, fresh = project.api.requests["worker"][:5]
    assert fresh["system"] == first["system"]
    assert "Keep the  API" in json.dumps(fresh["system"])
    assert len(fresh["messages"]) == 1
    assert len(json.dumps(fresh)) < len(json.dumps(refused))
    knew = [
        "floats double too",
        "and fractions",
        "+HALF_DONE",
        "no such option",
        "mend the operator",
        "doubles: missing",
    ]
    assert [part for part in knew if part not in json.dumps(fresh["messages"])] == []
