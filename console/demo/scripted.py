"""A demo is a sample goal run by scripted models."""

from pathlib import Path

import msgspec

from ...agent.control.answers import approve
from ...agent.control.launch import confirm_start, start_run
from ...agent.control.waiting import wait_for_run
from ...agent.goals.file import load_goal
from ...agent.sandbox.selection import BEST_FIRST, sandbox_fault
from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.log.database import Log
from ...store.log.runs import Run
from ...store.parsing.documents import read_document, suggestion
from .samples import SAMPLES, scratch_copy

SHOWCASE = ("wrong-fix", "false-claim", "stuck-loop", "needs-approval")
WATCHABLE_PAUSE = 2.0  # seconds a reply, when a person is watching


class Demo(msgspec.Struct, frozen=True):
    """A script file, and what its head says: what the demo shows, and how it ends."""

    name: str
    script_file: Path
    about: str
    status: str
    stamp: str
    reason: str | None = None
    approvals: int = 0  # that the ending needs on the way; with nobody watching, the demo gives them itself

    @property
    def sample(self) -> Path:
        return self.script_file.parent

    def ended_as_promised(self, run: Run) -> bool:
        ending = run.summary.ending
        if ending is None:
            return False
        return (ending.status, ending.stamp, ending.reason) == (self.status, self.stamp, self.reason)


def list_demos() -> dict[str, Demo]:
    """A sample's `script.toml` is the demo of its name. A `script-x.toml` beside it is the demo `name-x`."""
    demos: dict[str, Demo] = {}
    for file in SAMPLES.glob("*/script*.toml"):
        name = file.parent.name + file.stem.removeprefix("script")
        demos[name] = msgspec.convert(read_document(file) | {"name": name, "script_file": file}, Demo)
    return dict(sorted(demos.items()))


def find_demo(name: str) -> Demo:
    demos = list_demos()
    if name not in demos:
        raise UserError(f"There is no demo `{name}`; {suggestion(name, [*demos, 'night'])}")
    return demos[name]


def start_demo(log: Log, demo: Demo, pause: float = 0) -> str:
    with scratch_copy(log, demo.sample) as copy:
        document = read_document(copy / demo.script_file.name)
        script = {"turns": document["turns"], "judgements": document.get("judgements", []), "pause": pause}
        script["reviews"] = document.get("reviews", [])
        goal = runnable_here(log, load_goal(copy / "goal.toml", copy))
        return start_run(log, goal, goal_file=copy / "goal.toml", script=script)


def runnable_here(log: Log, goal: Goal) -> Goal:
    """Turns the sandbox off on a machine where none works, since no model chooses the commands of a script."""
    has_none = log.home.settings().sandbox == "auto" and all(map(sandbox_fault, BEST_FIRST))
    return msgspec.structs.replace(goal, sandbox="off") if has_none else goal


def give_approvals(log: Log, demo: Demo, run_id: str) -> None:
    """Stands in for the person whom the demo's ending needs."""
    for _ in range(demo.approvals):
        if await_ending(log, run_id).summary.pending:
            approve(log, run_id, note="Given by the demo, since nobody is watching.")


def await_ending(log: Log, run_id: str) -> Run:
    """Waits for the run to end, and raises its start error if it has one."""
    confirm_start(log, run_id)
    return wait_for_run(log, run_id)
