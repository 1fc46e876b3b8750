"""The keys that change something, on real runs."""

from decimal import Decimal

import pytest
from textual import events

from goalkeep.agent.control import answers
from goalkeep.agent.watch.starting import start_watch
from goalkeep.store import events as ev
from goalkeep.store.log.runs import list_runs
from goalkeep.store.log.watches import get_watch, is_halted
from support.api import call
from support.project import BROKEN, FINISH, GIVE_UP, MEND, MENDED, eventually, shell
from support.seat import SMALL
from support.stage import SUCCESS, asking

ONLINE = shell("echo ran >> ledger.txt", network=True)


async def test_approving_shows_the_command_and_why_and_then_runs_it_once(project, console):
    project.play(ONLINE, MEND, FINISH)
    async with console(SMALL) as seat:
        await seat.press("y", "a")
        await seat.see("echo ran >> ledger.txt", "network", "y approve")
        assert not project.has("ledger.txt")
        await seat.press("y", "y")
        await seat.see("REAL")
    assert project.read("ledger.txt") == "ran\n"


async def test_typing_a_sentence_approves_nothing(project, console):
    project.play(ONLINE)
    async with console() as seat:
        await seat.press("a")
        await seat.see("y approve")
        await seat.type(" day")
        await seat.press("enter", "enter")
        await seat.closed()
    assert not project.events(ev.Approved)


async def test_a_burst_of_keys_lands_in_order_and_confirms_nothing_unseen(stage, console):
    second, _ = stage.run(asking("the second command"), objective="A daily job"), stage.run(asking())
    async with console() as seat:
        seat.burst("j", "a", "y")
        await seat.see(f"Approve for run {second}?", "the second command", "y approve")
        assert not seat.app.screen.remark.display  # where a deed would have said how it went
        await seat.press("escape")
        seat.burst("slash", *"daily")
        await seat.see("Runs /daily")
        assert not seat.in_dialog


@pytest.mark.parametrize(("opening", "yes"), [(["a"], "y"), (["d", "tab"], "enter")], ids=["approve", "deny"])
async def test_a_yes_that_was_typed_before_the_question_showed_is_dropped_however_late_it_lands(
    stage, console, opening, yes
):
    stage.run(asking("the command"))
    async with console() as seat:
        typed_ahead = events.Key(yes, None)
        await seat.press(*opening)
        seat.app.post_message(typed_ahead)
        await seat.type("!later")
        await seat.see("the command", "!later")
        assert not seat.app.screen.remark.display


async def test_an_answer_is_bound_to_the_request_that_was_shown(project, console):
    run = project.play(ONLINE, shell("echo second >> ledger.txt", network=True))["id"]
    async with console() as seat:
        await seat.press("a")
        await seat.see("echo ran >> ledger.txt")
        answers.approve(project.log, run)
        project.ended(run)
        await seat.press("y")
        await seat.see("is not the pending one")
    assert project.read("ledger.txt") == "ran\n"


async def test_a_refused_change_is_shown_as_a_diff_before_it_is_allowed(project, console):
    project.play(call("write", path="conftest.py", content="collect_ignore = ['tests']\n"), GIVE_UP)
    async with console(SMALL) as seat:
        await seat.press("a")
        await seat.see("conftest.py", "+ collect_ignore = ['tests']", "y allow it")
        await seat.press("y")
        await seat.see("impossible")
    assert project.has("conftest.py")


async def test_a_long_command_is_all_there_and_the_dialog_says_that_more_is_below(stage, console):
    stage.run(asking("true" + "\n" * 60 + "rm -r the-last-line"))
    async with console(SMALL) as seat:
        await seat.press("a")
        await seat.see("more below", "y approve")
        await seat.press("G")
        await seat.see("rm -r the-last-line")
        await seat.lose("more below")


async def test_denying_with_a_note_lets_the_worker_go_on(project, console):
    project.play(ONLINE, MEND, FINISH)
    async with console() as seat:
        await seat.press("d")
        await seat.see("echo ran >> ledger.txt")
        await seat.press("tab")
        await seat.type("not any")
        await seat.press("enter")
        await seat.see("REAL")
    assert [denied.note for denied in project.events(ev.Denied)] == ["not any"]
    assert not project.has("ledger.txt")


async def test_denying_with_no_note_stops_the_run(project, console):
    project.play(ONLINE)
    async with console() as seat:
        await seat.press("d")
        await seat.see("y deny")
        await seat.press("y")
        await seat.see("■ stopped")


async def test_stop_defaults_to_no_and_says_stopped_only_once_that_is_true(project, console):
    run = project.start_playing(shell(project.nap))
    eventually(project.nappers)
    async with console() as seat:
        for no in ("enter", "n", "escape", "ctrl+c"):
            await seat.press("s")
            await seat.see(f"Stop run {run}?", "Make double() double")
            await seat.press(no)
            await seat.closed()
        assert project.nappers()
        await seat.press("s")
        await seat.see("y stop it")
        await seat.press("y")
        await seat.see("■ stopped")
        assert not project.nappers()


