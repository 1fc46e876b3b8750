"""A whole night: a batch of goals under one cap, while an operator works, processes are killed and the API fails.

In the morning it signs off, lands, and checks each promise. With two sizes it also checks that time, memory and disk
grow no faster than the job. It needs Linux with bubblewrap, and downloads two packages and pytest.

usage: python tests/benchmarks/night.py [--goals N [N]] [--agents FOLDER] [--seed N] [--keep FOLDER]
"""

import argparse
import ctypes
import json
import math
import os
import random
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
from night_checkouts import Checkout, fetch
from night_work import FIRST_USD_A_GOAL, PACKAGES, USD_A_GOAL, NightApi, draw_goals

from support.api import RATES
from support.outside import small_agent_table

GOALKEEP = Path(sys.executable).with_name("goalkeep")
MODELS = ["claude-sonnet-5-6", "claude-haiku-5-5", "gpt-6.3-astra"]
KILLED_SHARE, LONGEST_LIFE = 0.3, 4  # of the runners; and the seconds within which one of those is killed
DISPATCHERS_KILLED_SHARE = 0.1
MOST_KILLS = 2  # of one run, after which a crash is left to a person
LEAST_LANDED = 0.95
MOST_SUITE_RUNS = 3  # in one `land` of runs that fit
PROGRESS_SECONDS = 30
NOISE = 1.25  # how much two timings of the same work can differ
PR_SET_CHILD_SUBREAPER = 36


