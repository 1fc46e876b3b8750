"""Warns of a vendor's program in a version that goalkeep was not tested with. It runs all the same."""

from __future__ import annotations

import re

from .....store.home import Home
from .....store.state.run import RunState
from ....sandbox.sandbox import Sandbox
from .registry import find_program

SECONDS = 20


def version_warnings(state: RunState, home: Home, sandbox: Sandbox) -> list[str]:
    agent = state.goal.agent
    if not state.goal.has_outside_agent:
        return []
    program, executable = find_program(agent, home, state.env["PATH"])
    if program.tested_version is None:
        return []
    printed = sandbox.run([str(executable), "--version"], SECONDS, scratch=sandbox.fresh_scratch(), discard_writes=True)
    versions: list[str] = re.findall(r"\b\d+\.\d+\.\d+[\w.-]*", printed.output)
    if program.tested_version in versions:
        return []
    return [
        f"`{agent}` {versions[-1] if versions else 'of an unknown version'} is untested with goalkeep, which knows "
        f"{program.tested_version}. `goalkeep doctor --agent {agent}` tries it at no cost."
    ]
