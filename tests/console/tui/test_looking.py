"""Does anything need me, is it getting closer, and what has it cost?"""

import base64
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from textual import events

from goalkeep.console.tui.actions import ACTIONS
from goalkeep.console.tui.app import farewell
from goalkeep.store import events as ev
from goalkeep.store.records import Call
from support.api import call
from support.project import FINISH, MEND
from support.seat import SMALL
from support.stage import STOPPED, SUCCESS, SUITE, asking, checked, reserved, step


async def test_runs_that_need_a_person_come_first_then_the_live_and_the_first_is_selected(stage, console):
    waiting, live, done = stage.run(asking()), stage.run(*step(usd="1.84")), stage.run(SUCCESS)
    async with console() as seat:
        await seat.see("1 needs you · 1 running · today $1.84", f"▌! {waiting} needs you", "a approve")
        assert seat.place(f"! {waiting}")[1] < seat.place(f"● {live} running")[1] < seat.place(f"✔ {done} REAL")[1]


async def test_news_rings_and_sets_the_title_but_takes_no_focus_and_history_is_silent(stage, console):
    stage.run(asking(), objective="An old one")
    other, mine = stage.run(), stage.run(objective="The one I watch")
    async with console(select=mine) as seat:
        await seat.see(f"▌● {mine}")
        assert not seat.app.bells and not seat.written
        stage.add(other, asking())
        await seat.see(f"! {other} needs you: approval")
        assert seat.app.bells == ["rung"] and f"\x1b]2;goalkeep: ! {other} needs you" in seat.written[-1]
        assert f"▌● {mine}" in seat.screen and not seat.in_dialog
        stage.add(other, ev.Launched("bubblewrap", {}), STOPPED)
        await seat.see(f"■ {other} stopped")


async def test_the_header_tells_working_from_hung(stage, console):
    run = stage.run(ev.ToolCalled(Call("1", "shell", {"command": "make test"})))
    async with console() as seat:
        await seat.see("running · step 0 · shell make test for ", " for 2 s")
        stage.add(run, ev.CheckBegan("suite"))
        await seat.see("checking suite for ")


async def test_evidence_shows_its_history_and_the_spend_since_it_moved_and_enter_shows_the_output(stage, console):
    evidence = [SUITE, {"id": "tone", "judge": "It reads well"}]
    run = stage.run(checked(0), *step(), checked(0.85, moved=True), evidence=evidence)
    async with console() as seat:
        await seat.see("◐ suite  85% ▁▆", "just moved", "17/20 pass", "judged last")
        stage.add(run, *step(usd="0.02"), *step(usd="0.03"), checked(0.85, output="FAILED test_commas"))
        await seat.see("flat 2 steps, $0.05")
        await seat.press("tab", "enter")
        await seat.see("FAILED test_commas", "tests: pytest -q")
        await seat.press("escape", "j", "enter")
        await seat.see("It has not been checked yet")


async def test_the_budget_draws_the_reserve_apart_and_warns_from_80_percent(stage, console):
    run = stage.run(*step(usd="0.5"), reserved("0.25"), budget={"usd": 1})
    async with console() as seat:
        await seat.see("binds first: usd", "━╍", "╍─")
        assert "▲" not in seat.row("$0.50 / $1.00")
        stage.add(run, *step(usd="0.3")[1:])
        await seat.see("▲$0.80 / $1.00")
        assert "╍" not in seat.screen


async def test_an_alert_says_what_was_seen(stage, console):
    stage.run(*step(), ev.Alerted("repetition", 1, "read parser.py 3 times with the same result"))
    async with console(SMALL) as seat:
        await seat.see("▲ repetition at step 1: read parser.py 3 times with the same result")


async def test_the_timeline_follows_until_it_is_scrolled_and_capital_g_follows_again(stage, console):
    run = stage.run(*(event for number in range(30) for event in step(f"job {number};")))
    async with console() as seat:
        await seat.press("enter")
        stage.add(run, *step("while following"))
        await seat.see("shell    while following")
        await seat.press("pageup", "pageup", "k")
        await seat.lose("shell    while following")
        stage.add(run, *step("unseen"), *step("unseen"))
        await seat.see("+12 new, G follows")
        assert "shell    unseen" not in seat.screen
        await seat.press("G")
        await seat.see("shell    unseen", "following")


