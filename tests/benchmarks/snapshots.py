"""What snapshots and sandboxes cost, each beside its baseline in the same run.

usage: python tests/benchmarks/snapshots.py [snapshots] [commands]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import closing
from pathlib import Path
from statistics import median
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

from goalkeep.agent import spawning
from goalkeep.agent.actions import Survey
from goalkeep.agent.files.snapshots.scanner import Scanner
from goalkeep.agent.files.snapshots.scope import Scope
from goalkeep.agent.runner import perform
from goalkeep.agent.runtime import Runtime
from goalkeep.agent.sandbox.sandbox import SHELL
from goalkeep.agent.sandbox.selection import BEST_FIRST, sandbox_fault
from goalkeep.store.log.journal import Journal
from support.project import Project
from support.trees import Folder, commit_all, git

FILES_A_FOLDER = 20


def milliseconds(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def in_turns(rounds, *actions):
    """The median time of each. Taking turns spreads the machine's noise over all of them."""
    return [median(times) for times in zip(*([milliseconds(a) for a in actions] for _ in range(rounds)), strict=True)]


def sources(files):
    chance = random.Random(files)
    for number in range(files):
        folder = number // FILES_A_FOLDER
        yield f"package{folder // 25}/module{folder % 25}/file{number}.py", chance.randbytes(1000).hex("\n", 20)


def measure_snapshots(files, top):
    folder = Folder(top, sources(files))
    commit_all(folder.root)
    os.sync()
    first = milliseconds(folder.snapshot)
    edited = folder.root / "package0/module0/file0.py"

    def edit():
        edited.write_text(str(time.time_ns()))

    unchanged, _, after_edit, status = in_turns(
        15, folder.snapshot, edit, folder.snapshot, lambda: git(folder.root, "status")
    )
    resumed = milliseconds(lambda: Scanner(folder.root, folder.snapshots).scan(Scope.of(folder.layout)))
    tracemalloc.start()
    scanner = Scanner(folder.root, folder.snapshots)
    for _ in range(2):
        scanner.scan(Scope.of(folder.layout))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    print(
        f"{files:>6,} files: first {first:.0f} ms, on a resume {resumed:.0f} ms, unchanged {unchanged:.1f} ms, "
        f"after one edit {after_edit:.1f} ms = {after_edit / status:.1f}x git status ({status:.1f} ms), "
        f"peak {peak / 1e6:.1f} MB"
    )


def measure_commands(kind, top):
    project = Project(top)
    with closing(project), mock.patch.dict(os.environ, project.env), mock.patch.object(spawning, "spawn"):
        project.configure("" if kind == "off" else f'sandbox = "{kind}"\n')
        run = project.start_playing(sandbox="off" if kind == "off" else "auto")
        runtime, echo = Runtime(Journal(project.log, run)), [*SHELL, "echo hello"]
        perform(runtime, Survey())
        copy = runtime.workspace.copy
        confined, bare = in_turns(
            100, lambda: runtime.sandbox.run(copy, echo, 60), lambda: subprocess.run(echo, capture_output=True)
        )
    print(f"{kind:>10}: echo takes {confined:.1f} ms = {confined / bare:.1f}x a bare one ({bare:.1f} ms)")


if __name__ == "__main__":
    kinds = [kind for kind in BEST_FIRST if not sandbox_fault(kind)]
    parts = {"snapshots": (measure_snapshots, [100, 10_000, 50_000]), "commands": (measure_commands, [*kinds, "off"])}
    for measure, cases in (parts[name] for name in sys.argv[1:] or parts):
        for case in cases:
            with tempfile.TemporaryDirectory() as top:
                measure(case, Path(top))