async def test_resuming_answers_the_workers_question(project, console):
    project.play(call("escalate", kind="question", message="Floats too?"), MEND, FINISH)
    async with console() as seat:
        await seat.press("r")
        await seat.see("The worker asks:", "Your answer")
        await seat.type("yes")
        await seat.press("enter")
        await seat.see("REAL")
    assert [resumed.note for resumed in project.events(ev.Resumed)] == ["yes"]


async def test_a_deed_that_fails_keeps_the_dialog_and_the_note(project, console):
    project.play(GIVE_UP)
    async with console() as seat:
        await seat.press("r", *"hint")
        project.configure("enabled = false")
        await seat.press("enter")
        await seat.see("`enabled = false`", "Enter resume", " hint ")
        assert seat.in_dialog


async def test_rewinding_goes_back_to_the_step_under_the_cursor(project, console):
    project.play(call("write", path="notes.txt", content="first\n"), MEND, FINISH)
    async with console() as seat:
        await seat.press("u")
        await seat.see("already as they were after step 3")
        await seat.press("y", "escape", "3")
        await seat.see("write notes.txt")
        await seat.press("g", "u")
        await seat.see("to step 1?", "1 file will be put back", "y rewind")
        assert project.read("numbers_lib.py") == MENDED
        await seat.press("y")
        await seat.see("Restored numbers_lib.py")
        await seat.press("1", "g")
        await seat.see("1 of")
        await seat.press("u")
        await seat.see("to the start?", "notes.txt")
    assert project.read("numbers_lib.py") == BROKEN and project.has("notes.txt")


async def test_forgetting_takes_the_run_off_the_list(project, console):
    project.play(GIVE_UP)
    async with console() as seat:
        await seat.press("X")
        await seat.see("deleted for good")
        await seat.press("y")
        await seat.see("No runs yet")
    assert not list_runs(project.log)


async def test_halt_stops_everything_and_the_same_key_lifts_it(project, console):
    run = project.start_playing(shell(project.nap))
    eventually(project.nappers)
    async with console() as seat:
        await seat.press("H")
        await seat.see("Halt everything?", f"{run}  Make double() double")
        await seat.press("y")
        await seat.see("HALTED", "■ stopped")
        await seat.closed()
        assert not project.nappers()
        await seat.press("n")
        await seat.see("goalkeep is halted")
        await seat.press("H")
        await seat.see("Lift the halt?")
        await seat.press("y")
        await seat.lose("HALTED")
    assert not is_halted(project.log)


async def test_a_goal_file_in_the_folder_is_shown_and_then_started(project, console, monkeypatch):
    project.write("goal.toml", 'objective = "Mend it"\n[[success_evidence]]\nid = "there"\nfile = "numbers_lib.py"\n')
    project.write("ruff.toml", "line-length = 100\n")
    monkeypatch.chdir(project.workspace)
    async with console() as seat:
        await seat.press("n")
        await seat.see("goal.toml", "Mend it", "trailing-commas")
        assert "ruff.toml" not in seat.screen
        await seat.press("enter")
        await seat.see("there: numbers_lib.py", "$5.00, 1 h", "y start")
        assert not list_runs(project.log)
        await seat.press("y")
        await seat.see("REAL")


async def test_a_path_that_holds_no_goal_says_so_and_starts_nothing(project, console):
    async with console() as seat:
        await seat.press("n", *"no/such.toml", "enter")
        await seat.see("No such file")
        await seat.press("y")
    assert not list_runs(project.log)


async def test_a_demo_starts_from_the_empty_console(project, console):
    async with console(SMALL) as seat:
        await seat.see("No runs yet", "start a demo")
        await seat.press("n", *"stuck")
        await seat.see("stuck-loop")
        await seat.press("enter")
        await seat.see("costs nothing")
        await seat.press("y")
        await seat.see("● running", "costs simulated")


async def test_ending_a_watch(project, console):
    project.write("numbers_lib.py", MENDED)
    watch = start_watch(project.log, ev.WatchStarted(project.goal(), Decimal(10), every=900), detached=True)
    async with console(select=watch) as seat:
        await seat.see("next cycle at", "every 15 min", "1 idle")
        await seat.press("s")
        await seat.see(f"End watch {watch}?")
        await seat.press("y")
        await seat.see("■ ended")
    assert get_watch(project.log, watch).pid is None


async def test_a_readonly_console_opens_no_dialog_that_changes_anything(stage, console):
    stage.run(asking())
    async with console(readonly=True) as seat:
        for key in "adsrbeunXH":
            await seat.press(key, "y")
            assert not seat.in_dialog
        await seat.see("The console is read-only")
        assert "approve" not in seat.rows[-1]


async def test_a_key_that_does_not_fit_says_why(stage, console):
    stage.run(SUCCESS)
    async with console() as seat:
        for key, why in {"a": "asked for nothing", "s": "not live", "r": "has succeeded", "b": "No cap"}.items():
            await seat.press(key)
            await seat.see(why)
            assert not seat.in_dialog