async def test_a_long_timeline_is_paged_with_no_gap_and_no_repeat_in_either_direction(stage, console):
    run = stage.run(*(ev.Refused(f"number {number}") for number in range(1_200)))
    async with console(select=run) as seat:
        await seat.see("number 1199")
        timeline = seat.app.dashboard.tabs.timeline
        for direction, end in ((-90, 1), (90, 1_202)):
            while timeline.current.seq != end:
                timeline.action_move(direction)
                await seat.pilot.pause()
                held = [row.seq for row in timeline.items if row.label == "refused"]
                assert held == list(range(held[0], held[-1] + 1)) and len(held) < 1_000
        await seat.press("g")
        await seat.see("number 0 ", "1 of 1,202")


async def test_enter_opens_the_whole_event_and_v_shows_the_bookkeeping(stage, console):
    stage.run(*step(result="the first line\n" + "filler\n" * 5 + "the last line"))
    async with console() as seat:
        await seat.see("the last line")
        assert "the first line" not in seat.screen and "reserve" not in seat.screen
        await seat.press("1", "enter")
        await seat.see("tool_returned", "the first line")
        await seat.press("c", "q", "v")
        await seat.see("reserve", "continue")
        assert "the first line" in seat.app.clipboard


async def test_slash_filters_the_runs_or_the_timeline(stage, console):
    stage.run(*step("make lint"), *step('grep "a b"'), SUCCESS, objective="Tidy the docs")
    stage.run(objective="Mend the lexer")
    async with console() as seat:
        await seat.press("/", *"real DOC", "enter")
        await seat.see("Runs /real DOC", "make lint")
        await seat.lose("Mend the lexer")
        await seat.press("enter", "/", *'"A b', "enter")
        await seat.lose("make lint")
        await seat.see('grep "a b"')
        await seat.press("escape")
        await seat.see("make lint")
        await seat.press("escape", "escape")
        await seat.see("Mend the lexer")
        await seat.press("/", *"zz")
        await seat.see("No run matches")
        await seat.press("escape")
        await seat.see("Mend the lexer")


async def test_the_diff_is_of_the_whole_run_or_of_one_step_and_c_copies_it(project, console):
    project.play(call("write", path="notes.txt", content="a note\n"), MEND, FINISH)
    async with console() as seat:
        await seat.press("2")
        await seat.see("+ a note", "-     return number + 2", "+     return number * 2", "whole run")
        await seat.press("enter")
        await seat.see("step 2", "notes.txt +1 −0")
        await seat.press("down", "down", "enter")
        await seat.see("step 2 · Enter", "number * 2")
        assert "a note" not in seat.screen
        await seat.press("c")
        await seat.see("Copied")
        assert base64.b64decode(seat.written[-1].split(";")[2][:-1]).startswith(b"diff --git a/numbers_lib.py")
        await seat.press("3")
        await seat.see("write notes.txt")
        await seat.press("g", "enter")
        await seat.see("step 1 · Enter", "+ a note")
        await seat.press("h")
        await seat.see("succeeded · REAL", "goalkeep diff")


async def test_the_cost_tab_names_the_step_that_bloated_the_context(stage, console):
    stage.run(*step("ls"), *step("cat big.log", prompt=2_000, cached=1_000), *step(prompt=47_000, cached=2_000))
    async with console(SMALL) as seat:
        await seat.press("3")
        await seat.see("step 2 added the most to the context: 45.0k", "6% of prompts from the cache")
        assert "50%" in seat.row("▲ shell cat big.log")


async def test_the_tools_tab_shows_each_record_and_its_terms(stage, console):
    pay = {"name": "pay", "description": "Pay", "argv": ["pay"], "effect": ["is-paid"]}
    issue = pay | {"name": "issue", "requires": ["suite"], "irreversible": True, "trust_after": 3}
    lie = ev.ToolCalled(Call("1", "pay", {})), ev.ToolReturned("1", "pay", False, "", "", (), 1, "false_report")
    run = stage.run(*lie, *lie, tools=[pay, issue])
    async with console() as seat:
        await seat.press("4", "z")
        await seat.see("held back", "✘ suite", "irreversible; trusted once 3 approved calls take effect, 0 so far")
        assert seat.row("quarantined").split()[1:5] == ["pay", "2", "2", "2"]
        stage.add(run, checked(1))
        await seat.see("asks you first", "✔ suite")


