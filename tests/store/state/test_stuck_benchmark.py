import json
import subprocess
import sys
from pathlib import Path

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "stuck.py"


def step(args, *, tool="bash", new_lines=0, **more):
    return {"tool": tool, "args": args, "args_sha": args, "norm_sha": "same", "new_lines": new_lines} | more


def test_the_benchmark_counts_stops_and_the_steps_after_them(tmp_path):
    rejected = step("", tool=None, error=True)
    edit_and_test = [made for n in range(10) for made in (step(f"edit {n}", mutates=True), step("test"))]
    runs = [
        (True, edit_and_test),
        (True, [step("sleep 5"), step("", tool="wait"), rejected, rejected, rejected] * 5),
        (True, [step(f"cat {n}", new_lines=1) for n in range(20)]),
        (True, [step("", tool=None)] * 3),
        (False, [step("edit", mutates=True, error=True)] * 20),
        (False, edit_and_test),
    ]
    corpus = tmp_path / "runs.jsonl"
    corpus.write_text("".join(json.dumps({"agent": "a", "resolved": ok, "steps": steps}) + "\n" for ok, steps in runs))
    printed = json.loads(subprocess.check_output([sys.executable, BENCHMARK, corpus, "--json"]))
    assert (printed["resolved_stopped"], printed["steps_saved"]) == (1 / 4, 15 / 40)
