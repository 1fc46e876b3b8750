"""The queue, the sign-off and landing: what can land, what needs a person, and what it cost."""

from decimal import Decimal

from goalkeep.agent.control.queueing import Job, enqueue
from goalkeep.agent.control.waiting import wait_for_run
from goalkeep.store import events as ev
from goalkeep.store.log.batches import total_cap
from goalkeep.store.log.runs import get_run, list_runs
from goalkeep.store.records import Wanted
from support.api import call
from support.console_user import SMALL
from support.fake_runs import STOPPED, SUCCESS, asking, step
from support.project import BROKEN, FINISH, GIVE_UP, MEND, MENDED, shell
from support.repository import Repository

LAUNCHED = ev.Launched("bubblewrap", {})


def adds(project, name, check="true"):
    """A success on a branch that adds one file."""
    evidence = [{"id": "there", "run": f"test -e {name} && {check}"}]
    write = call("write", path=name, content="new\n")
    return project.play(write, FINISH, branch=True, objective=f"Add {name}", evidence=evidence)["id"]


async def test_the_first_screen_after_a_night_has_three_answers_and_a_key_for_each(project, fakes, console):
    project.log.append("q1", ev.TotalCapSet(Decimal(20), "ada"))
    fakes.queued(LAUNCHED, *step(usd="3.10"), STOPPED, objective="The dear one")
    waiting = [fakes.queued(LAUNCHED, *step(usd="0.50"), asking()) for _ in range(2)]
    for _ in range(8):
        fakes.queued(LAUNCHED, SUCCESS)
    async with console(SMALL) as user:
        await user.see("L  0 to land", "!  2 need you", "$  $4.10 of $20.00 for 11 runs", "The dear one")
        for run in (waiting[0], waiting[1]):
            await user.press("!")
            await user.see(f"▌! {run}")
        await user.press("$")
        await user.see("$1.00 on 2 waiting for you", "$3.10 on 1 failed or stopped", "total cap of $20.00")
        assert user.place("$3.10 ━")[1] < user.place("$0.50 ━")[1]


async def test_queued_runs_are_in_order_take_messages_and_say_when_nothing_will_start_them(project, fakes, console):
    fakes.dispatch()
    first = fakes.queued(objective="The first")
    second = fakes.queued(objective="The second", after=first)
    async with console() as user:
        await user.see("· 2 queued", f"▌○ {first} queued", "waits for a free place")
        assert "no sandbox" not in user.screen
        assert not user.app.bells
        await user.press("j")
        await user.see(f"from the result of run {first}")
        await user.press("m")
        await user.type("yes, mind the sign")
        await user.press("enter")
        await user.see("gets it at its", "message")
        fakes.release("q1")
        project.home.doorbell.touch()
        await user.see("2 queued, Q starts them", "queued · held")
        await user.press("s")
        await user.see("taken out of the queue")
    assert [message.text for message in project.events(ev.Messaged, run=second)] == ["yes, mind the sign"]


async def test_landing_shows_the_files_first_and_a_run_that_is_left_out_is_retried(project, console):
    repository = Repository(project)
    first, second = adds(project, "a.txt"), adds(project, "b.txt", "test ! -e a.txt")
    async with console() as user:
        await user.see("2 to land", "REAL · to land", f"goalkeep/{first}")
        await user.press("j", "l")
        await user.see(f"Land run {second}?", "b.txt +1", "1 other ready run")
        await user.press("n", "L")
        await user.see("Land 2 runs?", "Onto main", "a.txt +1")
        assert not project.has("a.txt")
        await user.press("y")
        await user.see("Landed 1 of 2 runs", f"left out  {second}", "`there`", "press R")
        await user.press("escape")
        await user.see(f"{first} REAL · landed", "REAL · left out", "1 needs you")
        assert project.has("a.txt")
        assert not project.has("b.txt")
        repository.git("reset", "--hard", "HEAD~")
        await user.press("R")
        await user.see(f"Retry run {second}?")
        await user.press("y", "enter")
        await user.see(f"retry of {second}", "REAL · retried", f"{first} REAL · to land")


async def test_what_keeps_a_run_from_landing_is_said_and_a_dismissed_result_is_no_longer_offered(project, console):
    Repository(project)
    run = project.play(MEND, FINISH, branch=True)
    project.write("numbers_lib.py", "mine\n")
    async with console(SMALL) as user:
        await user.press("l")
        await user.see("numbers_lib.py", "uncommitted")
        await user.press("y", "escape")
        project.cli("dismiss", run["id"])
        await user.see("Set aside")
        await user.press("L")
        await user.see("No run is ready to land")
    assert project.read("numbers_lib.py") == "mine\n"