async def test_a_hundred_idle_cycles_are_one_row_and_ring_no_bell(stage, console):
    matters = stage.run(STOPPED, objective="The one that matters")
    watch = stage.watch(ev.WatchTicked("waiting", 100, None, datetime.now(UTC) + timedelta(minutes=9, seconds=50)))
    cycles = [stage.run(SUCCESS, watch=watch) for _ in range(99)]
    worked = stage.run(*step(), SUCCESS, watch=watch)
    async with console() as seat:
        await seat.see("99 idle", "1 of 3", matters, f"✔ {worked}", "in 9 min", "100 cycles")
        stage.run(SUCCESS, watch=watch)
        await seat.see("100 idle")
        assert not seat.app.bells
        await seat.press("enter", "G", "enter")
        await seat.see(f"▌✔ {cycles[0]}", f"cycle of {watch}")


async def test_the_keys_that_move(stage, console):
    names = [stage.run(STOPPED, objective=f"Run number {number}.") for number in range(50)][::-1]
    async with console() as seat:
        for keys, index in (("j", 1), ("down", 2), ("k", 1), ("up", 0), ("G", 49), ("g", 0), ("pagedown", 15)):
            await seat.press(keys)
            await seat.see(f"▌■ {names[index]}", f"╭─ {names[index]}")
        board = seat.app.dashboard
        evidence, timeline = board.overview.evidence, board.tabs.timeline
        for key, pane in (("tab", evidence), ("right", timeline), ("shift+tab", evidence), ("left", board.runs)):
            await seat.press(key)
            assert board.focused is pane
        for key, text in (("[", "was stopped"), ("[", "Version 1, in force"), ("]", "was stopped")):
            await seat.press(key)
            await seat.see(text)


async def test_the_mouse(stage, console):
    first, _ = stage.run(*step("make it"), STOPPED), stage.run(asking())
    async with console() as seat:
        await seat.click(first)
        await seat.click("make it", times=2)
        await seat.see("tool_called")
        await seat.click("Esc close")
        await seat.closed()
        await seat.click("Tools")
        await seat.see("calls  failed")
        await seat.pilot._post_mouse_events([events.MouseScrollUp], offset=seat.place(f"■ {first}"))
        await seat.click("a approve")
        await seat.click("n no")
        await seat.closed()


async def test_a_small_terminal_shows_one_pane_at_a_time_beside_the_overview(stage, console):
    stage.run(*step("make it"))
    async with console(SMALL) as seat:
        await seat.see("Runs", "Evidence", "tries")
        assert "Timeline" not in seat.screen
        await seat.press("enter")
        await seat.see("make it", "Evidence")
        assert "Runs" not in seat.screen
        await seat.press("z")
        await seat.lose("Evidence")
        await seat.press("escape")
        await seat.see("make it", "Evidence")
        await seat.press("escape")
        await seat.see("Runs")


async def test_the_palette_runs_actions_finds_runs_and_says_why_an_action_is_off(stage, console):
    sought, _ = stage.run(SUCCESS, objective="Speed up the importer"), stage.run()
    async with console() as seat:
        await seat.press(":", *"appr")
        await seat.see("The run has asked for nothing")
        await seat.press("escape", "ctrl+p", *"stop", "enter")
        await seat.see("y stop it")
        await seat.press("n", ":", *"importer", "enter")
        await seat.see(f"▌✔ {sought}")


async def test_the_help_lists_every_action(console):
    async with console((130, 50)) as seat:
        await seat.press("?")
        await seat.see(*(action.about for action in ACTIONS.values()))
        await seat.press("?")
        await seat.closed()


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[3] / "docs" / "console.md").read_text(encoding="utf-8")
    assert [key for action in ACTIONS.values() for key in action.shown_keys if f"`{key}`" not in manual] == []


async def test_the_chosen_theme_is_remembered(console, monkeypatch):
    monkeypatch.delenv("COLORFGBG", raising=False)
    async with console() as seat:
        assert seat.app.current_theme.dark
        await seat.press("t")
        await seat.until((seat.app.desk.home.state / "theme").exists)
    async with console() as seat:
        assert not seat.app.current_theme.dark


async def test_with_no_colour_every_cell_is_grey_and_status_and_cursor_still_show(stage, console, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    run = stage.run(asking())
    async with console() as seat:
        await seat.see(f"▌! {run} needs you")
        styles = [segment.style for strip in seat.app.screen._compositor.render_strips() for segment in strip]
        assert all(len(set(style.color.get_truecolor())) == 1 for style in styles if style and style.color)


async def test_quitting_leaves_the_runs_going_and_says_so(project, stage, console):
    run = stage.run()
    async with console() as seat:
        await seat.press("q")
        await seat.until(lambda: seat.app.return_code == 0)
        assert farewell(seat.app.dashboard.board).startswith(f"{run} goes on")
    assert project.show()["runner_pid"] == os.getpid()
