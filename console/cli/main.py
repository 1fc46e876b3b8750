"""The `goalkeep` command. Each group of commands has a module of its own."""

import io
import os
import sys
from collections import UserDict
from pkgutil import resolve_name
from typing import Any, NoReturn

import click

from ...store.errors import UserError
from .common import Exit, example, on_a_terminal, open_console, say

# Where each command is, as `module:function`.
SECTIONS = {
    "Write a goal": {"init": "goals:init", "lint": "goals:lint", "estimate": "goals:estimate"},
    "Run it": {
        "run": "runs:run",
        "wait": "runs:wait",
        "queue": "queueing:queue",
        "retry": "queueing:retry",
        "demo": "demo:demo",
        "watch": "watch:watch",
        "stop": "runs:stop",
        "halt": "runs:halt",
    },
    "Judge work done elsewhere": {"verify": "verifying:verify", "hook": "hook:hook"},
    "Look": {
        "ls": "reports:ls",
        "show": "reports:show_run",
        "log": "reports:log_command",
        "handover": "reports:handover",
        "audit": "checkups:audit",
        "doctor": "checkups:doctor",
    },
    "Take the result": {"diff": "history:diff", "land": "landing:land", "dismiss": "landing:dismiss"},
    "Answer a run": {
        "tell": "answers:tell",
        "approve": "answers:approve",
        "deny": "answers:deny",
        "resume": "answers:resume",
        "replan": "answers:replan",
    },
    "Go back": {"rewind": "history:rewind", "forget": "history:forget"},
}


class _Commands(UserDict[str, Any]):
    """The commands by name. Each is imported when it is looked up, so that none pays for what another needs."""

    def __getitem__(self, name: str) -> click.Command:
        return resolve_name(f"goalkeep.console.cli.{self.data[name]}")


class _Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:<8}", self.commands[name].get_short_help_str(120)) for name in names])


@click.group(
    cls=_Sectioned,
    commands=_Commands({name: place for section in SECTIONS.values() for name, place in section.items()}),
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example(
        "goalkeep demo night",
        "goalkeep queue TODO.md --usd 3 --total-usd 20",
        'goalkeep run "Fix the parser" --check "pytest -q" --usd 0.50',
    ),
)
@click.option("--readonly", is_flag=True, help="Open the console with every action that changes something turned off.")
@click.version_option(package_name="goalkeep", message="%(package)s %(version)s")
@click.pass_context
def goalkeep(context: click.Context, readonly: bool) -> None:
    """Give a coding agent a goal and walk away. With no command, opens the console.

    RUN is a run's id, a unique prefix of it, or `last`.

    \b
    For completion, put this in your shell's startup file (or zsh_source, or fish_source):
      eval "$(_GOALKEEP_COMPLETE=bash_source goalkeep)"
    """
    if context.invoked_subcommand:
        if readonly:
            raise click.UsageError("--readonly is for the console, and takes no command.")
    elif on_a_terminal():
        open_console(readonly=readonly)
    else:
        raise UserError(
            "The console needs a terminal that can move its cursor. "
            "`goalkeep ls` lists the runs, and `goalkeep --help` the commands."
        )


def _restart_in_utf8() -> NoReturn:
    """Runs this command again in Python's UTF-8 mode, which the runners inherit. The terminal keeps its encoding.

    Otherwise the locale would decide how a model's commands and file names are written.
    """
    env = {"PYTHONIOENCODING": sys.getfilesystemencoding(), **os.environ, "PYTHONUTF8": "1"}
    arguments = [_in_utf8(argument) for argument in sys.orig_argv[1:]]
    os.execve(sys.executable, [sys.executable, "-X", "utf8", *arguments], env)


def _in_utf8(argument: str) -> bytes:
    """An argument that was typed in the locale's encoding. A path, and what is UTF-8 already, keep their bytes."""
    typed = os.fsencode(argument)
    is_utf8 = typed.decode(errors="replace").encode() == typed
    if is_utf8 or os.path.lexists(typed):
        return typed
    return argument.encode(errors="surrogateescape")


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        _restart_in_utf8()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A locale may have no ✔.
        sys.stdout.reconfigure(errors="backslashreplace")  # pyright: ignore[reportUnknownMemberType]
    try:
        goalkeep(prog_name="goalkeep")
    except (UserError, OSError) as error:
        say(f"goalkeep: {error}")
        sys.exit(Exit.CANNOT)


if __name__ == "__main__":
    main()
