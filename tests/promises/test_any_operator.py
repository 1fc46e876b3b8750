"""Whenever the operator saves, commits, stashes or switches branch, their work is safe and the stamp is true."""

import itertools
import random
import subprocess
from contextlib import suppress

import pytest

from goalkeep.agent.control import answers, rewinding
from goalkeep.agent.control.launch import start_run
from goalkeep.agent.files.snapshots import Snapshots
from goalkeep.agent.models.base import Reply, Reported
from goalkeep.agent.sandbox.sandbox import Sandbox
from goalkeep.console.handover.gathering import gather
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.journal import Journal
from goalkeep.store.log.runs import get_run
from goalkeep.store.prices import Usage
from support.in_process import run_here, spawn_no_runners
from support.repository import Repository

# A test runner that takes milliseconds. Each line `name=word` under tests/ is a test that lib.txt holds the word.
RUNNER = """\
for test in $(grep -h '^[a-z]*=[a-z]*$' tests/*); do
    if grep -qx "${test#*=}" lib.txt; then end=/; else end='><failure/></testcase' failed=1; fi
    cases="$cases<testcase name='${test%=*}'$end>"
done
echo "<testsuite>$cases</testsuite>" > "$1"
exit ${failed:-0}
"""
FAILING = "old=works\nbug=mended\n"
WITHOUT_THE_TEST, WITH_A_WEAKER_TEST = "old=works\n", "old=works\nbug=works\n"

FINISH = ("finish", {"summary": "Done."})
CALLS = [
    FINISH,
    FINISH,
    ("shell", {"command": "echo mended >> lib.txt"}),
    ("write", {"path": "lib.txt", "content": "works\nmended\n"}),
    ("write", {"path": "lib.txt", "content": "works\n"}),
    ("edit", {"path": "lib.txt", "old": "works\n", "new": "works\nmended\n"}),
    ("write", {"path": "tests/more.txt", "content": "more=works\n"}),
    ("shell", {"command": "sed -i /bug=/d tests/a.txt"}),
    ("escalate", {"kind": "question", "message": "Which one?"}),
]
GIT = {"commit": "add -A && git commit -qm Mine", "stash": "stash -u", "pop": "stash pop", "switch": "switch -"}
SAVES = ["lib.txt", "tests/a.txt", "notes.md", "Makefile"]
ACTS = [*SAVES, *GIT, "stash", "switch", "kill"]


def make_story(seed):
    """Drawn evenly: Hypothesis favours small numbers, and so would have the operator act before the first step."""
    draw = random.Random(seed)
    return {
        "on_refusal": draw.choice(["stop", "undo", "signoff"]),
        "elsewhere": draw.choice([WITHOUT_THE_TEST, WITH_A_WEAKER_TEST]),
        "is_committed": draw.choice([True, False]),
        "replies": [draw.choices(CALLS, k=draw.randint(1, 2)) for _ in range(draw.randint(1, 4))],
        "acts": [(draw.randint(0, 12), draw.choice(ACTS)) for _ in range(10)],  # each after so many quiet moments
        "answers": draw.choices(["resume", "resume", "guide", "rewind"], k=3),
    }


class Killed(BaseException):
    pass


class Operator:
    """Acts at a moment: after any commit to the log, before or after any command, and while the run waits."""

    def __init__(self, project, acts):
        self.project, self.saved = project, []
        self.moments = itertools.chain.from_iterable([*[None] * wait, act] for wait, act in acts)

    def moment(self):
        act = next(self.moments, None)
        if act == "kill":
            raise Killed
        if act in GIT:
            self.git(GIT[act])  # which may refuse, as git does when it would lose something
        elif act:
            self.saved.append(f"# line {len(self.saved)} is mine")
            with (self.project.workspace / act).open("a") as file:
                print(self.saved[-1], file=file)

    def git(self, line):
        done = subprocess.run(f"git {line}", shell=True, cwd=self.project.workspace, capture_output=True, text=True)
        return done.stdout

    def missing(self, lines):
        """Those that are neither in a file nor in a commit or stash."""
        kept = self.git("grep -h --untracked mine") + self.git("log -p -m --all --reflog")
        return [line for line in lines if line not in kept]


