"""Commands that only look."""

from __future__ import annotations

import json
import platform
import shutil
import sqlite3
import sys

import click

from ...agent.models.loading import find_credentials
from ...agent.workspace.sandbox.confinement import NATIVE, sandbox_fault
from ...store.amounts import dollars
from ...store.audit import audit as audit_log
from ...store.errors import LogError, UserError
from ...store.prices import PRICES_DATED
from ...store.records import SandboxKind
from ...store.runs import Run, get_run, list_runs
from ...store.settings import Home
from ...store.tail import follow as follow_rows
from ...store.text import brief, count
from ...store.watches import is_halted, list_watches
from ..handover import gather
from ..handover_page import first_screen, markdown
from ..views import cost_note, evidence_count, status_label
from .common import Exit, example, json_option, open_log, open_run, run_argument, say, show, show_json
from .following import progress_line


@click.command(epilog=example("goalkeep ls", "goalkeep ls --json | jq '.[].status'"))
@json_option
def ls(as_json: bool) -> None:
    """List the runs, newest first."""
    log = open_log()
    runs = list_runs(log)
    if as_json:
        show_json([run.as_json() for run in runs])
        return
    if runs:
        show("\n".join([f"{'RUN':<8}{'STARTED':<13}{'STATUS':<25}{'MET':<6}{'SPENT':<10}OBJECTIVE", *map(_row, runs)]))
    else:
        say("No runs yet. `goalkeep demo` shows some, and `goalkeep run --help` says how to start yours.")
    for watch in list_watches(log):
        if watch.pid:
            say(f"Watch {watch.id} is live: {brief(watch.started.goal.objective, 60)}")


def _row(run: Run) -> str:
    summary = run.summary
    status = " ".join(filter(None, [*status_label(run), summary.ending and summary.ending.reason]))
    spent = dollars(run.spent.usd) + ("*" if cost_note(run) else "")
    started = f"{summary.started.astimezone():%b %d %H:%M}"
    note = f" (*{cost_note(run)})" if cost_note(run) else ""
    objective = brief(summary.goal.objective, 60)
    return f"{run.id:<8}{started:<13}{status:<25}{evidence_count(run):<6}{spent:<10}{objective}{note}"


@click.command("show", epilog=example("goalkeep show last --json"))
@run_argument
@json_option
def show_run(name: str, as_json: bool) -> None:
    """Show where a run stands."""
    log, run = open_run(name)
    if as_json:
        show_json(run.as_json())
    else:
        show(first_screen(run, gather(log, run)))


@click.command("log", epilog=example("goalkeep log last --follow"))
@run_argument
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the run has no runner.")
@json_option
def log_command(name: str, follow: bool, as_json: bool) -> None:
    """Print a run's events. With --json, one object a line."""
    log, run = open_run(name)
    for row in follow_rows(log, run.id, until=lambda: not follow or get_run(log, run.id).status != "running"):
        if as_json:
            click.echo(json.dumps(row._asdict() | {"data": json.loads(row.data)}))
        else:
            entry = row.entry()
            show(f"{entry.seq:>5} {entry.at.astimezone():%H:%M:%S} {progress_line(entry)}")


@click.command(epilog=example("goalkeep handover last > handover.md"))
@run_argument
@click.option("--format", "form", type=click.Choice(["md", "json"]), default="md", help="Markdown, or JSON.")
def handover(name: str, form: str) -> None:
    """Print what was asked, done and attempted, where it stopped, and how to go on."""
    log, run = open_run(name)
    gathered = gather(log, run)
    if form == "json":
        show_json(gathered.as_json(run))
    else:
        show(markdown(run, gathered))


@click.command(epilog=example("goalkeep audit"))
def audit() -> None:
    """Verify the log's hash chains. Exits 1 and names the first bad event if one is broken."""
    try:
        sound, fault = audit_log(open_log())
    except LogError as error:
        sound, fault = 0, str(error)
    if fault:
        say(f"The audit failed. {fault}")
        sys.exit(Exit.CRASHED)
    show(f"The log is sound: {count(sound, 'event')} verified.")


@click.command(epilog=example("goalkeep doctor"))
def doctor() -> None:
    """Report the paths, credentials, sandboxes and SQLite that goalkeep finds here."""
    home = Home.locate()
    kinds: list[SandboxKind] = ["bubblewrap", NATIVE]
    report = {
        "log": f"{home.log_file} ({_log_health()})",
        "settings": f"{home.settings_file} ({_settings_health(home)})",
        "credentials": f"from {source}" if (source := find_credentials()) else "none: set ANTHROPIC_API_KEY",
        **{
            f"sandbox {kind}": f"does not work: {sandbox_fault(kind)}" if sandbox_fault(kind) else "works"
            for kind in kinds
        },
        "git": shutil.which("git") or "not found: install it",
        "SQLite": sqlite3.sqlite_version,
        "Python": platform.python_version(),
        "prices": f"built-in table of {PRICES_DATED}",
    }
    show("\n".join(f"{name:<20}{finding}" for name, finding in report.items()))


def _log_health() -> str:
    try:
        log = open_log()
        return f"{count(len(list_runs(log)), 'run')}, {dollars(log.spent_today())} today{', halted' * is_halted(log)}"
    except LogError as error:
        return str(error)


def _settings_health(home: Home) -> str:
    try:
        settings = home.settings()
    except UserError as error:
        return str(error).removeprefix(f"{home.settings_file}: ")
    daily = "no daily cap" if settings.daily_usd is None else f"{dollars(settings.daily_usd)} a day"
    return (
        f"{daily}{', disabled' * (not settings.enabled)}"
        if home.settings_file.exists()
        else "absent, so the defaults hold"
    )


COMMANDS = [ls, show_run, log_command, handover, audit, doctor]
