"""What a run costs in a large repository, each figure beside its baseline in the same run.

usage: python tests/benchmarks/branches.py [FILES]

The repository has FILES source files (20,000 unless given), and as many dependency files.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from goalkeep.store import events as ev
from support.api import Handler, call, in_turn, review
from support.project import BIN, FINISH, GIVE_UP, Project
from support.repository import Repository

ROUNDS = 3
STEPS = 12
EDITS = [call("write", path="src/new.js", content=f"{n}\n") for n in range(STEPS)]


def fill(project, files):
    chance = random.Random(files)
    for number in range(files):
        path = f"package{number // 500}/module{number // 20 % 25}/file{number}.js"
        for top in ("src", "node_modules"):
            project.write(f"{top}/{path}", chance.randbytes(1000).hex("\n", 20))


def timed(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def drive(project, *answers, branch=True):
    """Runs the installed command. Gives the milliseconds to its first request, and from each reply to the next."""
    asked, answered = [], []

    class Timed(Handler):
        def do_POST(self):
            asked.append(time.perf_counter())
            super().do_POST()
            answered.append(time.perf_counter())

    project.api.RequestHandlerClass, project.api.worker = Timed, in_turn(*answers, GIVE_UP)
    project.api.requests["worker"].clear()
    goal, began = project.goal_file(evidence=[{"run": "false"}], branch=branch), time.perf_counter()
    subprocess.run(
        [BIN / "goalkeep", "run", goal], cwd=project.workspace, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert len(asked) == len(answers) + 1, project.show()["message"]
    return (asked[0] - began) * 1000, [(ask - reply) * 1000 for reply, ask in zip(answered, asked[1:], strict=False)]


def beyond_a_probes_commands(project):
    """The milliseconds that a probe takes, less those of its two commands, each of which takes what a `shell` does."""
    probe = call("probe", claim="It runs", command="true")
    project.api.worker = in_turn(call("write", path="src/new.js", content="1\n"), FINISH)
    project.api.reviewer = in_turn(*[probe, call("shell", command="true")] * STEPS, review())
    project.api.requests["worker"].clear()
    project.api.RequestHandlerClass = Handler
    goal = project.goal_file(evidence=[{"file": "src/new.js"}], branch=True)
    subprocess.run(
        [BIN / "goalkeep", "run", goal], cwd=project.workspace, stdin=subprocess.DEVNULL, capture_output=True
    )
    run = project.show()
    assert run["status"] == "success", run["message"]
    entries = list(project.log.read(run["id"], only=(ev.ReviewerCalled, ev.ReviewerAnswered)))
    times = {"probe": [], "shell": [], "verdict": []}
    for called, answered in zip(entries[::2], entries[1::2], strict=True):
        times[answered.event.tool].append((answered.at - called.at).total_seconds() * 1000)
    return median(times["probe"]) - 2 * median(times["shell"])


def megabytes(folder, *left_out):
    options = [f"--exclude={name}" for name in left_out]
    return int(subprocess.check_output(["du", "-sk", *options, folder]).split()[0]) / 1024


def report(figure, value, baseline_name, baseline, unit="ms"):
    print(f"{figure:<44}{value:>9.1f} {unit}   {baseline_name:<18}{baseline:>9.1f} {unit}   {value / baseline:.2f}×")


def main(files):
    with tempfile.TemporaryDirectory() as root, closing(Project(Path(root))) as project:
        os.environ.update(project.env)
        fill(project, files)
        repo = Repository(project)
        repo.git("gc", "-q")
        print(f"The first run, which saves every file, starts in {drive(project)[0]:.0f} ms.")

        def add_worktree():
            folder = tempfile.mkdtemp(dir=root)
            return timed(lambda: repo.git("worktree", "add", "--detach", folder))

        def report_start(where, branch):
            """The model answers at once, so the first step has to wait for all that was put off."""
            rounds = []
            for _ in range(ROUNDS):
                start, (step,) = drive(project, EDITS[0], branch=branch)
                (project.workspace / "src/new.js").unlink(missing_ok=True)
                rounds.append((start, start + step, add_worktree()))
            start, edited, worktree = map(median, zip(*rounds, strict=True))
            report(f"a start {where}, to its first request", start, "git worktree add", worktree)
            report("  to the end of its first editing step", edited, "git worktree add", worktree)

        report_start("on a branch", branch=True)

        before = megabytes(project.home.state)
        _, steps = drive(project, *EDITS)
        repo.git("update-index", "--refresh")
        status = median(timed(lambda: repo.git("status", "--short")) for _ in range(STEPS))
        report("an editing step on a branch", median(steps), "git status", status)
        sources = megabytes(project.workspace, ".git", "node_modules")
        report("disk for one more run", megabytes(project.home.state) - before, "the source files", sources, "MB")

        report("a probe, beyond its commands (at most 3×)", beyond_a_probes_commands(project), "git status", status)

        report_start("off a branch", branch=False)
        _, steps = drive(project, *EDITS, branch=False)
        report("an editing step off a branch", median(steps), "git status", status)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