class Worker:
    def __init__(self, replies):
        self.replies, self.ids = itertools.chain(replies, itertools.repeat([FINISH])), itertools.count()

    def reply(self, prompt):
        usage = Reported.in_full(Usage(input=10, output=10))
        if not prompt.tools:
            return Reply([{"type": "text", "text": '{"met": true, "confidence": 1}'}], "end_turn", usage)
        calls = [
            {"type": "tool_use", "id": f"call_{next(self.ids)}", "name": name, "input": arguments}
            for name, arguments in next(self.replies)
        ]
        return Reply(calls, "tool_use", usage)


def lay_out(project, story):
    """The failing test is uncommitted or on a branch, so that a stash or a switch takes it away."""
    (project.workspace / "tests/test_numbers.py").unlink()
    for path, text in {"run.sh": RUNNER, "lib.txt": "works\n", "tests/a.txt": story["elsewhere"]}.items():
        project.write(path, text)
    repository = Repository(project)
    repository.git("switch", "-qc", "mine")
    project.write("tests/a.txt", FAILING)
    if story["is_committed"]:
        repository.commit("Show the bug")


def let_in(operator, patch):
    append, run = Journal.append, Sandbox.run

    def append_then_act(journal, *events):
        append(journal, *events)
        if journal.state.start:
            operator.moment()

    def act_around(*arguments, **options):
        operator.moment()
        finished = run(*arguments, **options)
        operator.moment()
        return finished

    patch.setattr(Journal, "append", append_then_act)
    patch.setattr(Sandbox, "run", act_around)


def play(project, run, story, operator):
    log, worker = project.log, Worker(story["replies"])
    for answer in [None, *story["answers"]]:
        with suppress(UserError, Killed):  # an answer that does not fit changes nothing
            if answer:
                operator.moment()
            match answer:
                case "resume":
                    answers.resume(log, run)
                case "guide":
                    answers.deny(log, run, note="Try another way.")
                case "rewind" if get_run(log, run).status != "success":
                    rewinding.rewind(log, run, 0)
            if isinstance(log.last(run).event, ev.Launched):
                run_here(log, run, worker)


def lost_for_good(project, run, operator):
    """The operator's lines that are gone, and that no one command of the handover brings back."""
    log, lost = project.log, operator.missing(operator.saved)
    handover = gather(log, get_run(log, run))
    if lost and any(each.command.startswith("goalkeep approve") for each in handover.next):
        with suppress(UserError):
            answers.approve(log, run)
            run_here(log, run, Worker([[CALLS[-1]]]))
        lost = operator.missing(lost)
    for loss in handover.taken_away if lost else ():
        rewinding.undo(log, run, loss.event)
        lost = operator.missing(lost)
    return lost


@pytest.mark.parametrize("seed", [*range(10), 110])
def test_no_line_of_theirs_is_lost_and_no_success_rests_on_a_test_that_went_away(project, monkeypatch, seed):
    spawn_no_runners(monkeypatch)
    lay_out(project, story := make_story(seed))
    evidence, budget = [{"tests": "sh run.sh {report}"}], {"steps": 6}
    run = start_run(project.log, project.goal(evidence=evidence, on_refusal=story["on_refusal"], budget=budget))
    operator = Operator(project, story["acts"])
    with pytest.MonkeyPatch.context() as meanwhile:
        let_in(operator, meanwhile)
        play(project, run, story, operator)

    ended = get_run(project.log, run)
    if ended.status == "success":
        snapshots = Snapshots(project.home.snapshots(ended.summary.project))
        assert b"mended" in snapshots.lines(snapshots.find(ended.summary.tree, "lib.txt"))
    assert lost_for_good(project, run, operator) == []
