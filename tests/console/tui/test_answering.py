"""The keys that change something, on real runs."""

from decimal import Decimal

import pytest
from textual import events

from goalkeep.agent.control import answers
from goalkeep.agent.night.watch.starting import start_watch
from goalkeep.store import events as ev
from goalkeep.store.log.runs import list_runs
from goalkeep.store.log.watches import get_watch, is_halted
from support.api import call
from support.console_user import SMALL
from support.fake_runs import SUCCESS, asking
from support.project import BROKEN, FINISH, GIVE_UP, MEND, MENDED, eventually, shell
from support.repository import Repository

ONLINE = shell("echo ran >> ledger.txt", network=True)


async def test_approving_shows_the_command_and_why_and_then_runs_it_once(project, console):
    project.play(ONLINE, MEND, FINISH)
    async with console(SMALL) as user:
        await user.press("y", "a")
        await user.see("echo ran >> ledger.txt", "network", "y approve")
        assert not project.has("ledger.txt")
        await user.press("y", "y")
        await user.see("REAL")
    assert project.read("ledger.txt") == "ran\n"


@pytest.mark.parametrize("note", ["yes, but only this once", "not by any means", " day"])
async def test_a_note_that_is_typed_with_no_tab_answers_nothing(project, console, note):
    project.play(ONLINE)
    async with console() as user:
        await user.press("a")
        await user.see("y approve")
        await user.type(note)
        await user.see(f" {note} ", "Enter finish the note")
        await user.press("enter", "enter")
        await user.closed()
    assert not project.events(ev.Approved)


async def test_a_burst_of_keys_lands_in_order_and_confirms_nothing_unseen(fakes, console):
    second, _ = fakes.run(asking("the second command"), objective="A daily job"), fakes.run(asking())
    async with console() as user:
        user.burst("j", "a", "y")
        await user.see(f"Approve for run {second}?", "the second command", "y approve")
        assert not user.app.screen.remark.display  # where the action would have said how it went
        await user.press("escape")
        user.burst("slash", *"daily")
        await user.see("Runs /daily")
        assert not user.in_dialog


@pytest.mark.parametrize(("opening", "yes"), [(["a"], "y"), (["d", "tab"], "enter")], ids=["approve", "deny"])
async def test_a_yes_that_was_typed_before_the_question_showed_is_dropped_however_late_it_lands(
    fakes, console, opening, yes
):
    fakes.run(asking("the command"))
    async with console() as user:
        typed_ahead = events.Key(yes, None)
        await user.press(*opening)
        user.app.post_message(typed_ahead)
        await user.type("!later")
        await user.see("the command", "!later")
        assert not user.app.screen.remark.display


async def test_an_answer_is_bound_to_the_request_that_was_shown(project, console):
    run = project.play(ONLINE, shell("echo second >> ledger.txt", network=True))["id"]
    async with console() as user:
        await user.press("a")
        await user.see("echo ran >> ledger.txt")
        answers.approve(project.log, run)
        project.ended(run)
        await user.press("y")
        await user.see("is not the pending one")
    assert project.read("ledger.txt") == "ran\n"


async def test_a_refused_change_is_shown_as_a_diff_before_it_is_allowed(project, console):
    project.play(call("write", path="conftest.py", content="collect_ignore = ['tests']\n"), GIVE_UP)
    async with console(SMALL) as user:
        await user.press("a")
        await user.see("conftest.py", "+ collect_ignore = ['tests']", "y allow it")
        await user.press("y")
        await user.see("impossible")
    assert project.has("conftest.py")


async def test_a_long_command_is_all_there_and_the_dialog_says_that_more_is_below(fakes, console):
    fakes.run(asking("true" + "\n" * 60 + "rm -r the-last-line"))
    async with console(SMALL) as user:
        await user.press("a")
        await user.see("more below", "y approve")
        await user.press("G")
        await user.see("rm -r the-last-line")
        await user.lose("more below")


async def test_denying_with_a_note_lets_the_worker_go_on(project, console):
    project.play(ONLINE, MEND, FINISH)
    async with console() as user:
        await user.press("d")
        await user.see("echo ran >> ledger.txt")
        await user.press("tab")
        await user.type("not any")
        await user.press("enter")
        await user.see("REAL")
    assert [denied.note for denied in project.events(ev.Denied)] == ["not any"]
    assert not project.has("ledger.txt")


async def test_denying_with_no_note_stops_the_run(project, console):
    project.play(ONLINE)
    async with console() as user:
        await user.press("d")
        await user.see("y deny")
        await user.press("y")
        await user.see("■ stopped")


async def test_stop_defaults_to_no_and_says_stopped_only_once_that_is_true(project, console):
    run = project.start_playing(shell(project.nap))
    eventually(project.nappers)
    async with console() as user:
        for no in ("enter", "n", "escape", "ctrl+c"):
            await user.press("s")
            await user.see(f"Stop run {run}?", "Make double() double")
            await user.press(no)
            await user.closed()
        assert project.nappers()
        await user.press("s")
        await user.see("y stop it")
        await user.press("y")
        await user.see("■ stopped")
        assert not project.nappers()


async def test_resuming_answers_the_workers_question(project, console):
    project.play(call("escalate", kind="question", message="Floats too?"), MEND, FINISH)
    async with console() as user:
        await user.press("r")
        await user.see("The worker asks:", "Your answer")
        await user.type("yes")
        await user.press("enter")
        await user.see("REAL")
    assert [resumed.note for resumed in project.events(ev.Resumed)] == ["yes"]