class Night:
    def __init__(self, folder, downloads, goals, api, options):
        self.folder, self.home, self.goals, self.api = folder, folder / "home", goals, api
        self.chance, self.cap = random.Random(options.seed), FIRST_USD_A_GOAL * len(goals)
        self.checkouts = {package: Checkout(package, downloads, folder) for package in PACKAGES}
        self.faults, self.tally, self.death_times = [], Counter(), {}
        self.kills = Counter()
        self.began = self.last_said = time.monotonic()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "OPENAI_"))}
        self.env |= {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "sk-ant-not-a-real-key-0000"}
        self.env |= {"OPENAI_BASE_URL": f"{api.url}/v1", "OPENAI_API_KEY": "sk-not-a-real-key-0000"}
        self.env |= {"GOALKEEP_HOME": str(self.home), "NO_PROXY": "127.0.0.1"}
        if options.agents:
            self.env["PATH"] = f"{options.agents.resolve()}:{self.env['PATH']}"
        rates = "".join(f"{kind} = {rate}\n" for kind, rate in RATES.items())
        prices = "".join(f'[prices."{model}"]\n{rates}' for model in MODELS)
        self.home.mkdir()
        (self.home / "config.toml").write_text(f"parallel = 4\n{small_agent_table()}{prices}")

    def expect(self, holds, fault):
        if not holds:
            self.faults.append(fault)

    def say(self, what):
        self.last_said = time.monotonic()
        print(f"{len(self.goals)} goals, {self.last_said - self.began:.0f} s: {what}", file=sys.stderr, flush=True)

    def query(self, sql):
        with closing(sqlite3.connect(f"file:{self.home}/events.db?mode=ro", uri=True)) as log:
            return log.execute(sql).fetchone()

    def say_progress(self):
        ended, runs = self.query("select count(json_extract(summary, '$.ending')), count(*) from runs")
        self.say(f"{ended} of {runs} runs have ended")

    def goalkeep(self, *words, codes=(0,), cwd=None):
        done = subprocess.run([GOALKEEP, *words], cwd=cwd or self.folder, env=self.env, capture_output=True, text=True)
        self.expect(done.returncode in codes, f"`{words[0]}` exited {done.returncode}: {done.stderr[-2000:]}")
        self.last_stderr = done.stderr
        return json.loads(done.stdout or "[]") if "--json" in words else done.stdout

    def queue(self):
        files = [self.folder / f"{goal.function}.json" for goal in self.goals]
        for goal, file in zip(self.goals, files, strict=True):
            file.write_text(json.dumps(goal.document(self.checkouts[goal.package].folder)))
        self.goalkeep("queue", *files, f"--total-usd={self.cap}", "--json")

    def goal_of(self, run):
        return next(goal for goal in self.goals if f" {goal.function}," in run["objective"])

    def disturb_until_idle(self):
        argv, quiet = [GOALKEEP, "wait", "--all"], {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(argv, env=self.env, **quiet) as waiting:
            while waiting.poll() is None:
                reap_orphans(besides=waiting.pid)
                self.kill_some()
                if time.monotonic() > self.last_said + PROGRESS_SECONDS:
                    self.say_progress()
                if self.chance.random() < 0.25:
                    self.chance.choice([*self.checkouts.values()]).work(self.chance)
                    self.tally["The operator's edits, commits and switches"] += 1
                time.sleep(0.25)

    def kill_some(self):
        """Nothing here resumes them. The dispatcher is killed only beside a runner that will live to replace it."""
        for process in descendants():
            with suppress(psutil.NoSuchProcess):
                words = process.cmdline()
                if "goalkeep.agent.runner" not in words or process.pid != os.getsid(process.pid):
                    continue
                if process not in self.death_times:
                    is_doomed = self.chance.random() < KILLED_SHARE and self.kills[words[-1]] < MOST_KILLS
                    self.death_times[process] = (
                        time.monotonic() + self.chance.uniform(0, LONGEST_LIFE) if is_doomed else math.inf
                    )
                    if not is_doomed and self.chance.random() < DISPATCHERS_KILLED_SHARE:
                        self.kill_dispatcher(process.parent())
                if time.monotonic() > self.death_times[process]:
                    process.kill()
                    self.death_times[process] = math.inf
                    self.kills[words[-1]] += 1
                    self.tally["Runners killed"] += 1

    def kill_dispatcher(self, process):
        if process and "goalkeep.agent.night.dispatcher" in process.cmdline():
            process.kill()
            self.tally["Dispatchers killed"] += 1

    def raise_the_cap(self):
        runs = self.goalkeep("ls", "--json")
        self.check_bill(runs, "The first cap")
        held = [run["id"] for run in runs if run["reason"] == "total_usd"]
        self.expect(held, "no run met the cap, so it was not tested")
        self.tally["Still queued at the first cap"] = sum(run["status"] == "queued" for run in runs)
        self.cap = USD_A_GOAL * len(self.goals)
        self.goalkeep("resume", *held[:1], f"--total-usd={self.cap}")

    def sign_off(self):
        """Gives the runs as they stand after that."""
        for run in self.goalkeep("ls", "--json"):
            if self.goal_of(run).kind == "signoff":
                self.expect(run["status"] != "success", f"{run['id']} changed a manifest with no sign-off")
                if run["reason"] == "signoff":
                    self.goalkeep("approve", run["id"])
                    self.tally["Sign-offs"] += 1
        return self.goalkeep("wait", "--all", "--json")[::-1]

    def check_endings(self, runs):
        for run in runs:
            goal, ending = self.goal_of(run), run["reason"] if run["status"] == "budget" else run["status"]
            due = "iterations" if goal.kind == "hopeless" else "success"
            self.expect(ending == due, f"{run['id']}, {goal}, ended as {ending}: {run['message']}")
        self.tally["Redos"] = len(runs) - len(self.goals)

    def count_checks_of_others(self):
        """Each claim of a redo runs the own check of every run under it. This is the work that grows as a square."""
        checks, seconds = self.query(
            """select sum(json_array_length(summary, '$.redo.on')), sum(json_extract(data, '$.seconds'))
               from events join runs on runs.id = run
               where kind = 'checked' and json_extract(data, '$.evidence') = '@others'"""
        )
        self.tally["Other runs' checks on the redos' claims, and their time"] = f"{checks}, {seconds or 0:.0f} s"

    def check_bill(self, runs, name):
        billed, logged = float(self.api.billed), sum(run["spent"]["usd"] for run in runs)
        self.expect(billed <= logged + 1e-9 <= float(self.cap) + 2e-9, f"${billed} billed, ${logged} logged")
        self.tally[f"{name}, the logged cost and the server's bill"] = f"${self.cap}, ${logged:.2f}, ${billed:.2f}"

    def land(self, runs):
        """One `land --all` in each repository, with no model call. Gives the goals that landed."""
        by_id, served, landed = {run["id"]: run for run in runs}, self.api.served, []
        for package, checkout in self.checkouts.items():
            answers = self.goalkeep("land", "--all", "--yes", "--json", codes=(0, 3), cwd=checkout.folder)
            suite_runs = len(re.findall("^Checking `suite`", self.last_stderr, re.MULTILINE))
            self.tally[f"Runs of {package.name}'s suite in `land`"] = suite_runs
            if all(answer["landed"] for answer in answers):
                self.expect(0 < suite_runs <= MOST_SUITE_RUNS, f"`land` ran {package.name}'s suite {suite_runs} times")
            landed += [self.goal_of(by_id[answer["id"]]) for answer in answers if answer["landed"]]
            for answer in answers:
                self.expect(answer["landed"] == by_id[answer["id"]]["fits"], f"the fitting did not foresee {answer}")
        succeeded = {self.goal_of(run) for run in runs if run["status"] == "success"}
        self.tally["Goals that succeeded"], self.tally["Goals that landed"] = len(succeeded), len(landed)
        self.expect(len(landed) == len(set(landed)), "a goal landed twice")
        self.expect(len(landed) >= LEAST_LANDED * len(succeeded), "too few of the goals that succeeded have landed")
        self.expect(self.api.served == served, "`land` called a model")
        return landed

    def check_checkouts(self, landed):
        for package, checkout in self.checkouts.items():
            self.faults += checkout.faults([goal for goal in landed if goal.package == package])

    def check_nothing_is_left(self):
        _, alive = psutil.wait_procs(descendants(), timeout=5)
        for process in alive:
            with suppress(psutil.NoSuchProcess):
                self.faults.append(f"a process was left: {process.cmdline()}")
                process.kill()
        self.expect(str(self.folder) not in Path("/proc/self/mountinfo").read_text(), "a mount was left")


def reap_orphans(besides):
    """Detached processes become children of this one, and hundreds of zombies would slow every look at them."""
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess, ChildProcessError):
            if child.pid != besides:
                os.waitpid(child.pid, os.WNOHANG)


