"""Commands that examine goalkeep itself: its log, and the machine that it runs on."""

import platform
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from ...agent.goals.agent_trial import try_agent
from ...agent.models.access import find_credentials
from ...agent.sandbox.checkup import examine
from ...agent.sandbox.selection import BEST_FIRST, bubblewrap_remedy, sandbox_fault
from ...store.errors import LogError, UserError
from ...store.goal.contract import BUILT_IN_AGENT
from ...store.home import Home
from ...store.log.audit import audit as audit_log
from ...store.log.runs import list_runs
from ...store.log.watches import is_halted
from ...store.parsing.amounts import dollars
from ...store.prices import PRICES_DATED
from ...store.records import SandboxKind
from ...store.settings import Settings
from ...store.text import count, some
from .common import Exit, example, fail, open_log, show


@click.command(epilog=example("goalkeep audit"))
def audit() -> None:
    """Verify the log's hash chains. Exits 1 and names the first bad event if one is broken."""
    try:
        sound, fault = audit_log(open_log())
    except LogError as error:
        fail(f"The audit failed. {error}")
    if fault:
        fail(f"The audit failed. {fault}")
    show(f"The log is sound: {count(sound, 'event')} verified.")


@click.command(epilog=example("goalkeep doctor"))
@click.option("--agent", metavar="NAME", help="Try this outside agent against a scripted server instead, at no cost.")
def doctor(agent: str | None) -> None:
    """Report the paths, settings, credentials, sandboxes and SQLite that goalkeep finds here."""
    home = Home.locate()
    if agent not in (None, BUILT_IN_AGENT):
        _try_agent(home, agent)
        return
    snapshots = home.snapshots(str(Path.cwd()))
    credentials = find_credentials()
    report = {
        "log": f"{home.log_file} ({_log_health()})",
        "settings": f"{home.settings_file} ({_settings_health(home)})",
        "snapshots of here": snapshots if snapshots.exists() else "none",
        "credentials": f"from {credentials}" if credentials else "none: set ANTHROPIC_API_KEY",
        **{f"sandbox {kind}": f"\n{'':<20}".join(_sandbox_health(kind, home)) for kind in BEST_FIRST},
        "git": shutil.which("git") or "not found: install it",
        "SQLite": sqlite3.sqlite_version,
        "Python": platform.python_version(),
        "prices": f"built-in table of {PRICES_DATED}",
    }
    show("\n".join(f"{name:<20}{finding}" for name, finding in report.items()))


def _try_agent(home: Home, agent: str) -> None:

    try:
        works, report = try_agent(home, agent)
    except UserError as error:
        show(str(error))
        sys.exit(Exit.CRASHED)
    show(report)
    sys.exit(Exit.SUCCESS if works else Exit.CRASHED)


def _sandbox_health(kind: SandboxKind, home: Home) -> list[str]:
    fault = sandbox_fault(kind)
    if not fault:
        return ["works", *examine(kind, home.state)]
    return [f"does not work: {fault}", *([bubblewrap_remedy()] if kind == "bubblewrap" else [])]


def _log_health() -> str:
    try:
        log = open_log()
        halted = ", halted" if is_halted(log) else ""
        return f"{count(len(list_runs(log)), 'run')}, {dollars(log.spent_today())} today{halted}"
    except LogError as error:
        return str(error)


def _settings_health(home: Home) -> str:
    try:
        settings = home.settings()
    except UserError as error:
        return str(error).removeprefix(f"{home.settings_file}: ")
    if not home.settings_file.exists():
        return "absent, so the defaults hold"
    return "; ".join(_in_force(settings, home))


def _in_force(settings: Settings, home: Home) -> Iterator[str]:
    yield "no daily cap" if settings.daily_usd is None else f"{dollars(settings.daily_usd)} a day"
    if not settings.enabled:
        yield "disabled"
    if settings.sandbox != "auto":
        yield f"only {settings.sandbox}" + (", which does not work" if sandbox_fault(settings.sandbox) else "")
    if settings.notify:
        program = settings.notify[0]
        is_found = shutil.which(home.config / Path(program).expanduser() if "/" in program else program)
        yield f"notifies {program}" + ("" if is_found else ", which is not found")
    if settings.prices:
        yield f"prices for {some(list(settings.prices))}"
