"""The `run`, `metric`, `file` and `absent` checks."""

import math
import os
import re
from pathlib import Path

from ...store.state.step import normalise
from ...store.text import count
from ..files.grep import LARGEST_SEARCHED, grep
from ..sandbox.process import Finished
from .check_run import CheckResult, CheckRun
from .suites.starting_tests import with_starting_tests

_NUMBER = r"(?<![\w.])[-+]?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?"
_LAST_NUMBER = rf"{_NUMBER}|(?i:\b(?:nan|inf|infinity)\b)"  # so that an earlier number is not read in place of a NaN


def check_run(check: CheckRun) -> CheckResult:
    return by_exit_code(check, check.run(check.item.subject))


def by_exit_code(check: CheckRun, finished: Finished) -> CheckResult:
    result = _result(check, finished)
    if result.state != "met" or check.item.guard:
        return result
    return with_starting_tests(check, result, lambda: _result(check, check.run(check.item.subject)))


def _result(check: CheckRun, finished: Finished) -> CheckResult:
    item = check.item
    broken = check.broken(finished)
    if broken:
        return broken
    if finished.code == 0 and _matches(check, finished.output):
        return CheckResult("met", "exit 0", 1, finished.output)
    last_line = finished.last_line(100)
    summary = f"the output does not match /{item.expect}/" if finished.code == 0 else f"{finished.ending}: {last_line}"
    return CheckResult(
        "missing", summary.rstrip(": "), 0, finished.output, f"{finished.code} {normalise(finished.output)}"
    )


def check_metric(check: CheckRun) -> CheckResult:
    item = check.item
    finished = check.run(item.subject)
    broken = check.broken(finished)
    if broken:
        return broken
    value = _captured(check, finished.output)
    if finished.code or value is None:
        summary = finished.ending if finished.code else "it printed no number to read"
        return CheckResult("missing", summary, 0, finished.output, f"{finished.code} {normalise(finished.output)}")
    if item.min is not None and value < item.min:
        bound = item.min
        word = "at least"
    elif item.max is not None and value > item.max:
        bound = item.max
        word = "at most"
    else:
        return CheckResult("met", f"{value:.10g}", 1, finished.output)
    nearness = 1 / (1 + abs(value - bound) / (abs(bound) or 1))
    return CheckResult("missing", f"{value:.10g}, and must be {word} {bound:.10g}", nearness, finished.output)


def check_file(check: CheckRun) -> CheckResult:
    item = check.item
    tree = check.tree
    root = tree.root
    tree.sync(check.snapshot)
    named = check.sandbox.location(tree).in_tree(Path(os.path.normpath(tree.project.workspace / item.subject)))
    leads_to = check.sandbox.resolve(tree, root / item.subject, "check")
    path = check.sandbox.find(tree, leads_to, "check")
    if not os.path.exists(path):  # noqa: PTH110 (it is false, where Path's raises, for a folder that cannot be read)
        return CheckResult("missing", f"{item.file} does not exist")
    if named.is_relative_to(root) and not leads_to.is_relative_to(root):
        return CheckResult("missing", f"{item.file} is a link that leads out of the workspace")
    if item.expect:
        readable = path.is_file() and path.stat().st_size <= LARGEST_SEARCHED
        if not (readable and _matches(check, path.read_text(encoding="utf-8-sig", errors="replace"))):
            return CheckResult("missing", f"{item.file} does not match /{item.expect}/", 0.5)
    return CheckResult("met", f"{item.file} exists", 1)


def check_absent(check: CheckRun) -> CheckResult:
    item = check.item
    check.tree.sync(check.snapshot)
    with check.sandbox.interrupts.allowed(item.timeout):
        lines = grep(check.tree, re.compile(item.subject, re.MULTILINE), item.paths, check.sandbox.secrets.redact)
        goal_file = f"{check.reference.policy.goal_file}:"  # it has the pattern
        found = [line for line in lines if not line.startswith(goal_file)]
    if not found:
        return CheckResult("met", "no match", 1)
    nearness = 1 / (1 + math.log1p(len(found)))
    return CheckResult(
        "missing", f"{count(len(found), 'line')} left, such as {found[0]}", nearness, "\n".join(found[:200])
    )


def _matches(check: CheckRun, text: str) -> bool:
    with check.sandbox.interrupts.allowed(check.item.timeout):
        return check.item.expect is None or re.search(check.item.expect, text, re.MULTILINE) is not None


def _captured(check: CheckRun, output: str) -> float | None:
    with check.sandbox.interrupts.allowed(check.item.timeout):
        matches = list(re.finditer(check.item.pattern or _LAST_NUMBER, output, re.MULTILINE))
    number = re.search(_NUMBER, matches[-1][1 if matches[-1].re.groups else 0] or "") if matches else None
    value = float(number[0].replace(",", "")) if number else math.nan
    return value if math.isfinite(value) else None