def descendants():
    return psutil.Process().children(recursive=True)


@contextmanager
def measuring(figures, what):
    """Notes the time and the memory of all descendants. One that has not been waited for has no CPU time yet."""
    peak, is_over = 0, threading.Event()

    def sample():
        nonlocal peak
        while not is_over.wait(0.2):
            sizes = (process.as_dict(["memory_info"])["memory_info"] for process in descendants())
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(size.rss for size in sizes if size))

    threading.Thread(target=sample, daemon=True).start()
    began, cpu_before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    yield
    is_over.set()
    figures[f"{what}: wall time, s"] = time.monotonic() - began
    figures[f"{what}: CPU time, s"] = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before
    figures[f"{what}: peak memory, MB"] = peak / 1e6


def play(night):
    """Gives the night's figures. What went wrong is in its `faults`."""
    figures = {}
    with measuring(figures, "The night"):
        night.queue()
        night.disturb_until_idle()
        night.say("raising the cap")
        night.raise_the_cap()
        night.disturb_until_idle()
        night.say("signing off")
        runs = night.sign_off()
        night.check_nothing_is_left()
    figures["State folder, MB"] = int(subprocess.check_output(["du", "-sk", night.home]).split()[0]) * 1024 / 1e6
    night.tally["Outages"] = night.api.outages
    night.check_endings(runs)
    night.count_checks_of_others()
    night.check_bill(runs, "The second cap")
    night.check_checkouts([])
    night.say("landing")
    with measuring(figures, "`land`"):
        landed = night.land(runs)
        night.check_nothing_is_left()
    night.check_checkouts(landed)
    night.goalkeep("audit")
    return figures


def report(nights, figures):
    """Prints the table of the nights so far, and gives their faults."""
    sizes = [len(night.goals) for night in nights]
    faults = [f"{len(night.goals)} goals: {fault}" for night in nights for fault in night.faults]
    rows = [["What", *(f"{size} goals" for size in sizes), "Ratio"], ["---"] * (len(sizes) + 2)]
    for what in dict.fromkeys(what for night in nights for what in night.tally):
        rows.append([what, *(night.tally[what] for night in nights), ""])
    for what in figures[0]:
        ratio = figures[-1][what] / figures[0][what]
        rows.append([what, *(f"{each[what]:,.1f}" for each in figures), f"{ratio:.1f}×"])
        if ratio > NOISE * sizes[-1] / sizes[0]:
            faults.append(f"{what} grows faster than the job")
    for row in rows:
        print("|", " | ".join(map(str, row if sizes[1:] else row[:-1])), "|")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--goals", type=int, nargs="+", default=[30], metavar="N", help="the size of each night")
    parser.add_argument("--agents", type=Path, metavar="FOLDER", help="holds `claude` and `codex`")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it")
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # detached processes then stay descendants of this one
    nights, figures = [], []
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(options.keep or scratch).resolve()
        fetch(PACKAGES, root / "downloads")
        for size in sorted(set(options.goals)):
            goals = draw_goals(size, options.seed, has_real_agents=bool(options.agents))
            with closing(NightApi(goals)) as api:
                nights.append(night := Night(root / f"night-{size}", root / "downloads", goals, api, options))
                try:
                    figures.append(play(night))
                finally:
                    night.goalkeep("halt")
            faults = report(nights, figures)
            print(*faults, sep="\n", flush=True)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
