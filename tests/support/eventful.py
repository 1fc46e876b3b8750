"""A run in a folder, with most kinds of event, whose worker and operator cope with a crash at any point."""

import select
import socket
from contextlib import closing
from typing import get_args

from goalkeep.agent.control import answers, replanning
from goalkeep.agent.control.launch import start_run
from goalkeep.store import events as ev
from goalkeep.store.log.database import Log
from goalkeep.store.log.runs import get_run

from .api import Answer, call, review, together
from .in_process import fork_pausing_runner, fork_runner
from .project import FINISH, MEND, shell

# The kinds that this run cannot have, and that the sweep of an outside agent covers.
SWEPT_IN_A_BATCH = {ev.Requeued, ev.Fitted, *get_args(ev.BatchEvent)} - {ev.HoldLifted}
SWEPT_ON_A_BRANCH = {
    *(ev.Copied, ev.SetupBegan, ev.SetupRan, ev.BranchWritten),
    *(ev.AgentStarted, ev.AgentReleased, ev.AgentFrozen, ev.AgentExited),
}
# A test runner made of shell, since a sweep runs it a thousand times.
SUITE = """\
rm -f untidy
test -e slow && sleep 100
grep -qF 'number * 2' numbers_lib.py || failure='<failure/>'
echo "<testsuite><testcase name='doubles'>$failure</testcase></testsuite>" > {report}
test -z "$failure"
"""
NOTES = "What the operator wrote meanwhile.\n"
PAY = call("pay")
PROOF = call("probe", claim="It multiplies", command="grep -qF 'number * 2' numbers_lib.py")
OPENING = (
    together(shell("echo once >> tally"), PAY),
    together(shell("echo junk > tests/test_numbers.py"), MEND),
    FINISH,
    call("write", path="slow", content=""),
)


def _reviewer(_position, request):
    return PROOF if len(request["messages"]) == 1 else review(probes=["p1"])


class EventfulRun:
    """The API is overloaded, a payment is approved, a change is refused and denied, a claim is refuted, a check is
    stopped, the daily cap is reached, the goal is replanned, and then it is met and proven.
    """

    def __init__(self, project):
        self.project = project
        self.ledger = project.root / "bank" / "ledger"
        self.ledger.parent.mkdir()
        project.write("untidy", "")
        project.api.worker = self._worker
        project.api.reviewer = _reviewer
        self.id = start_run(project.log, self._goal(steps=20))

    def endings(self, at_each_commit=None):
        """Plays the run to its success. Yields it after each runner, before the operator carries on.

        `at_each_commit` is called with "before" and "after", while the runner stands still.
        """
        if at_each_commit:
            self._play_with_pauses(at_each_commit)
        else:
            self._play()
        yield from self.endings_from_here(at_each_commit)

    def endings_from_here(self, at_each_commit=None):
        """As `endings`, for a run whose runner has gone."""
        run = get_run(self.project.log, self.id)
        yield run
        if run.status != "success":
            self._carry_on(run)
            yield from self.endings(at_each_commit)

    def see_through(self):
        for _ in self.endings():
            pass

    def _play(self):
        runner = fork_runner(self.project.home, self.id)
        while runner.wait(0.02) is None:
            self._stop_a_slow_check()
        assert runner.returncode == 0

    def _play_with_pauses(self, at_each_commit):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            runner = fork_pausing_runner(self.project.home, self.id, theirs)
            while runner.wait(0) is None:
                if select.select([ours], [], [], 0.02)[0]:
                    at_each_commit(ours.recv(16).decode())
                    ours.sendall(b"+")
                else:
                    self._stop_a_slow_check()
        assert runner.returncode == 0

    def entries(self):
        return list(self.project.log.read(self.id))

    def _goal(self, **budget):
        pay = {
            "name": "pay",
            "description": "Pay the fee",
            "argv": ["sh", "-c", f"echo paid >> '{self.ledger}'"],
            "effect": ["test", "-s", str(self.ledger)],
            "writes": [str(self.ledger.parent)],
            "irreversible": True,
        }
        stuck = {"stagnation": {"alert": 1, "stop": 9}}
        evidence = [{"id": "suite", "tests": SUITE}, {"id": "linter", "run": "false", "guard": True}]
        return self.project.goal(evidence=evidence, tools=[pay], stuck=stuck, budget=budget)

    def _worker(self, position, _request):
        if position == 0:
            return Answer(status=529, headers={"retry-after": "0"})
        with closing(Log(self.project.home)) as log:
            summary = log.summary(self.id)
        if summary.spent.steps < len(OPENING):
            return OPENING[summary.spent.steps]
        if not self.ledger.exists():
            return PAY
        return FINISH if summary.evidence["suite"].state == "met" else MEND

    def _stop_a_slow_check(self):
        log = self.project.log
        if self.project.has("slow") and isinstance(log.last(self.id).event, ev.CheckBegan):
            log.append(self.id, ev.StopRequested("That check takes too long."))

    def _carry_on(self, run):
        project, pending = self.project, run.summary.pending
        if pending and pending.kind == "approval":
            project.write("notes.txt", NOTES)
            answers.approve(project.log, run.id)
        elif pending:
            answers.deny(project.log, run.id, note="Leave the tests alone.")
        elif run.status == "budget":
            project.configure()
            replanning.replan(project.log, run.id, self._goal(steps=30), reason="More room.", version=1)
        else:
            assert run.status in ("stopped", "crashed"), run.summary.ending
            if project.has("slow"):
                (project.workspace / "slow").unlink()
                project.configure("daily_usd = 0")
            answers.resume(project.log, run.id)
