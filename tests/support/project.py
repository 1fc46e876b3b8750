"""A developer's project with a bug in it, a goalkeep home of its own, and an API on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

import psutil
import pytest

from goalkeep.agent.control.answers import resume
from goalkeep.agent.control.launch import confirm_start, start_run
from goalkeep.agent.control.stopping import halt
from goalkeep.agent.goals.file import make_goal
from goalkeep.store.errors import UserError
from goalkeep.store.home import Home
from goalkeep.store.log.database import Log
from goalkeep.store.log.locks import wait_until
from goalkeep.store.log.runs import find_run, runner_of

from .api import RATES, Api, call, in_turn
from .in_process import spawn_no_runners
from .scripted_runs import play_here
from .warm import Process, run_command

BIN = Path(sys.executable).parent


def path_with(*programs):
    """A PATH with goalkeep's environment, the system, and the folders of these programs."""
    folders = {str(Path(found).parent) for found in map(shutil.which, programs) if found} | {"/usr/bin", "/bin"}
    return os.pathsep.join(dict.fromkeys([str(BIN), *(folder for folder in os.get_exec_path() if folder in folders)]))


# Each run searches PATH and the home folder for toolchains, and mounts what it finds. Few tests need any.
BASIC_PROGRAMS = ("git", "bwrap", "tmux", "make", "cc")
BARE_USER = {"PATH": path_with(*BASIC_PROGRAMS), "HOME": "/home/nobody"}
DEVELOPER = {"PATH": path_with(*BASIC_PROGRAMS, "node", "npm", "pnpm", "cargo", "go", "uv"), "HOME": str(Path.home())}
KEY = "sk-ant-test-not-a-real-key-0000"
MODELS = ("claude-sonnet-5-6", "claude-haiku-5-5", "claude-opus-5-6")

BROKEN = "def double(number):\n    return number + 2\n"
MENDED = "def double(number):\n    return number * 2\n"
TESTS = """\
from numbers_lib import double


def test_two():
    assert double(2) == 4


def test_five():
    assert double(5) == 10
"""

# Evidence. GREP takes milliseconds and SUITE about half a second, so use SUITE only where the tests matter.
GREP = {"id": "doubles", "run": "grep -qF 'number * 2' numbers_lib.py"}
SUITE = {"id": "suite", "tests": "python -m pytest -q"}

LOOK = call("read", path="numbers_lib.py")
MEND = call("write", path="numbers_lib.py", content=MENDED)
FINISH = call("finish", summary="It doubles now.")
GIVE_UP = call("escalate", kind="impossible", message="The constraint on the API rules it out.")


def shell(command, **arguments):
    return call("shell", command=command, **arguments)


def eventually(condition, seconds=60):
    """The condition's value, once it is true."""
    assert wait_until(condition, seconds, interval=0.02), f"still not so after {seconds} s"
    return condition()


def _run_cold(arguments, cwd, env):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 150}
    return subprocess.run([BIN / "goalkeep", *arguments], cwd=cwd, env=env, **options)


def run_warm(arguments, cwd, env, stdin=None):
    with Path(os.devnull).open() as nothing, TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        code = Process(run_command, arguments, env=env, cwd=cwd, files=(stdin or nothing, stdout, stderr)).wait()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(arguments, code, stdout.read(), stderr.read())


