"""Tries an outside agent at no cost: a real run in a scratch repository and log, against a scripted server."""

from __future__ import annotations

import os
import socket
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.goal.contract import Goal
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.providers import PROVIDERS
from ...store.state.run import RunState
from ...store.text import count
from .. import runner
from ..files.branches.start import capture_start
from ..runtime import Runtime
from ..sandbox.environment import freeze_environment
from ..workers.outside.gateway.mcp import Mcp
from ..workers.outside.gateway.scripted import ToolCall, scripted_response
from ..workers.outside.gateway.server import Gateway, PendingRequest
from ..workers.outside.programs.base import STAND_IN_KEY
from ..workers.outside.programs.registry import find_program, require_bubblewrap
from .file import make_goal

RUN = "trial"
MARK = "the-agent-ran-this"
BUDGET = {"usd": 100, "minutes": 3, "steps": 5, "iterations": 1}


class Trial(NamedTuple):
    works: bool
    report: str


def try_agent(home: Home, agent: str) -> Trial:
    """Says whether the agent works. It raises what would be a run's start error, and needs and uses no key."""
    env = freeze_environment()
    program, executable = find_program(agent, home, env["PATH"])
    call = program.shell_call(f"echo {MARK} | tee proof")
    with tempfile.TemporaryDirectory(prefix="goalkeep-trial-") as folder, _scripted_providers(call):
        root = Path(folder).resolve()
        document = {"objective": "Say hello", "success_evidence": [{"file": "proof"}], "agent": agent, "review": False}
        goal = make_goal(document | {"budget": BUDGET}, root, _new_repository(root / "project"))
        require_bubblewrap(goal, home.settings())
        state, events = _run(Home(root / "state", home.config), goal, env)
    notes = [
        note for event in events if isinstance(event, ev.BaselineTaken) for note in event.notes_of("agent_version")
    ]
    works, finding = _verdict(state, events, is_known=call is not None)
    return Trial(works, "\n".join([f"{executable}: {finding}", *notes]))


def _run(home: Home, goal: Goal, env: dict[str, str]) -> tuple[RunState, list[ev.Event]]:
    with closing(Log(home)) as log:
        with capture_start(home, goal.workspace, ()) as point:
            launched = ev.Launched("bubblewrap", home.settings().prices_for(goal))
            log.append(RUN, ev.RunStarted(goal, env, starting_point=point), launched)
        journal = Journal(log, RUN)
        journal.start_clock()
        runner.run(Runtime(journal))
        return journal.state, [entry.event for entry in log.read(RUN)]


def _verdict(state: RunState, events: list[ev.Event], *, is_known: bool) -> tuple[bool, str]:
    """Whether it worked, and the words for that. Only an agent whose tools are known had to run a command."""
    assert state.ending
    requests = count(state.spent.steps, "request")
    if state.ending.status == "success" and any(isinstance(e, ev.ToolReturned) and MARK in e.text for e in events):
        return True, f"works. It made {requests} through the gateway, ran a command and exited 0."
    if not is_known and state.ending.status == "budget" and state.ending.reason in ("iterations", "steps"):
        ending = "exited 0" if state.claimed else "would have gone on"
        return True, f"works. It made {requests} through the gateway and {ending}. Its tools were not tried."
    if state.ending.status == "needs_human" or state.agent.last_output:
        return False, f"does not work. {state.ending.message}"
    output = next((event.output for event in reversed(events) if isinstance(event, ev.AgentExited)), "")
    return (
        False,
        f"does not work. It made {requests}, and did not report the command's result. Its last output:\n{output}",
    )


@contextmanager
def _scripted_providers(call: ToolCall | None) -> Generator[None]:
    """Points this process at a server of its own in place of every provider. The first reply makes the call."""

    def answer(held: PendingRequest) -> None:
        request = held.request
        held.response.set_result(scripted_response(request, "Hello.", None if request.results else call))

    with socket.create_server(("127.0.0.1", 0)) as listener, closing(Gateway([listener], Mcp([]), answer)):
        url, before = f"http://127.0.0.1:{listener.getsockname()[1]}", dict(os.environ)
        for provider in PROVIDERS:
            os.environ.update({provider.url_variable: url, provider.key_variables[0]: STAND_IN_KEY, "no_proxy": "*"})
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


def _new_repository(folder: Path) -> Path:
    folder.mkdir()
    (folder / "README").write_text("A scratch project.\n")
    identity = [("config", "user.name", "goalkeep"), ("config", "user.email", "goalkeep@localhost")]
    for arguments in [("init", "--template="), *identity, ("add", "README"), ("commit", "-m", "Start")]:
        env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", *arguments], cwd=folder, env=env, check=True, capture_output=True)
    return folder
