"""The morning as a review: reading results, marking and landing them, and what a held batch says."""

from decimal import Decimal

from msgspec.structs import replace

from goalkeep.agent.control.queueing import Job, enqueue
from goalkeep.agent.control.waiting import wait_for_run
from goalkeep.store import events as ev
from goalkeep.store.log.runs import get_run, list_runs
from goalkeep.store.probes import Review, StandingProbe
from goalkeep.store.records import REVIEW, Call, Cost, Request, Signoff
from support.api import call
from support.console_user import SMALL
from support.fake_runs import STOPPED, SUCCESS, asking, checked, replied, step
from support.project import FINISH, MEND
from support.repository import Repository

LAUNCHED = ev.Launched("bubblewrap", {})
SIGNOFF = ev.Ended("needs_human", "HANDED OFF", "It needs a sign-off.", "signoff")


def verdict(*probes, explanation="", commit=""):
    review = Review(explanation, probes, commit=commit)
    return ev.Judged(REVIEW, True, 0.9, explanation, "", 1, Cost(Decimal(0), 0), review=review)


def adds(project, name):
    write = call("write", path=name, content="new\n")
    evidence = [{"id": "there", "run": f"test -e {name}"}]
    return project.play(write, FINISH, branch=True, objective=f"Add {name}", evidence=evidence)["id"]


async def test_a_small_screen_has_a_results_subject_doubts_proofs_and_both_accounts(fakes, console):
    probes = (
        StandingProbe("p1", "-1/2 keeps its [b]sign", "true", "proof"),
        StandingProbe("p2", "Zero is still 0", "true", "kept", has_objected=True),
        StandingProbe("p3", "NaN is printed", "true", "regression", has_objected=True),
        StandingProbe("p4", "It only went on passing", "true", "kept"),
    )
    claim = replied("", Call("1", "finish", {"summary": "I moved the sign."}))
    accepted = ev.ToolReturned("1", "finish", True, "", "")
    judged = verdict(*probes, explanation="The sign survives.", commit="fix: keep the sign\n\nA body.")
    signoff = Signoff(questions=("Is it right all the same?\n- NaN is printed", "Does it read well?"))
    request = Request("r1", "signoff", "Sign off", "", signoff=signoff)
    fakes.run(checked(0), claim, accepted, checked(1), judged, replace(SIGNOFF, request=request))
    async with console(SMALL) as user:
        await user.see("fix: keep the sign", "fails: NaN is printed")
        assert "Budget" not in user.screen
        await user.press("J")
        await user.see("fix: keep the sign", "The sign survives.", "I moved the sign.", "(unmet at the start)")
        await user.see("In doubt  ✘ no longer holds: NaN is printed", "Proven    ✔ -1/2 keeps its [b]sign")
        await user.see("regression found and mended: Zero is still 0")
        await user.see("? Does it read well?")
        assert "went on passing" not in user.screen
        assert user.screen.count("NaN is printed") == 1


async def test_a_review_that_is_too_long_says_how_much_is_below(fakes, console):
    fakes.run(verdict(explanation="Long. " * 300 + "The end."), SIGNOFF)
    async with console(SMALL) as user:
        await user.press("J")
        await user.see("more below")
        await user.press("G")
        await user.see("The end.")
        await user.lose("more below")


async def test_one_key_goes_to_the_next_result_in_the_tab_that_was_chosen(fakes, console):
    last = fakes.run(*step("make last"), SIGNOFF)
    fakes.run(asking())
    first = fakes.run(*step("make first"), SIGNOFF)
    fakes.run(STOPPED)
    async with console(SMALL) as user:
        await user.press("J")
        await user.see(f"! {first} needs you · signoff · result 1 of 2 · workspace-", "In doubt")
        await user.press("1", "J")
        await user.see("make last", f"╭─ {last}")
        await user.press("J")
        await user.see("That is the last result")
        await user.press("K")
        await user.see("make first")


async def test_after_a_signoff_the_reading_goes_on_with_the_next_result(project, console):
    Repository(project)
    ready = adds(project, "a")
    project.play(call("write", path="tests/test_numbers.py", content="# gone\n"), MEND, FINISH, branch=True)
    async with console(SMALL) as user:
        await user.press("J")
        await user.see("Protected files changed: tests/test_numbers.py")
        await user.press("a")
        await user.see("y sign it off")
        await user.press("y", "enter")
        await user.see(f"{ready} REAL · to land")


