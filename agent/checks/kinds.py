"""The `run`, `metric`, `file` and `absent` checks."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

from ...store.state.observation import normalise
from ...store.text import count
from ..files.grep import LARGEST_SEARCHED, grep
from .probe import Probe, Result
from .suites.starting_tests import with_starting_tests

_NUMBER = r"(?<![\w.])[-+]?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?"
_LAST_NUMBER = rf"{_NUMBER}|(?i:\b(?:nan|inf|infinity)\b)"  # so that an earlier number is not read in place of a NaN


def check_run(probe: Probe) -> Result:
    result = _run(probe)
    if result.state != "met":
        return result
    return with_starting_tests(probe, result, lambda: _run(probe))


def _run(probe: Probe) -> Result:
    item = probe.item
    finished = probe.run(item.subject)
    if broken := probe.broken(finished):
        return broken
    if finished.code == 0 and _matches(probe, finished.output):
        return Result("met", "exit 0", 1, finished.output)
    last_line = finished.last_line(100)
    summary = f"the output does not match /{item.expect}/" if finished.code == 0 else f"{finished.ending}: {last_line}"
    return Result("missing", summary.rstrip(": "), 0, finished.output, f"{finished.code} {normalise(finished.output)}")


def check_metric(probe: Probe) -> Result:
    item = probe.item
    finished = probe.run(item.subject)
    if broken := probe.broken(finished):
        return broken
    value = _captured(probe, finished.output)
    if finished.code or value is None:
        summary = finished.ending if finished.code else "it printed no number to read"
        return Result("missing", summary, 0, finished.output, f"{finished.code} {normalise(finished.output)}")
    if item.min is not None and value < item.min:
        bound, word = item.min, "at least"
    elif item.max is not None and value > item.max:
        bound, word = item.max, "at most"
    else:
        return Result("met", f"{value:.10g}", 1, finished.output)
    nearness = 1 / (1 + abs(value - bound) / (abs(bound) or 1))
    return Result("missing", f"{value:.10g}, and must be {word} {bound:.10g}", nearness, finished.output)


def check_file(probe: Probe) -> Result:
    item, root, location = probe.item, probe.runtime.workspace.root, probe.runtime.workspace.location
    named = location.in_copy(Path(os.path.normpath(root / item.subject)))
    path = probe.site.find(leads_to := location.resolve(root / item.subject, probe.site.find))
    if not os.path.exists(path):  # noqa: PTH110 (it is false, where Path's raises, for a folder that cannot be read)
        return Result("missing", f"{item.file} does not exist")
    if named.is_relative_to(root) and not leads_to.is_relative_to(root):
        return Result("missing", f"{item.file} is a link that leads out of the workspace")
    if item.expect:
        readable = path.is_file() and path.stat().st_size <= LARGEST_SEARCHED
        if not (readable and _matches(probe, path.read_text(encoding="utf-8-sig", errors="replace"))):
            return Result("missing", f"{item.file} does not match /{item.expect}/", 0.5)
    return Result("met", f"{item.file} exists", 1)


def check_absent(probe: Probe) -> Result:
    item, runtime = probe.item, probe.runtime
    goal_file = (runtime.state.goal_file or "").removeprefix(f"{runtime.state.goal.workspace}/")  # it has the pattern
    with runtime.interrupts.allowed(item.timeout):
        lines = grep(
            runtime.workspace, re.compile(item.subject, re.MULTILINE), item.paths, probe.site.tree, probe.site.find
        )
        found = [line for line in lines if not line.startswith(f"{goal_file}:")]
    if not found:
        return Result("met", "no match", 1)
    nearness = 1 / (1 + math.log1p(len(found)))
    return Result("missing", f"{count(len(found), 'line')} left, such as {found[0]}", nearness, "\n".join(found[:200]))


def _matches(probe: Probe, text: str) -> bool:
    with probe.runtime.interrupts.allowed(probe.item.timeout):
        return probe.item.expect is None or re.search(probe.item.expect, text, re.MULTILINE) is not None


def _captured(probe: Probe, output: str) -> float | None:
    with probe.runtime.interrupts.allowed(probe.item.timeout):
        matches = list(re.finditer(probe.item.pattern or _LAST_NUMBER, output, re.MULTILINE))
    number = re.search(_NUMBER, matches[-1][1 if matches[-1].re.groups else 0] or "") if matches else None
    value = float(number[0].replace(",", "")) if number else math.nan
    return value if math.isfinite(value) else None