async def test_an_action_that_fails_keeps_the_dialog_and_the_note(project, console):
    project.play(GIVE_UP)
    async with console() as user:
        await user.press("r")
        await user.type("hint")
        project.configure("enabled = false")
        await user.press("enter")
        await user.see("`enabled = false`", "Enter resume", " hint ")
        assert user.in_dialog


async def test_rewinding_goes_back_to_the_step_under_the_cursor(project, console):
    project.play(call("write", path="notes.txt", content="first\n"), MEND, FINISH)
    async with console() as user:
        await user.press("u")
        await user.see("already as they were after step 3")
        await user.press("y", "escape", "3")
        await user.see("write notes.txt")
        await user.press("g", "u")
        await user.see("to step 1?", "1 file will be put back", "y rewind")
        assert project.read("numbers_lib.py") == MENDED
        await user.press("y")
        await user.see("Restored numbers_lib.py")
        await user.press("1", "g")
        await user.see("1 of")
        await user.press("u")
        await user.see("to the start?", "notes.txt")
    assert project.read("numbers_lib.py") == BROKEN
    assert project.has("notes.txt")


async def test_forgetting_takes_the_run_off_the_list(project, console):
    project.play(GIVE_UP)
    async with console() as user:
        await user.press("X")
        await user.see("deleted for good")
        await user.press("y")
        await user.see("No runs yet")
    assert not list_runs(project.log)


async def test_halt_stops_everything_and_the_same_key_lifts_it(project, console):
    run = project.start_playing(shell(project.nap))
    eventually(project.nappers)
    async with console() as user:
        await user.press("H")
        await user.see("Halt everything?", f"{run}  Make double() double")
        await user.press("y")
        await user.see("HALTED", "■ stopped")
        await user.closed()
        assert not project.nappers()
        await user.press("n")
        await user.see("goalkeep is halted")
        await user.press("H")
        await user.see("Lift the halt?")
        await user.press("y")
        await user.lose("HALTED")
    assert not is_halted(project.log)


async def test_a_goal_file_in_the_folder_is_shown_and_then_started(project, console, monkeypatch):
    project.write("goal.toml", 'objective = "Mend it"\n[[success_evidence]]\nid = "there"\nfile = "numbers_lib.py"\n')
    project.write("ruff.toml", "line-length = 100\n")
    monkeypatch.chdir(project.workspace)
    async with console() as user:
        await user.press("n")
        await user.see("goal.toml", "Mend it", "trailing-commas")
        assert "ruff.toml" not in user.screen
        await user.press("enter")
        await user.see("there: numbers_lib.py", "$5.00, 1 h", "y start")
        assert not list_runs(project.log)
        await user.press("y")
        await user.see("REAL")


async def test_a_long_list_of_tasks_shows_what_is_skipped_and_needs_a_total(project, console, monkeypatch):
    project.write("TODO.md", "".join(f"- Add {number}\n" for number in range(21)) + "## Done\n- Old\n")
    project.write("goalkeep.toml", 'success_evidence = {run = "true"}')
    Repository(project)
    monkeypatch.chdir(project.workspace)
    async with console() as user:
        await user.press("n")
        await user.see("TODO.md")
        await user.press("enter")
        await user.see('Skipped 1 item under "Done"', "for 21 runs")
        await user.press("y", "enter")
        await user.see("Over 20 goals need one cap")
    assert not list_runs(project.log)


async def test_a_path_that_holds_no_goal_says_so_and_starts_nothing(project, console):
    async with console() as user:
        await user.press("n")
        await user.type("no/such.toml")
        await user.press("enter")
        await user.see("There is no goal file `no/such.toml`")
        await user.press("y")
    assert not list_runs(project.log)


async def test_a_demo_starts_from_the_empty_console(project, console):
    async with console(SMALL) as user:
        await user.see("No runs yet", "start a demo")
        await user.press("n")
        await user.type("stuck")
        await user.see("stuck-loop")
        await user.press("enter")
        await user.see("needs no key")
        await user.press("y")
        await user.see("● running", "costs simulated")


async def test_ending_a_watch(project, console):
    project.write("numbers_lib.py", MENDED)
    watch = start_watch(project.log, ev.WatchStarted(project.goal(), Decimal(10), every=900), detached=True)
    async with console(select=watch) as user:
        await user.see("next cycle at", "every 15 min", "1 idle")
        await user.press("s")
        await user.see(f"End watch {watch}?")
        await user.press("y")
        await user.see("■ ended")
    assert get_watch(project.log, watch).pid is None


async def test_a_readonly_console_opens_no_dialog_that_changes_anything(fakes, console):
    fakes.run(asking())
    async with console(readonly=True) as user:
        for key in "adAlLsmrRbeunQXH":
            await user.press(key, "y")
            assert not user.in_dialog
        await user.see("The console is read-only")
        assert "approve" not in user.rows[-1]


async def test_a_key_that_does_not_fit_says_why(fakes, console):
    fakes.run(SUCCESS)
    async with console() as user:
        for key, why in {"a": "asked for nothing", "s": "not live", "r": "has succeeded", "b": "No cap"}.items():
            await user.press(key)
            await user.see(why)
            assert not user.in_dialog
