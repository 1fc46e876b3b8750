from goalkeep.store import events as ev
from support.api import Answer, call
from support.project import FINISH, GIVE_UP, GREP, LOOK, MEND, shell

MIGRATION = "The fix needs a migration"


def verdicts(project):
    return [event.verdict for event in project.events(ev.VerdictGiven)]


def test_each_step_has_one_verdict_with_what_is_met_and_missing(project):
    project.play(LOOK, shell("ls nowhere"), FINISH, GIVE_UP, evidence=[GREP, {"id": "there", "file": "numbers_lib.py"}])
    given = project.events(ev.VerdictGiven)
    assert [event.verdict for event in given] == ["continue", "recover", "rethink", "escalate"]
    assert {(event.met, event.missing) for event in given} == {(("there",), ("doubles",))}
    assert "ls nowhere" in given[1].why and "doubles" in given[2].why and "rules it out" in given[3].why


def test_a_repeated_call_with_new_prose_around_it_is_warned_and_then_handed_over(project):
    run = project.play(*[Answer(LOOK.calls, f"Attempt {n}.") for n in range(9)])
    assert (run["status"], run["reason"], run["spent"]["steps"]) == ("needs_human", "stuck", 5)
    assert [(alert["kind"], alert["step"]) for alert in run["alerts"]] == [("repetition", 3)]
    assert verdicts(project) == ["continue", "continue", "rethink", "rethink", "escalate"]
    assert "`read numbers_lib.py` gave the same result 3 times" in project.events(ev.Told)[-1].text


def test_a_resume_starts_the_counts_again(project):
    project.play(LOOK)
    project.resume()
    assert project.ended()["spent"]["steps"] == 10


def test_replies_with_no_call_are_handed_over_after_three(project):
    run = project.play(Answer(text="I need approval."))
    assert (run["reason"], run["spent"]["steps"]) == ("stuck", 3)


def test_refuted_claims_are_bounded(project):
    run = project.play(FINISH)
    assert (run["reason"], run["stamp"], run["spent"]["iterations"]) == ("stuck", "CLAIMED", 3)


def test_editing_back_and_forth_is_oscillation(project):
    one, other = (call("write", path="notes.txt", content=text) for text in "ab")
    run = project.play(*[one, LOOK, other, LOOK] * 6)
    assert run["reason"] == "stuck" and run["message"].startswith("oscillation") and "notes.txt" in run["message"]
    assert [alert["kind"] for alert in run["alerts"]].count("oscillation") == 1


def test_edits_that_move_the_evidence_are_not_thrashing_and_those_that_do_not_are(project):
    writes = [call("write", path="count", content=str(n)) for n in (1, 2, 3, 4, 5, 4.5, 4.4, 4.3, 4.2)]
    evidence = [{"id": "count", "metric": "cat count || echo 0", "min": 10}]
    run = project.play(*writes, evidence=evidence, stuck={"thrashing": {"alert": 2, "stop": 3}})
    assert [(alert["kind"], alert["step"]) for alert in run["alerts"]] == [("thrashing", 7)]
    assert (run["reason"], run["spent"]["steps"]) == ("stuck", 8)


def test_polling_and_one_edit_across_twenty_files_raise_no_alert(project):
    polls = [shell("sleep 0.01; cat numbers_lib.py")] * 6 + [call("wait", seconds=0.01), LOOK] * 6
    edits = [call("write", path=f"part{n}.txt", content="the same") for n in range(20)]
    run = project.play(*polls, *edits, MEND, FINISH)
    assert (run["status"], run["alerts"]) == ("success", [])


def test_a_cap_on_the_same_step_names_the_ending(project):
    run = project.play(LOOK, budget={"steps": 5})
    assert (run["status"], run["reason"]) == ("budget", "steps")
    assert "`steps` cap" in project.events(ev.VerdictGiven)[-1].why


def test_the_first_alert_steps_the_model_up_once_and_it_may_read_again(project):
    files = [f"part{n}.txt" for n in range(8)]
    for name in files:
        project.write(name, f"the text of {name}")
    reads = [call("read", path=name) for name in files]
    run = project.play(*reads, LOOK, LOOK, LOOK, *reads, MEND, FINISH, models={"step_up": "claude-opus-5-6"})
    assert (run["status"], len(run["alerts"])) == ("success", 1)
    assert [event.model for event in project.events(ev.ConversationOpened)] == ["claude-sonnet-5-6", "claude-opus-5-6"]


def test_the_evaluator_is_asked_about_escalate_at_on_each_alert_and_refuted_claim(project):
    no = {"step": 5, "question": "@escalate_at", "met": False, "explanation": "The schema must change."}
    run = project.play(LOOK, LOOK, LOOK, shell("ls"), FINISH, escalate_at=MIGRATION, judgements=[no])
    assert (run["reason"], run["message"]) == ("escalate_at", "The schema must change.")
    assert [entry.step for entry in project.log.read(run["id"], only=[ev.Judged])] == [3, 5]


def test_an_untroubled_run_is_not_asked_about_escalate_at(project):
    project.play(LOOK, MEND, FINISH, escalate_at=MIGRATION)
    assert [event.question for event in project.events(ev.Judged)] == ["@review"]
