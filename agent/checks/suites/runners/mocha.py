"""mocha, whose events injected/mocha_listener.cjs writes down."""

from functools import partial

from .base import Runner
from .node import add_hook, read_lines, starts_program

MOCHA = Runner(starts_program("_?mocha"), add_hook, partial(read_lines, runner="mocha"))
