"""Runs a sample goal in a scratch copy, with scripted models."""

from __future__ import annotations

import secrets
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from .. import sample_goals
from ..agent.control.launch import start_run
from ..agent.models.scripted import Script
from ..store.documents import suggestion
from ..store.errors import UserError
from ..store.goal_file import load_goal
from ..store.log import Log
from ..store.runs import Run

SHOWCASE = ("trailing-commas", "false-claim", "stuck-loop", "needs-approval")
WATCHABLE_PAUSE = 1.5  # seconds a reply, when a person is watching


class Promise(msgspec.Struct, frozen=True):
    """The head of a script file: what its demo shows, and how it ends."""

    about: str
    status: str
    stamp: str
    reason: str | None = None


@dataclass(frozen=True)
class Demo:
    name: str
    folder: Path
    promise: Promise
    script: Script

    def ended_as_promised(self, run: Run) -> bool:
        ending, promise = run.summary.ending, self.promise
        return ending is not None and (ending.status, ending.stamp, ending.reason) == (
            promise.status,
            promise.stamp,
            promise.reason,
        )


def list_demos() -> dict[str, Demo]:
    """A sample's `script.toml` is the demo of its name. A `script-x.toml` beside it is the demo `name-x`."""
    demos: dict[str, Demo] = {}
    for file in Path(sample_goals.__file__).parent.glob("*/script*.toml"):
        name, document = (
            file.parent.name + file.stem.removeprefix("script"),
            tomllib.loads(file.read_text(encoding="utf-8")),
        )
        demos[name] = Demo(name, file.parent, msgspec.convert(document, Promise), msgspec.convert(document, Script))
    return dict(sorted(demos.items()))


def find_demo(name: str) -> Demo:
    demos = list_demos()
    if name not in demos:
        raise UserError(f"There is no demo `{name}`; {suggestion(name, demos)}")
    return demos[name]


def start_demo(log: Log, demo: Demo, pause: float = 0) -> str:
    copy = log.home.demos / f"{demo.name}-{secrets.token_hex(3)}"
    shutil.copytree(demo.folder, copy, ignore=shutil.ignore_patterns("__pycache__", "script*.toml"))
    script = msgspec.to_builtins(msgspec.structs.replace(demo.script, pause=pause))
    try:
        return start_run(log, load_goal(copy / "goal.toml", copy), goal_file=copy / "goal.toml", script=script)
    except UserError:
        shutil.rmtree(copy)
        raise
