"""Does anything need me, is it getting closer, and what has it cost?"""

import base64
import os
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from textual import events

from goalkeep.console.tui.app import farewell
from goalkeep.console.tui.keys import KEYS
from goalkeep.store import events as ev
from goalkeep.store.records import Call, Cost
from support.api import call
from support.console_user import SMALL
from support.fake_runs import STOPPED, SUCCESS, SUITE, asking, checked, reserved, step
from support.project import FINISH, MEND


async def test_runs_that_need_a_person_come_first_then_the_live_and_the_first_is_selected(fakes, console):
    waiting, live, done = fakes.run(asking()), fakes.run(*step(usd="1.84")), fakes.run(SUCCESS)
    async with console() as user:
        await user.see("1 needs you · 1 running · today $1.84", f"▌! {waiting} needs you", "a approve")
        assert user.place(f"! {waiting}")[1] < user.place(f"● {live} running")[1] < user.place(f"✔ {done} REAL")[1]


async def test_news_rings_and_sets_the_title_but_takes_no_focus_and_history_is_silent(fakes, console):
    fakes.run(asking(), objective="An old one")
    other, mine = fakes.run(), fakes.run(objective="The one I watch")
    async with console(select=mine) as user:
        await user.see(f"▌● {mine}")
        assert not user.app.bells
        assert not user.written
        fakes.add(other, asking())
        await user.see(f"! {other} needs you: approval")
        assert user.app.bells == ["rung"]
        assert f"\x1b]2;goalkeep: ! {other} needs you" in user.written[-1]
        assert f"▌● {mine}" in user.screen
        assert not user.in_dialog
        fakes.add(other, ev.Launched("bubblewrap", {}), STOPPED)
        await user.see(f"■ {other} stopped")


def clock(user):
    return re.search(r"make test for ([^│]*)", user.screen)[1]


async def test_the_header_tells_working_from_hung(fakes, console):
    run = fakes.run(ev.ToolCalled(Call("1", "shell", {"command": "make test"})))
    async with console() as user:
        await user.see("running · step 0 · shell make test for ")
        before = clock(user)
        await user.until(lambda: clock(user) != before, "the clock to move")
        fakes.add(run, ev.CheckBegan("suite"))
        await user.see("checking suite for ")


async def test_evidence_shows_its_history_and_the_spend_since_it_moved_and_enter_shows_the_output(fakes, console):
    evidence = [SUITE, {"id": "tone", "judge": "It reads well"}]
    run = fakes.run(checked(0), *step(), checked(0.85, moved=True), evidence=evidence)
    async with console() as user:
        await user.see("◐ suite  85% ▁▆", "just moved", "17/20 pass", "judged last")
        fakes.add(run, *step(usd="0.02"), *step(usd="0.03"), checked(0.85, output="FAILED test_commas"))
        await user.see("flat 2 steps, $0.05")
        await user.press("tab", "enter")
        await user.see("FAILED test_commas", "tests: pytest -q")
        await user.press("escape", "j", "enter")
        await user.see("It has not been checked yet")


async def test_the_budget_draws_the_reserve_apart_and_warns_from_80_percent(fakes, console):
    run = fakes.run(*step(usd="0.5"), reserved("0.25"), budget={"usd": 1})
    async with console() as user:
        await user.see("binds first: usd", "━╍", "╍─")
        assert "▲" not in user.row("$0.50 / $1.00")
        fakes.add(run, *step(usd="0.3")[1:])
        await user.see("▲$0.80 / $1.00")
        assert "╍" not in user.screen


async def test_an_alert_says_what_was_seen(fakes, console):
    fakes.run(*step(), ev.Alerted("repetition", 1, "read parser.py 3 times with the same result"))
    async with console(SMALL) as user:
        await user.see("▲ repetition at step 1: read parser.py 3 times with the same result")


async def test_the_timeline_follows_until_it_is_scrolled_and_capital_g_follows_again(fakes, console):
    run = fakes.run(*(event for number in range(30) for event in step(f"job {number};")))
    async with console() as user:
        await user.press("enter")
        fakes.add(run, *step("while following"))
        await user.see("shell    while following")
        await user.press("pageup", "pageup", "k")
        await user.lose("shell    while following")
        fakes.add(run, *step("unseen"), *step("unseen"))
        await user.see("+12 new, G follows")
        assert "shell    unseen" not in user.screen
        await user.press("G")
        await user.see("shell    unseen", "following")
        await user.press("k")
        fakes.add(run, *step("clicked for"))
        await user.click("G follows")
        await user.see("shell    clicked for", "following")


