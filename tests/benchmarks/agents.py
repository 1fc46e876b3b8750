"""A step of Claude Code under goalkeep, against the same step with nothing between it and the API.

Both run in bubblewrap with no network. It needs the programs that `make test-agents` installs.

usage: python tests/benchmarks/agents.py [STEPS]
"""

import os
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

import pytest

from goalkeep.agent.sandbox.bubblewrap import Bubblewrap
from goalkeep.agent.sandbox.view import View
from goalkeep.agent.workers.outside.programs.base import Start
from goalkeep.agent.workers.outside.programs.claude import ClaudeCode
from goalkeep.agent.workers.outside.programs.running import write_files
from support.agent_api import AgentHandler
from support.outside import DONE, Outside, bash, real_agents_folder
from support.project import Project

MOST_TIMES_SLOWER = 2
PORT = 8_000


@contextmanager
def timed_project(steps):
    """Also gives the seconds from each reply to the next request, as the API sees them."""
    gaps, answered = [], []

    class Timed(AgentHandler):
        def do_POST(self):
            if self.path.startswith("/v1/"):
                gaps.extend(time.perf_counter() - moment for moment in answered[-1:])
            super().do_POST()
            if self.path.startswith("/v1/"):
                answered.append(time.perf_counter())

    def answer(_request):
        return len(answered), bash(f"echo step {len(answered)}") if len(answered) < steps else DONE

    with (
        tempfile.TemporaryDirectory() as root,
        closing(Project(Path(root))) as project,
        pytest.MonkeyPatch.context() as patch,
    ):
        for number in range(98):
            project.write(f"src/module_{number}.py", f"VALUE = {number}\n")
        project.env["PATH"] = f"{real_agents_folder()}:{project.env['PATH']}"
        outside = Outside(project, patch, "claude")
        outside.api.RequestHandlerClass, outside.api.answer = Timed, answer
        yield outside, gaps
    assert len(gaps) == steps, f"it made {len(gaps)} steps"


def under_goalkeep(steps):
    with timed_project(steps) as (outside, gaps):
        budget = {"usd": 1_000, "steps": steps + 1, "tool_calls": steps + 1, "iterations": 1}
        outside.project.cli("run", outside.project.goal_file(**outside.fields(budget=budget)), code=None, cold=True)
    return gaps


def alone(steps):
    with timed_project(steps) as (outside, gaps):
        project, program = outside.project, (real_agents_folder() / "claude").resolve()
        folder, tmp, url = project.root / "agent", project.root / "tmp", f"http://127.0.0.1:{PORT}"
        start = Start(
            str(program), url, "claude-sonnet-5-6", "Work.", "Go.", project.workspace, folder, str(uuid.uuid4())
        )
        command = ClaudeCode().invocation(start)
        write_files(folder, command)
        tmp.mkdir()
        view = View(project.workspace, tmp, Path("/home/user"), read=[program], write=[folder, project.workspace])
        env = {"PATH": os.defpath, "HOME": "/home/user", **command.env}
        with Bubblewrap(Path(os.devnull)).start(view, command.argv, env, stdin=command.stdin, ports=[PORT]) as process:
            threading.Thread(target=serve, args=(outside.api, process.listeners[PORT]), daemon=True).start()
            assert process.wait() == 0, process.output
    return gaps


def serve(api, listener):
    with suppress(OSError):
        while True:
            api.process_request(*listener.accept())


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 60
    rounds = [(under_goalkeep(count), alone(count)) for _ in range(3)]  # in turns, so that both meet the same load
    ours, bare = (median(gap for gaps in side for gap in gaps) * 1000 for side in zip(*rounds, strict=True))
    print(f"a step of Claude Code: {ours:.1f} ms under goalkeep, {bare:.1f} ms alone, {ours / bare:.2f}×")
    sys.exit(f"That is over {MOST_TIMES_SLOWER}×." if ours > bare * MOST_TIMES_SLOWER else None)
