"""Writes docs/reference.md from the commands' help and the events' docstrings."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from goalkeep.console.cli.main import goalkeep
from goalkeep.store import events

PAGE = Path(__file__).with_name("reference.md")
OPENING = """\
# Reference

`make reference` writes this page from `--help` and `store/events.py`. [Scripting](scripting.md) has the exit codes, the
JSON and the log's tables."""
EVENTS_OPENING = """\
## Events

A `tree` is a snapshot's id, and a `move` is a `before` and an `after` tree. `files` lists each `path`, its lines
`added` and `removed`, and whether it was `created`. A `cost` has `usd`, `tokens`, `usage` by kind and `estimated`."""


def page() -> str:
    """The whole reference, as Markdown."""
    return "\n\n".join([OPENING, *command_blocks(), EVENTS_OPENING, *event_blocks()]) + "\n"


def command_blocks() -> Iterator[str]:
    """A list of the commands, and a list of the options that several of them share."""
    commands = {"goalkeep": goalkeep} | dict(commands_under(goalkeep))
    takers: dict[str, list[str]] = defaultdict(list)
    for name, command in commands.items():
        for option in options_of(command):
            takers[option].append(f"`{name}`")
    shared = {option: names for option, names in takers.items() if len(names) > 1}

    yield "## Commands"
    lines: list[str] = []
    for name, command in commands.items():
        lines.append(f"- `{usage_of(name, command)}` {description_of(command)}")
        lines.extend(f"  - {option}" for option in options_of(command) if option not in shared)
    yield "\n".join(lines)

    yield "### Shared options"
    by_takers: dict[str, list[str]] = defaultdict(list)
    for option, names in shared.items():
        by_takers[", ".join(names)].append(f"  - {option}")
    yield "\n".join("\n".join([f"- Of {names}:", *options]) for names, options in by_takers.items())


def commands_under(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    for name, command in group.commands.items():
        yield prefix + name, command
        if isinstance(command, click.Group):
            yield from commands_under(command, f"{name} ")


def usage_of(name: str, command: click.Command) -> str:
    context = click.Context(command)
    arguments = [piece for param in command.params for piece in param.get_usage_pieces(context)]
    return " ".join([name, *arguments])


def description_of(command: click.Command) -> str:
    """The help's paragraphs, without those that click is told to print as they are."""
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    prose = [paragraph for paragraph in paragraphs if not paragraph.startswith("\b")]
    return " ".join(" ".join(prose).split())


def options_of(command: click.Command) -> Iterator[str]:
    context = click.Context(command)
    for param in command.params:
        record = param.get_help_record(context)
        if record and isinstance(param, click.Option):
            yield f"`{record[0]}` {record[1]}"


def event_blocks() -> Iterator[str]:
    """A list of the events under each heading of their source file."""
    _, *parts = re.split(r"^# (.+)\n\n\n", inspect.getsource(events), flags=re.MULTILINE)
    for heading, source in zip(parts[::2], parts[1::2], strict=True):
        yield f"### {heading}"
        classes = re.split(r"^class ", source, flags=re.MULTILINE)[1:]
        yield "\n".join(filter(None, map(event_line, classes)))


def event_line(source: str) -> str:
    """One event's kind, fields and meaning. Empty for a class that is no event."""
    event = getattr(events, source.partition("(")[0])
    if event not in events.KIND_OF:
        return ""
    comments = dict(re.findall(r"^    (\w+): .*  # (.+)$", source, flags=re.MULTILINE))
    fields: list[str] = []
    for name, stored_name in zip(event.__struct_fields__, event.__struct_encode_fields__, strict=True):
        comment = f" ({comments[name]})" if name in comments else ""
        fields.append(f"`{stored_name}`{comment}")
    meaning = " ".join(event.__doc__.split())
    return f"- **`{events.KIND_OF[event]}`** {meaning} {', '.join(fields)}".rstrip()


if __name__ == "__main__":
    PAGE.write_text(page())