async def test_a_long_timeline_is_paged_with_no_gap_and_no_repeat_in_either_direction(fakes, console):
    run = fakes.run(*(ev.Refused(f"number {number}") for number in range(1_200)))
    async with console(select=run) as user:
        await user.see("number 1199")
        timeline = user.app.dashboard.panes.tabs.timeline
        for direction, end in ((-90, 1), (90, 1_202)):
            while timeline.current.seq != end:
                timeline.move(direction)
                await user.pilot.pause()
                held = [row.seq for row in timeline.items if row.label == "refused"]
                assert held == list(range(held[0], held[-1] + 1))
                assert len(held) < 1_000
        await user.press("g")
        await user.see("number 0 ", "1 of 1,202")


async def test_enter_opens_the_whole_event_and_v_shows_the_bookkeeping(fakes, console):
    fakes.run(*step(result="the first line\n" + "filler\n" * 5 + "the last line"))
    async with console() as user:
        await user.see("the last line")
        assert "the first line" not in user.screen
        assert "reserve" not in user.screen
        await user.press("1", "enter")
        await user.see("tool_returned", "the first line")
        await user.press("c", "q", "v")
        await user.see("reserve", "continue")
        assert "the first line" in user.app.clipboard


async def test_slash_filters_the_runs_or_the_timeline(fakes, console):
    fakes.run(*step("make lint"), *step('grep "a b"'), SUCCESS, objective="Tidy the docs")
    fakes.run(objective="Mend the lexer")
    async with console() as user:
        await user.press("1", "escape", "/")
        await user.type("real DOC")
        await user.press("enter")
        await user.see("Runs /real DOC", "make lint")
        await user.lose("Mend the lexer")
        await user.press("enter", "/")
        await user.type('"A b')
        await user.press("enter")
        await user.lose("make lint")
        await user.see('grep "a b"')
        await user.press("escape")
        await user.see("make lint")
        await user.press("escape", "escape")
        await user.see("Mend the lexer")
        await user.press("/")
        await user.type("zz")
        await user.see("No run matches")
        await user.press("escape")
        await user.see("Mend the lexer")


async def test_the_diff_is_of_the_whole_run_or_of_one_step_and_c_copies_it(project, console):
    project.play(call("write", path="notes.txt", content="a note\n"), MEND, FINISH)
    async with console() as user:
        await user.press("2")
        await user.see("+ a note", "-     return number + 2", "+     return number * 2", "whole run")
        await user.press("enter")
        await user.see("step 2", "notes.txt +1 −0")
        await user.press("down", "down", "enter")
        await user.see("step 2 · Enter", "number * 2")
        assert "a note" not in user.screen
        await user.press("c")
        await user.see("Copied")
        assert base64.b64decode(user.written[-1].split(";")[2][:-1]).startswith(b"diff --git a/numbers_lib.py")
        await user.press("3")
        await user.see("write notes.txt")
        await user.press("g", "enter")
        await user.see("step 1 · Enter", "+ a note")
        await user.press("h")
        await user.see("succeeded · REAL", "goalkeep diff")


async def test_the_cost_tab_names_the_step_that_bloated_the_context_and_an_agents_side_calls(fakes, console):
    steps = *step("ls"), *step("cat big.log", prompt=2_000, cached=1_000), *step(prompt=47_000, cached=2_000)
    fakes.run(*steps, reserved(), ev.SideCallAnswered("compact", Cost(Decimal("0.25"), 900)), STOPPED, agent="claude")
    async with console(SMALL) as user:
        await user.see("goal v1 · claude")
        await user.press("3")
        await user.see("side calls $0.25")
        assert "$0.26" in user.row("47.0k")
        await user.see("step 2 added the most to the context: 45.0k", "6% of prompts cached")
        assert "50%" in user.row("▲ shell cat big.log")


async def test_the_tools_tab_shows_each_record_and_its_terms(fakes, console):
    pay = {"name": "pay", "description": "Pay", "argv": ["pay"], "effect": ["is-paid"]}
    issue = pay | {"name": "issue", "requires": ["suite"], "irreversible": True, "trust_after": 3}
    lie = ev.ToolCalled(Call("1", "pay", {})), ev.ToolReturned("1", "pay", False, "", "", (), 1, "false_report")
    run = fakes.run(*lie, *lie, tools=[pay, issue])
    async with console() as user:
        await user.press("4", "z")
        await user.see("held back", "✘ suite", "irreversible; trusted once 3 approved calls take effect, 0 so far")
        assert user.row("quarantined").split()[1:5] == ["pay", "2", "2", "2"]
        fakes.add(run, checked(1))
        await user.see("asks you first", "✔ suite")