async def test_a_live_review_is_in_the_timeline_and_its_ending_opens_the_review(fakes, console):
    run = fakes.run(ev.ReviewerCalled(Call("1", "shell", {"command": "make sure"})))
    async with console() as user:
        await user.see("reviewing: shell make sure", "following", "Budget")
        fakes.add(run, verdict(explanation="All is well."), SUCCESS)
        await user.see("Reviewer  All is well.")


async def test_only_the_marked_land_and_a_run_that_a_file_is_in_the_way_of_stops_no_other(project, console):
    Repository(project)
    unmarked, dismissed, wanted, blocked = (adds(project, name) for name in "dcba")
    project.write("a", "mine\n")
    async with console(SMALL) as user:
        await user.press("J", "J", "D")
        await user.see(f"Dismiss run {dismissed}?")
        await user.press("y")
        await user.see(f"{wanted} REAL · to land · result 2 of 3", "Changed   b +1 −0")
        await user.press("space", "J", "space")
        await user.see("2 of 3 marked")
        await user.press("l")
        await user.see("Land 2 runs?")
        await user.press("y")
        await user.see("Landed 1 of 2 runs", f"left out  {blocked}")
    standings = [get_run(project.log, run).standing for run in (blocked, wanted, dismissed, unmarked)]
    assert standings == ["ready", "landed", "dismissed", "ready"]


async def test_one_yes_lands_in_each_checkout_and_one_that_cannot_take_its_runs_stops_no_other(project, console):
    runs = {}
    for name in ("detached", "shop", "site"):
        project.workspace = project.root / name
        project.write("README.md", name)
        repository = Repository(project)
        runs[name] = adds(project, "new.txt")
    repository.git("checkout", "--detach", cwd=project.root / "detached")
    async with console(SMALL) as user:
        await user.see("3 to land")
        await user.press("L")
        await user.see("Land 3 runs in 3 checkouts?", "Nothing can land in", "y check and land")
        await user.press("y")
        await user.see(f"Landed {runs['shop']}, {runs['site']}")
    assert [get_run(project.log, run).standing for run in runs.values()] == ["ready", "landed", "landed"]


async def test_changes_are_asked_of_a_new_run_that_starts_from_the_result_with_its_checks(project, console):
    Repository(project)
    note = call("write", path="NOTES.md", content="It doubles.\n")
    project.api.worker = lambda position, _: [MEND, FINISH, note, FINISH][min(position, 3)]
    (queued,) = enqueue(project.log, [Job(project.goal(branch=True, budget={"usd": 2}))])
    first = wait_for_run(project.log, queued)
    async with console(SMALL) as user:
        await user.press("C", "enter")
        await user.see("Say what should change", "It may cost $2.00")
        await user.type("Add a note")
        await user.press("enter")
        await user.see("2 to land")
    second = wait_for_run(project.log, list_runs(project.log)[0].id).summary
    assert second.needs == (first.id,)
    assert second.goal.objective == "Add a note"
    assert second.goal.checks == first.summary.goal.checks


async def test_a_batch_whose_runs_have_ended_says_that_it_is_being_fitted(fakes, project, console):
    fakes.queued(LAUNCHED, SUCCESS)
    fakes.dispatch()
    async with console(SMALL) as user:
        await user.see("fitting the results together")
        fakes.release("q1")
        project.home.doorbell.touch()
        await user.see("nothing live")


async def test_a_held_batch_says_why_and_has_one_key_to_go_on(fakes, console):
    no_credit = ev.Ended("needs_human", "HANDED OFF", "Your credit is too low.", "provider", shared="api")
    fakes.queued(LAUNCHED, no_credit)
    fakes.queued()
    async with console(SMALL) as user:
        await user.see("Q  go on  A batch is held, with 2 runs. Your credit is too low.")
        await user.press("Q")
        await user.see("Go on with 2 runs?", "this shell's key")


async def test_at_a_total_cap_that_key_raises_the_cap(fakes, console):
    fakes.queued(LAUNCHED, ev.Ended("budget", "HANDED OFF", "The total is spent.", "total_usd", shared="total_usd"))
    async with console(SMALL) as user:
        await user.see("Q  raise the cap")
        await user.press("Q")
        await user.see("Raise the total cap?")