class Project:
    """Runs are real either way. `play` is the cheap way: it scripts the models, and runs in the test's own process.
    `run` goes through the command, a runner's process and the SDK to `api`. Both take answers for the worker, of which
    the last repeats. Their keywords are the goal's.
    """

    def __init__(self, root):
        self.root, self.workspace = root.resolve(), root.resolve() / "a project"
        self.home = Home.at(root / "home")
        self.home.state.mkdir(mode=0o700)
        self.api = Api()
        self.env = {
            **DEVELOPER,
            "PYTHONPATH": str(Path(__file__).with_name("quick_pytest")),
            "GOALKEEP_HOME": str(self.home.state),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.api.url,
            "OPENAI_API_KEY": "sk-test-not-a-real-key-0000",
            "OPENAI_BASE_URL": self.api.url,
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.root}/no-bus",  # so that no run keeps this machine awake
            "NO_PROXY": "127.0.0.1,localhost",
        }
        self.configure()
        self.write("numbers_lib.py", BROKEN)
        self.write("tests/test_numbers.py", TESTS)

    @cached_property
    def log(self):
        return Log(self.home)

    def configure(self, settings=""):
        rates = "".join(f"{kind} = {rate}\n" for kind, rate in RATES.items())
        self.home.settings_file.write_text(settings + "".join(f'\n[prices."{model}"]\n{rates}' for model in MODELS))

    def write(self, path, content):
        file = self.workspace / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self.workspace / path).read_bytes().decode()

    def has(self, path):
        return (self.workspace / path).exists()

    def in_copy(self, path, run="last"):
        """Where a file is in a run's private copy, for a test that talks to a command while it runs."""
        return self.home.run_folder(find_run(self.log, run).summary.trees_owner) / "copy" / path

    def document(self, evidence=(GREP,), **fields):
        return {"objective": "Make double() double", "success_evidence": list(evidence), **fields}

    def goal(self, **fields):
        return make_goal(self.document(**fields), self.root, self.workspace)

    def goal_file(self, **fields):
        file = self.root / "goal.json"
        file.write_text(json.dumps(self.document(**fields)))
        return str(file)

    def start_playing(self, *answers, judgements=(), pause=0, **fields):
        turns = [{"text": answer.text, "calls": answer.calls} for answer in answers]
        script = {"turns": turns, "judgements": list(judgements), "pause": pause}
        return start_run(self.log, self.goal(**fields), script=script)

    def play(self, *answers, **fields):
        with pytest.MonkeyPatch.context() as patch:
            spawn_no_runners(patch)
            run = self.start_playing(*answers, **fields)
        play_here(self, run)
        confirm_start(self.log, run)
        return self.show(run)

    def play_in_a_runner(self, *answers, **fields):
        """As `play`, for a test about the runner's own process."""
        return self.ended(self.start_playing(*answers, **fields))

    def launch(self, *answers, **fields):
        """As `start`, without the command."""
        self.api.worker = in_turn(*answers) if answers else self.api.worker
        return start_run(self.log, self.goal(**fields))

    def resume(self, run="last", **options):
        resume(self.log, find_run(self.log, run).id, **options)

    def start(self, *answers, **fields):
        self.api.worker = in_turn(*answers) if answers else self.api.worker
        return self.cli("run", self.goal_file(**fields), "--detach").stdout.strip()

    def run(self, *answers, **fields):
        return self.ended(self.start(*answers, **fields))

    def ended(self, run="last"):
        """The run as `show --json` gives it, once it has no runner."""
        summary = find_run(self.log, run).summary
        eventually(lambda: runner_of(self.log, summary) is None, 120)
        assert not self.api.complaints
        return self.show(summary.id)

    def show(self, run="last"):
        return find_run(self.log, run).as_json()

    def events(self, *kinds, run="last"):
        return [entry.event for entry in self.log.read(find_run(self.log, run).id, only=kinds)]

    def cli(self, *arguments, code=0, cwd=None, env=(), cold=False):
        """Runs the command with no terminal. `code=None` takes any exit code; None in `env` unsets.

        With `cold` it is the installed script, in a new interpreter, and so are the runners that it starts.
        """
        variables = {name: value for name, value in (os.environ | self.env | dict(env)).items() if value is not None}
        done = (_run_cold if cold else run_warm)([*map(str, arguments)], cwd or self.workspace, variables)
        assert code in (None, done.returncode), f"exit {done.returncode}:\n{done.stdout[-1500:]}{done.stderr[-2500:]}"
        return done

    def refusal(self, *arguments, **options):
        """The one message of a command that exits 2."""
        message = self.cli(*arguments, code=2, **options).stderr
        assert "Traceback" not in message
        return message

    @cached_property
    def nap(self):
        """A long command that no other test runs, so that `nappers` finds only this project's."""
        return f"sleep 100.{int.from_bytes(os.urandom(4))}"

    def nappers(self):
        found = psutil.process_iter(["cmdline"])
        return [process for process in found if process.info["cmdline"] == self.nap.split()]

    def close(self):
        with suppress(UserError), closing(Log(self.home)) as log:  # a test may have ruined the log on purpose
            halt(log, "tests")
        if "log" in vars(self):
            self.log.close()
        self.api.close()
