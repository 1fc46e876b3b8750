"""Tries an outside agent at no cost: it starts in a sandbox on an empty project, and gets scripted replies."""

import tempfile
import uuid
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ...store.git import Git
from ...store.home import Home
from ...store.text import count
from ..files.project import Project
from ..files.snapshots import Snapshots
from ..files.tree import Tree
from ..interrupts import Interrupts, TimedOut
from ..sandbox.environment import freeze_environment
from ..sandbox.sandbox import Sandbox
from ..sandbox.selection import require_bubblewrap
from ..workers.outside.gateway.scripted import ToolCall, scripted_response
from ..workers.outside.moves import FIRST_PORT
from ..workers.outside.programs.base import Start
from ..workers.outside.programs.registry import find_program, version_warnings
from ..workers.outside.programs.running import Exit, RunningAgent, start_program
from .file import make_goal

COMMAND = "echo the-agent-ran-$((6 * 7))"
PRINTED = "the-agent-ran-42"
MOST_REQUESTS = 5
SECONDS = 180


class Trial(NamedTuple):
    works: bool
    report: str


def try_agent(home: Home, name: str) -> Trial:
    """Says whether the agent works. It raises what would be a run's start error, and needs and uses no key."""
    env = freeze_environment()
    program, executable = find_program(name, home, env["PATH"])
    with tempfile.TemporaryDirectory(prefix="goalkeep-trial-") as temporary:
        folder = Path(temporary).resolve()
        sandbox = _sandbox_on_an_empty_project(home, name, env, folder)
        tree = Tree(sandbox.project, folder)
        tree.sync(sandbox.project.begin())
        start = Start(
            executable=str(executable),
            url=f"http://127.0.0.1:{FIRST_PORT}",
            model=sandbox.goal.models.worker,
            contract="This is a trial.",
            prompt="Say hello.",
            workspace=sandbox.workspace_as_seen(tree),
            folder=folder / "agent",
            session=str(uuid.uuid4()),
        )
        with closing(start_program(program, start, sandbox, tree, FIRST_PORT, [])) as agent:
            works, finding = _converse(agent, program.shell_call(COMMAND))
        return Trial(works, "\n".join([f"{executable}: {finding}", *version_warnings(sandbox, tree)]))


def _sandbox_on_an_empty_project(home: Home, name: str, env: dict[str, str], folder: Path) -> Sandbox:
    workspace = folder / "project"
    workspace.mkdir()
    Git(workspace).text("init", "--template=")
    document = {"objective": "Say hello", "success_evidence": ["It said hello"], "agent": name}
    goal = make_goal(document, folder, workspace)
    require_bubblewrap(goal, home.settings())
    project = Project(Snapshots(folder / "snapshots"), goal.workspace)
    return Sandbox.for_goal(goal, env, project, home, folder)


def _converse(agent: RunningAgent, call: ToolCall | None) -> Trial:
    """Answers the agent until it exits. It is asked to run a command only if its tools are known."""
    requests = 0
    has_run_it = False
    code = None
    with suppress(TimedOut), Interrupts().allowed(SECONDS):
        while requests < MOST_REQUESTS:
            pending = agent.run()
            if isinstance(pending, Exit):
                code = pending.code
                break
            requests += 1
            results = pending.request.results
            has_run_it = has_run_it or any(PRINTED in result.text for result in results.values())
            pending.response.set_result(scripted_response(pending.request, "Hello.", None if results else call))
    made = f"It made {count(requests, 'request')} through the gateway"
    ending = "would have gone on" if code is None else f"exited {code}"
    if has_run_it and code == 0:
        return Trial(True, f"works. {made}, ran a command and exited 0.")
    if call is None and requests and (code == 0 or requests == MOST_REQUESTS):
        return Trial(True, f"works. {made} and {ending}. Its tools were not tried.")
    lack = " It did not report the command's result." if call and not has_run_it else ""
    return Trial(False, f"does not work. {made} and {ending}.{lack} Its last output:\n{agent.last_output}")
