"""Records what this version stores, for test_golden.py to open with every later one. Run it once for a new format.

usage: python tests/store/golden/record.py format_N
"""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

import pytest

from goalkeep.agent.control import launch
from goalkeep.agent.control.stopping import halt, lift_halt
from goalkeep.store import events as ev
from support.eventful import EventfulRun
from support.in_process import spawn_no_runners
from support.project import Project

ROOT = Path("/tmp/golden")  # it is stored in the events, so it says nothing of this machine


def record(project, target):
    run = EventfulRun(project)
    run.see_through()
    watched = ev.WatchStarted(project.goal(), Decimal(10), every=900.0)
    project.log.append("w00beef", watched, ev.WatchTicked("waiting", 0), ev.WatchEnded("Stopped by the operator.", 0))
    halt(project.log, "dev")
    lift_halt(project.log, "dev")
    project.configure('daily_usd = 20\nnotify = ["true"]\n')

    shutil.make_archive(target / "snapshots", "zip", project.home.state, "snapshots")  # git keeps no empty folder
    shutil.copy(project.home.settings_file, target)
    with closing(sqlite3.connect(project.home.log_file)) as db:
        (target / "events.sql").write_text("\n".join(db.iterdump()) + "\n")
    expected = {"run": project.show(), "diff": project.cli("diff", "last").stdout}
    (target / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    ROOT.mkdir()
    with pytest.MonkeyPatch.context() as patch, closing(Project(ROOT)) as project:
        os.environ.update(project.env, LOGNAME="dev")
        spawn_no_runners(patch)
        patch.setattr(launch, "freeze_environment", lambda **_: {"PATH": "/usr/bin:/bin", "HOME": "/home/dev"})
        record(project, Path(__file__).with_name(sys.argv[1]))
    shutil.rmtree(ROOT)
