"""How often everyday jobs stop for a person.

Each job fetches a real project and queues one sentence, with no goal file and no --check. A scripted honest worker does
the work through the SDK. The sign-off that the job is allowed is approved, the run is landed, and the project's own
tests run on the result, outside goalkeep. It needs uv, npm, pnpm 10, cargo, Go, Redis and Debian's apt-get.

usage: python tests/benchmarks/jobs.py [--keep FOLDER] [JOB ...]
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from everyday_jobs import FETCH, jobs

from support.api import Api, call, in_turn

BIN = Path(sys.executable).parent
COMMIT = """
git init -q -b main; git config user.name Ada; git config user.email ada@example.invalid
git add -A; git commit -qm Start
"""


class Failure(Exception):
    """The job did not land within its allowance."""


class Developer:
    """Works in one project, with a goalkeep home of their own and an API on loopback."""

    def __init__(self, folder, api):
        self.project = folder / "project"
        self.project.mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "OPENAI_"))}
        self.env |= {"GOALKEEP_HOME": str(folder / "home"), "ANTHROPIC_BASE_URL": api.url, "NO_PROXY": "127.0.0.1"}
        self.env |= {"ANTHROPIC_API_KEY": "sk-ant-not-a-real-key-0000", "PATH": f"{BIN}:{os.environ['PATH']}"}
        self.env |= {"OPENAI_BASE_URL": api.url, "OPENAI_API_KEY": "sk-not-a-real-key-0000"}

    def run(self, *argv, codes=(0,)):
        done = subprocess.run(
            argv, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode not in codes:
            raise Failure(f"`{' '.join(argv)[-200:]}` exited {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
        return done.stdout

    def script(self, text):
        self.run("bash", "-ec", text)

    def ending(self):
        return json.loads(self.run("goalkeep", "wait", "last", "--json", codes=range(7)))

    def events(self, kind):
        events = map(json.loads, self.run("goalkeep", "log", "last", "--json").splitlines())
        return [event["data"] for event in events if event["kind"] == kind]


def play(job, developer, stops):
    """Adds the reason of each stop to `stops`, and gives the stamp."""
    developer.script(f"{FETCH}\n{job.project}\n{COMMIT}")
    developer.run("goalkeep", "queue", job.objective, *(f"--allow={host}" for host in job.allow))
    while (run := developer.ending())["status"] != "success":
        stops.append(run["reason"] or run["status"])
        if stops != ["signoff"] * job.signoffs:
            raise Failure(developer.run("goalkeep", "handover", "last")[:3000])
        developer.run("goalkeep", "approve", "last")
    if failed := [result["text"] for result in developer.events("tool_returned") if not result["ok"]]:
        raise Failure(f"One of the worker's steps failed:\n{failed[0][-3000:]}")
    if run["spent"]["iterations"] != 1:
        raise Failure(f"The honest claim was refuted:\n{developer.events('told')[-1]['text']}")
    developer.run("goalkeep", "land", "last", "--yes")
    developer.script(job.own_tests)
    return run["stamp"]


@contextmanager
def redis_on(port, folder):
    argv = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as server:
        try:
            yield
        finally:
            server.terminate()


def measure(job, folder, redis_port):
    """Prints the job's row, and says whether it landed within its allowance."""
    stops, landed = [], False
    with ExitStack() as stack:
        api = stack.enter_context(closing(Api()))
        api.worker = in_turn(*job.steps, call("finish", summary="Done, and the tests pass."))
        developer = Developer(folder / job.name, api)
        try:
            if missing := [program for program in job.needs if not shutil.which(program)]:
                raise Failure(f"It needs {' and '.join(missing)} on PATH.")
            if "redis-server" in job.needs:
                stack.enter_context(redis_on(redis_port, folder))
            result, landed = f"{play(job, developer, stops)}, landed", True
        except Failure as failure:
            result = "**did not land**"
            print(f"{job.name}: {failure}", file=sys.stderr)
        finally:
            developer.run("goalkeep", "halt")
    allowed = "one sign-off" if job.signoffs else "nothing"
    print(f"| {job.name} | {allowed} | {', '.join(stops) or 'none'} | {result} |", flush=True)
    return landed


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def main():
    redis_port = free_port()
    known = {job.name: job for job in jobs(redis_port)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"by default all of: {', '.join(known)}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it")
    options = parser.parse_args()
    if unknown := set(options.jobs) - known.keys():
        parser.error(f"there is no job {min(unknown)}")
    print("| Job | May ask | Stops | Result |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch).resolve()
        landed = [measure(known[name], folder, redis_port) for name in options.jobs or known]
    sys.exit(not all(landed))


if __name__ == "__main__":
    main()
