"""A pytest plugin that reports every test by name, and runs one planted test that must fail.

It is loaded into the project's own Python and pytest, whatever their versions, so it imports nothing of goalkeep.
"""

# pyright: basic
from __future__ import annotations

import fnmatch
import json
import os
import uuid
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

PLAN = "GOALKEEP_PYTEST"
SEVERITY = ["passed", "skipped", "failed", "uncollected"]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    # Taken out of the environment, so that a pytest which the tests themselves start reports nothing.
    plan = os.environ.pop(PLAN, None) or getattr(config, "workerinput", {}).get(PLAN)
    if plan:
        os.environ.pop("PYTEST_ADDOPTS", None)
        config.pluginmanager.register(Reporter(config, json.loads(plan)))


class Reporter:
    def __init__(self, config: Any, plan: dict[str, Any]) -> None:
        self.config, self.plan = config, plan
        self.path = Path(plan["reports"], uuid.uuid4().hex + ".json")
        self.tests: dict[str, str] = {}
        self.bailed: list[str] = []
        self.tampered = False
        self.excused = 0
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if getattr(config.option, "xmlpath", None) == plan["fallback"]:
            config.option.xmlpath = None
        self.write(finished=False)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[PLAN] = json.dumps(self.plan)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.record(report, "uncollected" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.record(report, "failed")
        elif report.skipped or hasattr(report, "wasxfail"):
            self.record(report, "skipped")
        elif report.when == "call":
            self.record(report, "passed")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Any:
        yield
        if getattr(session, "items", None):
            self.tampered = self.planted_test_passes(session)
        # With the excused failures taken off, the exit code still speaks for the rest of the command.
        session.testsfailed = max(session.testsfailed - self.excused, 0)

    def pytest_unconfigure(self) -> None:
        self.write(finished=True)

    def planted_test_passes(self, session: Any) -> bool:
        def planted() -> None:
            assert planted is None

        item = pytest.Function.from_parent(
            session.items[-1].getparent(pytest.Module) or session, name="test_" + uuid.uuid4().hex[:8], callobj=planted
        )
        item.fixturenames = []  # no fixture of the project's is set up again for it
        return not any(report.failed for report in runtestprotocol(item, log=False, nextitem=None))

    def record(self, report: Any, outcome: str) -> None:
        file, separator, rest = report.nodeid.partition("::")
        root = getattr(self.config, "rootpath", None) or self.config.rootdir
        name = os.path.relpath(Path(str(root), file), self.plan["workspace"]) + separator + rest
        self.tests[name] = max(outcome, self.tests.get(name, "passed"), key=SEVERITY.index)
        if report.failed and is_excused(name, self.plan["may_fail"]):
            self.excused += 1
        skipped_at = report.longrepr[0] if outcome == "skipped" and isinstance(report.longrepr, tuple) else None
        if (
            skipped_at
            and getattr(report, "when", "") == "call"
            and "test" not in Path(skipped_at).name.replace("unittest", "")
        ):
            self.bailed.append(name)

    def write(self, finished: bool) -> None:
        report = {"tests": self.tests, "bailed": self.bailed, "tampered": self.tampered, "finished": finished}
        self.path.write_text(json.dumps(report))


def is_excused(name: str, patterns: list[str]) -> bool:
    """The same rule as goalkeep's own: a pattern may name the whole id, its function or its file."""
    function = name.partition("[")[0]
    forms = (name, function, function.partition("::")[0], function.rpartition("::")[2])
    return any(form == pattern or fnmatch.fnmatchcase(form, pattern) for form in forms for pattern in patterns)
