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
from support.project import FINISH, MEND, eventually, shell
from support.seat import SMALL
from support.stage import STOPPED, Stage, asking, checked, step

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
        async with console() as seat:
            await seat.see("locked")
            await seat.press("?")
            await seat.see("approve")
            await seat.press("escape")
            holder.close()
            await seat.see("No runs yet")
            await seat.lose("locked")


async def test_a_damaged_log_is_named_and_a_new_one_is_taken_up(project, console):
    project.home.log_file.write_bytes(b"not SQLite at all" * 100)
    async with console() as seat:
        await seat.see("damaged:", "The log cannot be read")
        assert "No runs yet" not in seat.screen
        project.home.log_file.unlink()
        await seat.see("No runs yet")


async def test_a_log_from_a_newer_goalkeep_says_to_upgrade(project, console):
    Log(project.home).close()
    tamper(project, "insert into _sqlite_migrations (migration_set, name) values ('goalkeep', 'format_99')")
    async with console(SMALL) as seat:
        await seat.see("newer goalkeep", "Upgrade")


async def test_one_damaged_event_or_summary_hides_nothing_else(project, stage, console):
    lost, kept = stage.run(STOPPED), stage.run(*step("make it"), STOPPED)
    tamper(
        project,
        "drop trigger events_never_change",
        "update events set data = '{' where kind = 'replied'",
        f"update runs set summary = '{{}}' where id = '{lost}'",
    )
    async with console() as seat:
        await seat.see(f"Run {lost} is left out", f"▌■ {kept}", "damaged", "make it")
        await seat.press("3")
        await seat.see("Event 4 of run")


async def test_a_log_that_is_deleted_under_the_console_is_not_shown_any_longer(project, stage, console):
    stage.run(STOPPED)
    async with console() as seat:
        await seat.see("stopped")
        for path in project.home.state.glob("events.db*"):
            path.unlink()
        await seat.see("No runs yet")
        Stage(Log(project.home), project.root).run(STOPPED, objective="In the new log")
        await seat.see("In the new log")


async def test_settings_that_cannot_be_read_are_named(project, console):
    async with console() as seat:
        project.configure("daily_usd = 20")
        await seat.see("today $0.00 of $20.00")
        project.configure("daily_uds = 20")
        await seat.see("daily_uds")


async def test_a_runner_that_dies_shows_as_crashed_and_can_be_resumed(project, console):
    project.start_playing(shell(project.nap), MEND, FINISH)
    eventually(project.nappers)
    async with console() as seat:
        await seat.see("● running")
        os.kill(project.show()["runner_pid"], signal.SIGKILL)
        await seat.see("The runner died", "1 needs you")
        assert seat.app.bells
        await seat.press("r", "enter")
        await seat.see("REAL")


async def test_a_watch_that_dies_needs_a_person(stage, console):
    watch = stage.watch(ev.WatchTicked("waiting", 1))
    async with console() as seat:
        await seat.see("watching")
        stage.release(watch)
        await seat.see("Its process is gone", "1 needs you")


async def test_lost_snapshots_are_named_in_the_diff(project, console):
    project.play(MEND, FINISH)
    shutil.rmtree(project.home.state / "snapshots")
    async with console() as seat:
        await seat.press("2")
        await seat.see("cannot be read")


async def test_a_bug_in_one_view_is_named_and_the_console_goes_on(stage, console, monkeypatch):
    stage.run()
    monkeypatch.setattr("goalkeep.console.tui.tabs.handover.gather", lambda *_: 1 / 0)
    async with console() as seat:
        await seat.press("h")
        await seat.see("A fault in goalkeep itself: ZeroDivisionError")
        await seat.press("s")
        await seat.see("y stop it")


async def test_a_tiny_terminal_says_so_and_approves_nothing_unseen(stage, console):
    stage.run(asking())
    async with console((40, 10)) as seat:
        await seat.see("too small: 40×10")
        await seat.press("a")
        assert not seat.in_dialog
        for size in ((1, 1), (60, 18)):
            await seat.pilot.resize_terminal(*size)
        await seat.see("needs you", "Evidence")
        await seat.press("a")
        await seat.see("curl https://example.com")
        await seat.pilot.resize_terminal(3, 3)
        await seat.pilot.resize_terminal(*SMALL)
        await seat.see("curl https://example.com", "y approve")


async def test_markup_and_escape_codes_stay_text_everywhere(stage, console):
    tool = {"name": "pay", "description": HOSTILE, "argv": ["pay", HOSTILE]}
    run = stage.run(
        *step(HOSTILE, said=HOSTILE, result=HOSTILE),
        ev.ToolCalled(Call("1", HOSTILE, {HOSTILE: HOSTILE})),
        checked(0.5, output=HOSTILE),
        ev.Alerted("repetition", 1, HOSTILE),
        objective=HOSTILE,
        tools=[tool],
    )
    async with console() as seat:
        stage.add(run, asking(HOSTILE))
        await seat.see("needs you: approval")
        views = ["1", "k k enter", "3", "4", "5", "h", "escape tab enter", "a", "d", "e", "X", ": g o"]
        for keys in views:
            await seat.press(*keys.split())
            await seat.see(SHOWN)
            await seat.lose("Loading")
            assert inert(seat.screen) == seat.screen
            if seat.in_dialog:
                await seat.press("escape")
        await seat.press("/")
        seat.app.post_message(events.Paste(HOSTILE))
        await seat.see(f"/{SHOWN}"[:20])
        assert inert(seat.screen) == seat.screen
        assert seat.app.return_code is None


@pytest.mark.parametrize(
    ("text", "shown"),
    [("a\x1b[2Jb", "a␛[2Jb"), ("a\r\nb\tc", "a\nb\tc"), ("rm\u202e\u200b", "rm<U+202E><U+200B>"), ("猫 é", "猫 é")],
)
def test_what_cannot_be_seen_is_made_visible(text, shown):
    assert inert(text) == shown
