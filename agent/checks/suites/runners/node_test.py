"""`node --test`, which is given injected/node_reporter.cjs beside its own reporter."""

from functools import partial

from .....store.parsing.shell import Command
from .base import Runner
from .node import add_hook, read_lines


def _starts(command: Command) -> bool:
    return command.runs("node|nodejs|tsx") and "--test" in command.arguments


NODE_TEST = Runner(_starts, add_hook, partial(read_lines, runner="node"))
