"""Replays recorded agent runs through the stuck rules: how many good runs they stop, and how many steps they save.

usage: python tests/benchmarks/stuck.py CORPUS [--json]

A corpus has one JSON object a line, and is gzipped if its name ends in .gz. Each has `agent`, `resolved` and `steps`.
A step has:

- `tool`: the tool's name, or null for a reply with no call;
- `args`, `args_sha`: the command, or an object with `command`; and a hash of all the arguments;
- `norm_sha`, `new_lines`: a hash of the result without timings and addresses; and how many of its lines are new;
- `error`: the call failed. With no `tool`, the step is skipped;
- `mutates`: the call edits files. An edit that has not been made before stands for a new state.
"""

import argparse
import gzip
import json
from collections import Counter
from pathlib import Path

import msgspec
from msgspec.structs import replace

from goalkeep.store.goal.contract import Stuck, Threshold
from goalkeep.store.state.step import Observation, is_waiting
from goalkeep.store.state.stuck import Streaks


class Step(msgspec.Struct):
    tool: str | None
    args: object = None
    args_sha: str | None = None
    norm_sha: str | None = None
    new_lines: int | None = None
    error: bool | None = None
    mutates: bool | None = None


class Run(msgspec.Struct):
    agent: str
    resolved: bool
    steps: list[Step]


def observations(run):
    """Each step's number, and the step as the product would have seen it."""
    state, edits = "start", set()
    for number, step in enumerate(run.steps, 1):
        if step.tool is None and step.error:
            continue  # its harness rejected the call's format
        seen = Observation(state, state, silent=step.tool is None)
        if step.mutates and not step.error and step.args_sha not in edits:
            edits.add(step.args_sha)
            seen.after = state = f"after step {number}"
        command = step.args.get("command") if isinstance(step.args, dict) else step.args
        if step.tool and is_waiting(step.tool, command):
            seen.waited = True
        elif step.tool and step.tool != "finish":
            seen.calls = {hash((step.tool, step.args_sha, step.norm_sha)): step.tool}
            seen.lines = {number} if step.new_lines else set()
        yield number, seen


def first_stop(run, thresholds):
    """The step at which the run would have been handed over, and the rule."""
    streaks = Streaks()
    for number, seen in observations(run):
        streaks.observe(seen)
        for symptom in streaks.symptoms(thresholds):
            if symptom.level == "stop":
                return number, symptom.rule
    return None


def measure(runs, thresholds):
    stops = [(run, stop) for run in runs if (stop := first_stop(run, thresholds))]
    resolved = sum(run.resolved for run in runs)
    unresolved_steps = sum(len(run.steps) for run in runs if not run.resolved)
    saved = sum(len(run.steps) - number for run, (number, _) in stops if not run.resolved)
    return {
        "runs": len(runs),
        "resolved": resolved,
        "resolved_stopped": sum(run.resolved for run, _ in stops) / max(resolved, 1),
        "steps_saved": saved / max(unresolved_steps, 1),
        "stops": dict(Counter(rule for _, (_, rule) in stops)),
    }


def neighbours(thresholds):
    """The thresholds with one stop moved a little, to show whether the result rests on an exact number."""
    for rule in ("repetition", "no_new_information"):
        for shift in (-2, -1, 1):
            stop = getattr(thresholds, rule).stop + shift
            yield f"{rule} at {stop}", replace(thresholds, **{rule: Threshold(stop - 1, stop)})


def read(corpus):
    with (gzip.open if corpus.suffix == ".gz" else open)(corpus, "rb") as lines:
        return [msgspec.json.decode(line, type=Run) for line in lines if line.strip()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="one run a line, as JSON; gzipped if it ends in .gz")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    try:
        runs = read(arguments.corpus)
    except (OSError, EOFError, msgspec.DecodeError) as error:
        parser.error(f"cannot read {arguments.corpus}: {error}")
    if not runs:
        parser.error(f"{arguments.corpus} holds no runs")

    whole, agents = measure(runs, Stuck()), sorted({run.agent for run in runs})
    by_agent = {agent: measure([run for run in runs if run.agent == agent], Stuck()) for agent in agents}
    if arguments.json:
        print(json.dumps(whole | {"by_agent": by_agent}, indent=2))
        return
    rows = {"all": whole, **by_agent}
    rows |= {f"all but {agent}": measure([run for run in runs if run.agent != agent], Stuck()) for agent in agents}
    rows |= {name: measure(runs, thresholds) for name, thresholds in neighbours(Stuck())}
    print(f"{'':<32}{'runs':>6}{'resolved':>10}{'stopped':>9}{'saved':>8}  stops")
    for name, row in rows.items():
        stops = ", ".join(f"{rule} {times}" for rule, times in row["stops"].items())
        figures = f"{row['runs']:>6}{row['resolved']:>10}{row['resolved_stopped']:>9.1%}{row['steps_saved']:>8.1%}"
        print(f"{name:<32}{figures}  {stops}")


if __name__ == "__main__":
    main()
