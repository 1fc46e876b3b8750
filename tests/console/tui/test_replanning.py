"""`e` and `b`: the only way out of the editor that changes anything is a replan with a reason."""

from contextlib import nullcontext
from decimal import Decimal

import pytest

from goalkeep.store import events as ev
from support.api import call
from support.console_user import SMALL
from support.project import FINISH, GIVE_UP, LOOK, MEND


@pytest.fixture
def editor(monkeypatch, tmp_path):
    """Sets $EDITOR to a shell script. A console with no terminal has none to hand over."""

    def use(script):
        file = tmp_path / "editor"
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
        monkeypatch.setenv("VISUAL", str(file))

    monkeypatch.setattr("goalkeep.console.tui.app.Console.suspend", lambda _: nullcontext())
    return use


async def test_edit_the_goal_see_the_diff_give_a_reason_and_watch_the_run_go_on_under_version_2(project, console):
    project.play(GIVE_UP, MEND, FINISH)
    async with console(SMALL) as user:
        await user.press("e")
        await user.see('objective = "Make double() double"')
        await user.press("end", "left")
        await user.type(" now")
        await user.press("ctrl+s")
        await user.see('- objective = "Make double() double"', '+ objective = "Make double() double now"', "not weaken")
        await user.press("enter")
        await user.see("A replan needs a reason")
        assert not project.events(ev.Replanned)
        await user.type("in a hurry")
        await user.press("enter")
        await user.closed()
        await user.see("goal v2", "REAL")
        await user.press("5")
        await user.see("Version 1 → 2", "Reason: in a hurry")
    assert project.show()["objective"] == "Make double() double now"


async def test_a_live_run_takes_up_the_new_goal(project, console):
    project.start_playing(call("wait", seconds=0.3))
    async with console() as user:
        await user.press("e", "end", "left", "!", "ctrl+s")
        await user.see("to version 2?", "Enter replan")
        await user.type("why")
        await user.press("enter")
        await user.closed()
        await user.see("goal v2", "● running", "double!")


async def test_a_draft_survives_a_validation_error_a_no_and_closing_the_editor(project, console):
    project.play(GIVE_UP)
    async with console() as user:
        await user.press("e")
        await user.type("budjet=1")
        await user.press("enter", "ctrl+s")
        await user.see("did you mean `budget`", "budjet=1")
        await user.press("escape")
        await user.closed()
        await user.press("e")
        await user.see("your draft from before", "budjet=1")
        await user.press("ctrl+k")
        await user.type("review=false")
        await user.press("ctrl+s")
        await user.see("This weakens the goal: review turned off")
        await user.press("escape")
        await user.see("review=false", "ctrl+s")
    assert not project.events(ev.Replanned)


async def test_a_spent_cap_is_doubled_with_two_keys(project, console):
    project.play(LOOK, MEND, FINISH, budget={"steps": 1})
    async with console(SMALL) as user:
        await user.see("The `steps` cap is reached", "b raise cap")
        await user.press("b")
        await user.see("- steps = 1", "+ steps = 2", "It needs more room")
        await user.press("enter")
        await user.see("REAL")


async def test_a_tiny_cap_is_raised_by_enough_for_a_call_as_the_handovers_command_would(project, console):
    project.play(MEND, FINISH, budget={"usd": 0.001})
    assert "--budget usd=0.251 " in project.cli("show", "last").stdout
    async with console() as user:
        await user.press("b")
        await user.see("+ usd = 0.251")
        await user.press("enter")
        await user.see("REAL")


async def test_the_editor_opens_on_the_amount_of_a_spent_cap(project, console):
    project.play(MEND, FINISH, budget={"usd": 0.001})
    async with console(SMALL) as user:
        await user.press("e")
        await user.see("The usd cap is spent")
        await user.press("3", "ctrl+s")
        await user.see("+ usd = 3")
        await user.press("enter")
        await user.see("REAL")
    assert project.events(ev.Replanned)[0].goal.budget.usd == Decimal(3)


async def test_an_edit_in_the_operators_own_editor_leads_to_the_diff(project, console, editor):
    project.play(GIVE_UP)
    editor("""sed 's/steps = 200/steps = 321/' "$1" > "$1.new" && mv "$1.new" "$1" """)
    async with console() as user:
        await user.press("e", "ctrl+o")
        await user.see("+ steps = 321", "Why does the goal change?")
    assert not project.events(ev.Replanned)


@pytest.mark.parametrize("script", ["exit 1", "exec no-such-editor", r"printf '\377\376' > $1"])
async def test_an_editor_that_fails_loses_nothing(fakes, console, editor, script):
    fakes.run()
    editor(script)
    async with console() as user:
        await user.press("e")
        await user.type("#mine")
        await user.press("ctrl+o")
        await user.see("The editor failed", "#mineobjective")
