"""Each fault gets a clear message, and the console outlives it."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest
from textual import events

from goalkeep.console.format.text import inert
from goalkeep.store import events as ev
from goalkeep.store.log.database import Log
from goalkeep.store.records import Call
from support.console_user import SMALL
from support.fake_runs import STOPPED, FakeRuns, asking, checked, step
from support.project import FINISH, MEND, eventually, shell

HOSTILE = "[/b] [@click=app.quit]x[/] [/tmp/x] $error \x1b]52;c;aGk=\x07\x1b[2J\x9b\u202e"
SHOWN = "[/b] [@click=app.quit]x[/]"


def tamper(project, *statements):
    with closing(sqlite3.connect(project.home.log_file, isolation_level=None)) as connection:
        for statement in statements:
            connection.execute(statement)


async def test_a_locked_log_is_named_and_opens_once_it_is_free(project, console):
    Log(project.home).close()
    with closing(sqlite3.connect(project.home.log_file, isolation_level=None)) as holder:
        holder.executescript("pragma locking_mode = exclusive; begin exclusive")
        async with console() as user:
            await user.see("locked")
            await user.press("?")
            await user.see("approve")
            await user.press("escape")
            holder.close()
            await user.see("No runs yet")
            await user.lose("locked")


async def test_a_damaged_log_is_named_and_a_new_one_is_taken_up(project, console):
    project.home.log_file.write_bytes(b"not SQLite at all" * 100)
    async with console() as user:
        await user.see("damaged:", "The log cannot be read")
        assert "No runs yet" not in user.screen
        project.home.log_file.unlink()
        await user.see("No runs yet")


async def test_a_log_from_a_newer_goalkeep_says_to_upgrade(project, console):
    Log(project.home).close()
    tamper(project, "insert into _sqlite_migrations (migration_set, name) values ('goalkeep', 'format_99')")
    async with console(SMALL) as user:
        await user.see("newer goalkeep", "Upgrade")


async def test_one_damaged_event_or_summary_hides_nothing_else(project, fakes, console):
    lost, kept = fakes.run(STOPPED), fakes.run(*step("make it"), STOPPED)
    tamper(
        project,
        "drop trigger events_never_change",
        "update events set data = '{' where kind = 'replied'",
        f"update runs set summary = '{{}}' where id = '{lost}'",
    )
    async with console() as user:
        await user.see(f"Run {lost} is left out", f"▌■ {kept}", "damaged", "make it")
        await user.press("3")
        await user.see("Event 4 of run")


async def test_a_log_that_is_deleted_under_the_console_is_not_shown_any_longer(project, fakes, console):
    fakes.run(STOPPED)
    async with console() as user:
        await user.see("stopped")
        for path in project.home.state.glob("events.db*"):
            path.unlink()
        await user.see("No runs yet")
        FakeRuns(Log(project.home), project.root).run(STOPPED, objective="In the new log")
        await user.see("In the new log")


async def test_settings_that_cannot_be_read_are_named(project, console):
    async with console() as user:
        project.configure("daily_usd = 20")
        await user.see("today $0.00 of $20.00")
        project.configure("daily_uds = 20")
        await user.see("daily_uds")


async def test_a_runner_that_dies_shows_as_crashed_and_can_be_resumed(project, console):
    project.start_playing(shell(project.nap), MEND, FINISH)
    eventually(project.nappers)
    async with console() as user:
        await user.see("● running")
        os.kill(project.show()["runner_pid"], signal.SIGKILL)
        await user.see("The runner died", "1 needs you")
        assert user.app.bells
        await user.press("r", "enter")
        await user.see("REAL")


async def test_a_watch_that_dies_needs_a_person(fakes, console):
    watch = fakes.watch(ev.WatchTicked("waiting", 1))
    async with console() as user:
        await user.see("watching")
        fakes.release(watch)
        await user.see("Its process is gone", "1 needs you")


async def test_lost_snapshots_are_named_in_the_diff(project, console):
    project.play(MEND, FINISH)
    shutil.rmtree(project.home.state / "snapshots")
    async with console() as user:
        await user.press("2")
        await user.see("cannot be read")


async def test_a_bug_in_one_view_is_named_and_the_console_goes_on(fakes, console, monkeypatch):
    fakes.run()
    monkeypatch.setattr("goalkeep.console.tui.tabs.handover.gather", lambda *_: 1 / 0)
    async with console() as user:
        await user.press("h")
        await user.see("A fault in goalkeep itself: ZeroDivisionError")
        await user.press("s")
        await user.see("y stop it")


async def test_a_tiny_terminal_says_so_and_approves_nothing_unseen(fakes, console):
    fakes.run(asking())
    async with console((40, 10)) as user:
        await user.see("too small: 40×10")
        await user.see("`goalkeep ls`")
        await user.press("a")
        assert not user.in_dialog
        for size in ((1, 1), (60, 18)):
            await user.pilot.resize_terminal(*size)
        await user.see("needs you", "Evidence")
        await user.press("a")
        await user.see("curl https://example.com")
        await user.pilot.resize_terminal(3, 3)
        await user.pilot.resize_terminal(*SMALL)
        await user.see("curl https://example.com", "y approve")


async def test_markup_and_escape_codes_stay_text_everywhere(fakes, console):
    tool = {"name": "pay", "description": HOSTILE, "argv": ["pay", HOSTILE]}
    run = fakes.run(
        *step(HOSTILE, said=HOSTILE, result=HOSTILE),
        ev.ToolCalled(Call("1", HOSTILE, {HOSTILE: HOSTILE})),
        checked(0.5, output=HOSTILE),
        ev.Alerted("repetition", 1, HOSTILE),
        objective=HOSTILE,
        tools=[tool],
    )
    async with console() as user:
        fakes.add(run, asking(HOSTILE))
        await user.see("needs you: approval")
        views = ["1", "k k enter", "3", "4", "5", "h", "escape tab enter", "a", "d", "e", "X", "R", "$", ": g o"]
        for keys in views:
            await user.press(*keys.split())
            await user.see(SHOWN)
            await user.lose("Loading")
            assert inert(user.screen) == user.screen
            if user.in_dialog:
                await user.press("escape")
        await user.press("/")
        user.app.post_message(events.Paste(HOSTILE))
        await user.see(f"/{SHOWN}"[:20])
        assert inert(user.screen) == user.screen
        assert user.app.return_code is None


async def test_no_text_in_the_handover_becomes_a_link(fakes, console, monkeypatch):
    fakes.run()
    links = "[a](https://example.com) ![b](c.png) <https://example.com> www.example.com \x1b[2J"
    monkeypatch.setattr("goalkeep.console.tui.tabs.handover.markdown", lambda *_: links)
    async with console() as user:
        await user.press("h")
        await user.see(inert(links))
        column, row = user.place("[a](")
        styles = [user.app.screen.get_style_at(column + offset, row) for offset in range(len(links))]
        assert [style for style in styles if "@click" in style.meta] == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [("a\x1b[2Jb", "a␛[2Jb"), ("a\r\nb\tc", "a\nb\tc"), ("rm\u202e\u200b", "rm<U+202E><U+200B>"), ("猫 é", "猫 é")],
)
def test_what_cannot_be_seen_is_made_visible(text, shown):
    assert inert(text) == shown
