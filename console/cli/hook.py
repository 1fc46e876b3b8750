"""The command that the user's own agent runs when it stops, and the one that sets that up."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import click
import msgspec

from ...agent.goals.reading import GoalReader
from ...agent.hook import installing
from ...agent.hook.answering import Event, Hook, tell_user
from ...store.errors import UserError
from ...store.home import Home
from ...store.records import Json
from .common import example, say
from .goal_options import change_options, goal_options, goal_reader


class _NeverBlocking(click.Group):
    """A usage error exits 2, and an agent takes that for a block. So the user is told of it in the hook's own way."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _misused(error)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        try:
            return super().resolve_command(ctx, args)
        except click.UsageError as error:
            _misused(error)


def _misused(error: click.UsageError) -> NoReturn:
    if sys.stdin.isatty():
        raise error
    _reply(tell_user(f"The hook's command is wrong, so nothing was judged. {error.format_message()}"))


def _reply(answer: Json) -> NoReturn:
    if answer:
        click.echo(json.dumps(answer))
    sys.exit(0)


@click.group(cls=_NeverBlocking, invoke_without_command=True, epilog=example("goalkeep hook install claude"))
@change_options(review=False, base="the session's start")
@goal_options
@click.pass_context
def hook(context: click.Context, base: str | None, objective: str | None, review: bool, **given: Any) -> None:
    """Verify the work of your own Claude Code or Codex whenever it stops.

    The agent runs this, with its JSON on stdin. Only a refuted change blocks it.
    """
    if context.invoked_subcommand:
        if review or base or objective or any(given.values()):
            raise UserError("`hook install` takes no options. Add them to its commands in the agent's settings.")
        return
    if sys.stdin.isatty():
        raise UserError("An agent runs this command. `goalkeep hook install claude`, or `codex`, sets that up.")
    try:
        event = msgspec.json.decode(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"), type=Event)
        home = Home.locate()
        make_reader = partial(_reader, home, given)
        answer = Hook(home, make_reader, context.params, base, objective, review).answer(event)
    except msgspec.DecodeError as error:
        answer = tell_user(f"The hook's input is not an agent's JSON, so nothing was judged: {error}")
    except (UserError, OSError) as error:
        answer = tell_user(f"This session's changes were not judged. {error}")
    except Exception as error:
        answer = tell_user(f"This session's changes were not judged, for a fault of goalkeep's own: {error!r}")
    _reply(answer)


def _reader(home: Home, given: dict[str, Any]) -> GoalReader:
    return goal_reader(home.settings(), **given)


@hook.command(epilog=example("goalkeep hook install codex"))
@click.argument("name", metavar="claude|codex", type=click.Choice(list(installing.AGENTS)))
def install(name: str) -> None:
    """Add the hook to your own settings for that agent."""
    agent = installing.AGENTS[name]
    file = agent.settings_file
    is_new = installing.install(file, Path(sys.argv[0]).absolute())
    events = " and ".join(installing.EVENTS)
    say(f"The hook is {'now' if is_new else 'already'} in {file}, under {events}. It starts with the next session.")
    say(f"To take it out, delete the two `goalkeep hook` entries there. {agent.last_step}".rstrip())