async def test_a_hundred_idle_cycles_are_one_row_and_ring_no_bell(fakes, console):
    matters = fakes.run(STOPPED, objective="The one that matters")
    watch = fakes.watch(ev.WatchTicked("waiting", 100, None, datetime.now(UTC) + timedelta(minutes=9, seconds=50)))
    cycles = [fakes.run(SUCCESS, watch=watch) for _ in range(99)]
    worked = fakes.run(*step(), SUCCESS, watch=watch)
    async with console() as user:
        await user.see("99 idle", "1 of 3", matters, f"✔ {worked}", "in 9 min", "100 cycles")
        fakes.run(SUCCESS, watch=watch)
        await user.see("100 idle")
        assert not user.app.bells
        await user.press("enter", "G", "enter")
        await user.see(f"▌✔ {cycles[0]}", f"cycle of {watch}")


async def test_the_keys_that_move(fakes, console):
    names = [fakes.run(STOPPED, objective=f"Run number {number}.") for number in range(50)][::-1]
    async with console() as user:
        for keys, index in (("j", 1), ("down", 2), ("k", 1), ("up", 0), ("G", 49), ("g", 0), ("pagedown", 16)):
            await user.press(keys)
            await user.see(f"▌■ {names[index]}", f"╭─ {names[index]}")
        panes = user.app.dashboard.panes
        evidence, timeline = panes.overview.evidence, panes.tabs.timeline
        for key, pane in (("tab", evidence), ("right", timeline), ("shift+tab", evidence), ("left", panes.runs)):
            await user.press(key)
            assert user.app.focused is pane
        for key, text in (("[", "is not finished"), ("[", "was stopped"), ("]", "is not finished")):
            await user.press(key)
            await user.see(text)


async def test_the_mouse(fakes, console):
    first, _ = fakes.run(*step("make it"), STOPPED), fakes.run(asking())
    async with console() as user:
        await user.click(first)
        await user.click("make it", times=2)
        await user.see("tool_called")
        await user.click("Esc close")
        await user.closed()
        await user.click("Tools")
        await user.see("calls  failed")
        await user.pilot._post_mouse_events([events.MouseScrollUp], offset=user.place(f"■ {first}"))
        await user.click("a approve")
        await user.click("n no")
        await user.closed()


async def test_a_small_terminal_shows_one_pane_at_a_time_beside_the_overview(fakes, console):
    fakes.run(*step("make it"))
    async with console(SMALL) as user:
        await user.see("Runs", "Evidence", "tries")
        assert "Timeline" not in user.screen
        await user.press("enter")
        await user.see("make it", "Evidence")
        assert "Runs" not in user.screen
        await user.press("z")
        await user.lose("Evidence")
        await user.press("escape")
        await user.see("make it", "Evidence")
        await user.press("escape")
        await user.see("Runs")


async def test_the_palette_runs_actions_finds_runs_and_says_why_an_action_is_off(fakes, console):
    sought, _ = fakes.run(SUCCESS, objective="Speed up the importer"), fakes.run()
    async with console() as user:
        await user.press(":")
        await user.type("appr")
        await user.see("The run has asked for nothing")
        await user.press("escape", "ctrl+p")
        await user.type("stop")
        await user.press("enter")
        await user.see("y stop it")
        await user.press("n", ":")
        await user.type("importer")
        await user.press("enter")
        await user.see(f"▌✔ {sought}")


async def test_the_help_lists_every_action(console):
    async with console((100, 56)) as user:
        await user.press("?")
        await user.see(*(action.about for action in KEYS.values()))
        await user.press("?")
        await user.closed()


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[3] / "docs" / "console.md").read_text(encoding="utf-8")
    assert [key for action in KEYS.values() for key in action.shown_keys if f"`{key}`" not in manual] == []


async def test_the_chosen_theme_is_remembered(console, monkeypatch):
    monkeypatch.delenv("COLORFGBG", raising=False)
    async with console() as user:
        assert user.app.current_theme.dark
        await user.press("t")
        await user.until((user.app.pool.home.state / "theme").exists)
    async with console() as user:
        assert not user.app.current_theme.dark


async def test_with_no_colour_every_cell_is_grey_and_status_and_cursor_still_show(fakes, console, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    run = fakes.run(asking())
    async with console() as user:
        await user.see(f"▌! {run} needs you")
        styles = [segment.style for strip in user.app.screen._compositor.render_strips() for segment in strip]
        assert all(len(set(style.color.get_truecolor())) == 1 for style in styles if style and style.color)


async def test_quitting_leaves_the_runs_going_and_says_so(project, fakes, console):
    run = fakes.run()
    async with console() as user:
        await user.press("q")
        await user.until(lambda: user.app.return_code == 0)
        assert farewell(user.app.dashboard.table).startswith(f"{run} goes on")
    assert project.show()["runner_pid"] == os.getpid()
