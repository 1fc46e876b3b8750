"""Records what this version stores, for test_golden.py to open with every later one. Run it once for a new format.

The runs are real, and between them they have every kind of event. It needs bubblewrap and curl.

usage: python tests/store/golden/record.py format_N
"""

import getpass
import json
import os
import re
import shutil
import sqlite3
import sys
import threading
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

import pytest

from goalkeep.agent.control.stopping import halt, lift_halt
from goalkeep.store import events as ev
from goalkeep.store.git import Git
from goalkeep.store.log.runs import list_runs
from support.api import in_turn, together
from support.eventful import EventfulRun
from support.eventful_batch import play_batch
from support.in_process import spawn_no_runners
from support.outside import DONE, DOUBLES, MENDING, OPENAI_KEY, Outside, bash
from support.project import BROKEN, FINISH, KEY, MEND, TESTS, Project, eventually, shell
from support.releases import Release
from support.servers import WebServer

ROOT = Path("/tmp/golden")  # it is stored in the events, so it says nothing of this machine
SETTINGS = """\
daily_usd = 20
notify = ["true"]
parallel = 4
agent = "claude"

[agents.mine]
argv = ["my-agent", "{prompt}"]
reads = ["~/.config/my-agent"]
env = { MY_AGENT_URL = "{url}" }
"""
PUBLIC_HOSTS = r"127\.0\.0\.1|localhost|npm\.invalid|json-schema\.org"


def eventful_run(project):
    with pytest.MonkeyPatch.context() as patch:
        spawn_no_runners(patch)
        EventfulRun(project).see_through()


def older_crash(project):
    """The last release's runner dies in a command that changed a test. The run is left asking whose change it is."""
    project.api.worker = in_turn(shell("sed -i s/test_five/test_ten/ tests/test_numbers.py"))
    run = Release(project, 2).play([], crash_before="'tool_returned'")
    project.cli("resume", run)
    assert project.ended(run)["status"] == "needs_human"
    project.write("tests/test_numbers.py", TESTS)
    project.api.requests["worker"].clear()


def queued_runs(project, patch, registry, forbidden):
    """An outside agent and the built-in worker take turns under one total cap. The agent gets a message, and succeeds.

    The other run is left waiting for a sign-off, with a third queued behind it.
    """
    patch.setattr("support.outside.PYTHON", "/usr/bin/python3")  # ours may be in a home folder
    outside, gate = Outside(project, patch), threading.Event()
    outside.pose_as_claude(patch)
    project.env["PIP_INDEX_URL"] = f"http://127.0.0.1:{registry.port}/simple"
    project.env |= dict.fromkeys(["npm_config_registry", "YARN_REGISTRY"], "https://npm.invalid")  # never asked
    knock = bash(f"curl -s --noproxy '' http://127.0.0.1:{forbidden.port}/")
    agent = in_turn(together(knock, bash(MENDING)), DONE)
    built_in = together(MEND, shell("sed -i s/test_two/test_four/ tests/test_numbers.py"), FINISH)

    def worker(_position, request):
        is_agent = any(tool["name"] == "Bash" for tool in request["tools"])
        return replace(agent(len(request["messages"]) // 2, request) if is_agent else built_in, gate=gate)

    outside.api.worker = worker
    reach = {"setup": "echo installed", "allow": {"hosts": ["packages"]}}
    first = Path(project.goal_file(agent="claude", evidence=[DOUBLES], **reach)).rename(ROOT / "outside.json")
    queued = project.cli("queue", first, project.goal_file(), "--total-usd", "0.33", "--json")
    ids = [run["id"] for run in json.loads(queued.stdout)]
    eventually(lambda: any(project.events(ev.RoomAwaited, run=run) for run in ids))
    project.cli("tell", ids[0], "Keep the name of the function.")
    gate.set()
    assert [project.ended(run)["status"] for run in ids] == ["success", "needs_human"]
    project.cli("queue", project.goal_file(), "--after", ids[1])
    return ids[0]


def morning(project, run):
    """A success is dismissed, is left out since it conflicts, and lands once the conflict is gone."""
    git = Git(project.workspace)
    project.cli("dismiss", run)
    project.write("numbers_lib.py", "mine\n")
    git.run("commit", "-qam", "Mine")
    project.cli("land", run, "--yes", code=3)
    git.run("revert", "--no-edit", "HEAD")
    project.cli("land", run, "--yes")
    git.run("reset", "--keep", "ORIG_HEAD")  # the record has no repository, in which it could show as landed


def eventful_batch(project):
    with pytest.MonkeyPatch.context() as patch:
        batch, *_ = play_batch(project, patch)
    project.log.append(batch, ev.HoldLifted())


def watch_and_halt(project):
    watched = ev.WatchStarted(project.goal(), Decimal(10), every=900.0)
    project.log.append("w00beef", watched, ev.WatchTicked("waiting", 0), ev.WatchEnded("Stopped by the operator.", 0))
    halt(project.log, "dev")
    lift_halt(project.log, "dev")


def save(project, target, private_words):
    with closing(sqlite3.connect(project.home.log_file)) as db:
        dump = "\n".join(db.iterdump()) + "\n"
    leaks = [word for word in private_words if re.search(rf"(?<!\w){re.escape(word)}(?!\w)", dump)]
    leaks += [host for host in re.findall(r"https?://([\w.-]+)", dump) if not re.fullmatch(PUBLIC_HOSTS, host)]
    assert not leaks, f"the log tells of this machine: {leaks}"

    shutil.rmtree(target, ignore_errors=True)
    shutil.make_archive(target / "snapshots", "zip", project.home.state, "snapshots")  # git keeps no empty folder
    (target / "events.sql").write_text(dump)
    expected = [
        {"run": run.as_json() | {"copy": None}, "diff": project.cli("diff", run.id).stdout}  # no copy is recorded
        for run in list_runs(project.log)
    ]
    (target / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
    project.configure(SETTINGS)
    shutil.copy(project.home.settings_file, target)


def forget_this_machine(project):
    """Leaves only variables that could be anyone's, and returns the words that the record must not hold."""
    private = [str(Path.home()), str(Path(__file__).parents[3]), sys.base_prefix, f'"{getpass.getuser()}"']
    programs = ROOT / "bin"
    programs.mkdir()
    for name in ("git", "bwrap", "curl"):
        (programs / name).symlink_to(shutil.which(name))
    del project.env["PYTHONPATH"]
    project.env |= {"PATH": f"{programs}:/usr/bin:/bin", "HOME": "/home/dev", "LOGNAME": "dev"}
    os.environ.clear()
    os.environ.update(project.env)
    return [*private, KEY, OPENAI_KEY]


def main(name):
    with (
        pytest.MonkeyPatch.context() as patch,
        closing(Project(ROOT)) as project,
        WebServer() as registry,
        WebServer() as forbidden,
    ):
        private_words = forget_this_machine(project)
        older_crash(project)
        eventful_run(project)
        project.write("numbers_lib.py", BROKEN)
        morning(project, queued_runs(project, patch, registry, forbidden))
        eventful_batch(project)
        watch_and_halt(project)
        save(project, Path(__file__).resolve().with_name(name), private_words)


if __name__ == "__main__":
    ROOT.mkdir()
    try:
        main(sys.argv[1])
    finally:
        shutil.rmtree(ROOT)
