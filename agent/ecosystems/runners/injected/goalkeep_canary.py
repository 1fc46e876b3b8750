"""A pytest plugin that reports every test by name, and runs one planted test that must fail.

It is loaded into the project's own Python and pytest, so it imports nothing of goalkeep and keeps to what Python 3.6
and pytest 4.6 have. Its report is a JSON line for each thing that happens, written at once, so that a pytest which
hangs or dies has still said how far it got. ../pytest.py reads it.
"""

# pyright: basic
import os
import uuid
from contextlib import suppress
from json import dumps, loads  # bound now, because a test may patch the module
from pathlib import Path
from typing import Any, Dict, List, Optional

import pytest
from _pytest import runner

PLAN = "GOALKEEP_PYTEST"


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: List[str]) -> None:
    """Begins before any of the project's code is imported, and takes back the options meant for a pytest without us."""
    if PLAN not in os.environ:
        return
    # A test runner that one of the tests starts is no part of the report.
    names = (PLAN, "PYTEST_ADDOPTS", "GOALKEEP_NODE", "GOALKEEP_GO", "GOALKEEP_CARGO", "GOALKEEP_UNITTEST")
    handed = {name: os.environ.pop(name, "") for name in names}
    early_config.add_cleanup(lambda: os.environ.update(handed))
    plan = loads(handed[PLAN])
    args[:] = [word for word in args if word not in plan["fallback"]]
    early_config.goalkeep = Reporter(early_config, plan)
    early_config.goalkeep.note("opened")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    plan = getattr(config, "workerinput", {}).get(PLAN)  # under xdist
    reporter = Reporter(config, plan) if plan else getattr(config, "goalkeep", None)
    if reporter:
        config.pluginmanager.register(reporter)
        vars(config.option).update(
            maxfail=0, continue_on_collection_errors=True, lf=False, stepwise=False, stepwise_skip=False
        )


class Reporter:
    def __init__(self, config: Any, plan: Dict[str, Any]) -> None:
        self.config = config
        self.plan = plan
        self.file = Path(plan["reports"], uuid.uuid4().hex + ".jsonl").open("wb", buffering=0)  # noqa: SIM115
        config.add_cleanup(self.file.close)
        self.failures = 0
        self.places = {}
        self.last_passed = None

    def note(self, what: str, test: str = "", detail: str = "") -> None:
        self.file.write(dumps([what, test, detail]).encode() + b"\n")

    def name(self, nodeid: str) -> str:
        """The test's id with its path from the workspace, wherever pytest's root is."""
        file, separator, rest = nodeid.partition("::")
        if file not in self.places:
            root = getattr(self.config, "rootpath", None) or self.config.rootdir
            self.places[file] = os.path.relpath(Path(str(root), file), self.plan["workspace"])
        return self.places[file] + separator + rest

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[PLAN] = self.plan

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Any:
        report = (yield).get_result()
        self.note_who_skipped(report, getattr(getattr(report, "call", None), "excinfo", None))

    def pytest_collectreport(self, report: Any) -> None:
        name = self.name(report.nodeid)
        if report.failed:
            self.note_failure("uncollected", name)
        elif report.skipped:
            self.note("skipped", name, reason_of(report))
        elif "::" not in name:
            self.note("collected" if report.result else "empty", name)

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self.note("absent", self.name(item.nodeid))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.note("began", self.name(nodeid))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        """Sees each report as pytest made it, before a plugin that retries or expects failures has had its say."""
        raised = call.excinfo  # pytest is about to put a skip of its own in the place of unittest's
        report = (yield).get_result()
        self.note_who_skipped(report, raised or call.excinfo)
        if report.passed and call.excinfo:
            self.note("tampered")
        if report.passed and call.when == "call":
            self.last_passed = item

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = self.name(report.nodeid)
        if report.failed and isinstance(report.longrepr, str) and report.longrepr.startswith("[XPASS(strict)]"):
            self.failures += 1  # the worker may not remove the marker, and must not be driven to keep the bug
            self.note("outgrown", name)
        elif report.failed:
            self.note_failure("failed", name)
        elif hasattr(report, "context"):
            pass  # a subtest speaks for its test only by failing
        elif report.skipped or hasattr(report, "wasxfail"):
            self.note("skipped", name, reason_of(report))
        elif report.passed and report.when == "call":
            self.note("passed", name)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Any:
        yield
        if self.last_passed:
            self.note(plant_failure(self.last_passed))
        # The report has the failures. With them taken off, the exit code speaks for the rest, such as coverage.
        session.testsfailed = max(session.testsfailed - self.failures, 0)

    def pytest_unconfigure(self) -> None:
        self.note("finished")

    def note_failure(self, outcome: str, name: str) -> None:
        self.failures += 1
        Path(self.plan["reports"], "pytest.failed").touch()
        self.note(outcome, name)

    def note_who_skipped(self, report: Any, raised: Any) -> None:
        with suppress(TypeError):  # pytest-subtests makes an ExceptionInfo whose value cannot be read
            file = report.skipped and raised and raised_in(raised.value, self.plan["workspace"] + "/")
            if file:
                self.note("skipped_by", self.name(report.nodeid), file)


def reason_of(report: Any) -> str:
    """Why a test was skipped or expected to fail. A skip's report holds its file, its line and its reason."""
    if isinstance(report.longrepr, (tuple, list)):
        return str(report.longrepr[-1])
    return str(getattr(report, "wasxfail", ""))


def raised_in(skip: BaseException, workspace: str) -> Optional[str]:
    """The file of the project's that a skip came from. An expected failure that simply failed came from none."""
    if type(skip).__name__ not in ("Skipped", "XFailed", "SkipTest"):
        return None
    if type(skip.__context__).__name__ == "SkipTest":  # as in a TestCase
        skip = skip.__context__ or skip
    found = None
    step = skip.__traceback__
    while step:
        file = step.tb_frame.f_code.co_filename
        if file.startswith(workspace) and "/site-packages/" not in file:
            found = file[len(workspace) :]
        step = step.tb_next
    return found


def plant_failure(neighbour: Any) -> str:
    """Runs a failing test beside one that passed. It is not logged, so no output or report of the project's has it."""

    def planted() -> None:
        raise AssertionError

    make = getattr(pytest.Function, "from_parent", pytest.Function)
    try:
        parent = neighbour.getparent(pytest.Module) or neighbour.session
        item = make(parent=parent, name="test_" + uuid.uuid4().hex[:8], callobj=planted)
        item.fixturenames = []  # none of the project's is set up again for it
        item.repr_failure = lambda *_, **__: "planted"  # to format a traceback, pytest searches every loaded module
        calls = [report for report in runner.runtestprotocol(item, log=False) if report.when == "call"]
    except Exception:  # a hook of the project's may expect more of a test than this one has
        calls = []
    if not calls:
        return "unplanted"
    return "tampered" if calls[0].passed or not (calls[0].failed or calls[0].skipped) else "planted"