async def test_a_landing_that_is_refused_after_the_yes_says_why_in_the_dialog(project, console):
    Repository(project)
    project.play(MEND, FINISH, branch=True)
    async with console(SMALL) as user:
        await user.press("l")
        await user.see("y check and land")
        project.write("numbers_lib.py", "mine\n")
        await user.press("y")
        await user.see("uncommitted", "Land run")


async def test_work_that_was_never_claimed_is_marked_before_it_lands(project, console):
    Repository(project)
    run = project.play(MEND, shell("echo broken > numbers_lib.py"), branch=True, budget={"steps": 2})
    async with console() as user:
        await user.see("▲ $", "never claimed", f"{run['branch']}-later")
        await user.press("l")
        await user.see("check and land", "▲ The worker never claimed")


async def test_a_signoff_leads_with_the_changed_test_and_the_rest_follows(project, console):
    Repository(project)
    project.play(call("write", path="tests/test_numbers.py", content="# [/b] gone\n"), MEND, FINISH, branch=True)
    async with console((100, 50)) as user:
        await user.press("a")
        await user.see("Sign off run", "✔ doubles", "+ # [/b] gone", "+     return number * 2", "y sign it off")
        order = "Does the objective need", "Changes to tests", "+ # [/b] gone", "The other changes", "number * 2"
        assert [user.place(text)[1] for text in order] == sorted(user.place(text)[1] for text in order)
        await user.press("y", "enter")
        await user.see("1 to land")
    assert project.read("numbers_lib.py") == BROKEN


async def test_what_the_worker_asks_for_is_granted_with_one_key(project, console):
    asks = call("escalate", kind="replan", message="The test is wrong.", unprotect=["tests/**"])
    run = project.play(asks, MEND, FINISH)["id"]
    assert get_run(project.log, run).summary.ending.wanted == Wanted(("tests/**",))
    async with console(SMALL) as user:
        await user.see("A grant")
        await user.press("A")
        await user.see("The test is wrong.", "This weakens the goal", "tests/**")
        await user.press("enter")
        await user.see("goal v2, weakened", "REAL")


async def test_a_total_cap_that_ran_out_is_raised_and_the_run_goes_on(project, console):
    Repository(project)
    project.api.worker = lambda position, _: [MEND, FINISH][min(position, 1)]
    (run,) = enqueue(project.log, [Job(project.goal(branch=True))], total_usd=Decimal("0.001"))
    batch = wait_for_run(project.log, run).summary.batch
    async with console(SMALL) as user:
        await user.see("total_usd", "b raise cap")
        await user.press("b")
        await user.see("Raise the total cap?", " 0.25 ")
        await user.type("lots")
        await user.press("enter")
        await user.see("Cannot read `lots`")
        await user.press("ctrl+u", "2", "enter")
        await user.see("1 to land")
    assert total_cap(project.log, batch) == 2


async def test_an_objective_is_queued_with_the_check_that_is_typed_and_a_halted_queue_is_taken_over(
    project, console, monkeypatch
):
    (project.workspace / "tests/test_numbers.py").unlink()
    (project.workspace / "tests").rmdir()
    Repository(project)
    monkeypatch.chdir(project.workspace)
    project.api.worker = lambda position, _: [MEND, FINISH, GIVE_UP][min(position, 2)]
    monkeypatch.setattr("goalkeep.agent.spawning.DISPATCHER", "this")  # a process that ends at once
    async with console(SMALL) as user:
        await user.press("n")
        await user.type("Make double() double")
        await user.see("on a branch, in a private copy")
        await user.press("down", "enter")
        await user.see("Queue this?", "$5.00, 1 h", "The command that must pass")
        await user.press("enter")
        await user.see("No test command was found")
        assert not list_runs(project.log)
        await user.type("grep -qF '* 2' numbers_lib.py")
        await user.press("enter")
        await user.see("Q starts")
        monkeypatch.setattr("goalkeep.agent.spawning.DISPATCHER", "goalkeep.agent.night.dispatcher")
        await user.closed()
        await user.press("Q")
        await user.see("Go on with 1 run?")
        await user.press("y")
        await user.see("1 to land")
    assert project.show()["branch"]
    assert project.read("numbers_lib.py") != MENDED
