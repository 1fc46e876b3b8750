"""Refuses a run on a branch whose checks would reach past the copy, or whose hidden checks the copy would show."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from ....store.errors import UserError
from ....store.goal.contract import Goal
from ...sandbox.sandbox import Sandbox
from ..location import Location


def check_copy_is_judged(goal: Goal, location: Location, python_sources: Iterable[Path], sandbox: Sandbox) -> None:
    """Raises the start error. `python_sources` are the folders outside its environment that Python imports from."""
    _check_hidden(goal, location)
    if location.mounted:
        return
    for item in goal.checks:
        if re.search(rf"{re.escape(str(location.checkout))}(?![\w.-])", item.command or ""):
            raise UserError(
                f"The check `{item.id}` names your checkout, {location.checkout}, and without bubblewrap the run's "
                "copy is not at that path. Write its paths relative to the workspace."
            )
    leading_back = [source for source in python_sources if source.resolve().is_relative_to(location.checkout)]
    # PYTHONPATH leads to the copy first, but a module that the worker deleted would still be found in the checkout.
    if leading_back and not goal.setup and not sandbox.hides(location.checkout):
        raise UserError(
            f"The checks could import from your checkout, {leading_back[0]}, in place of the run's copy: their "
            "Python environment is outside the repository, and only bubblewrap can put the copy at its path. "
            f"Install bubblewrap, or make a `.venv` in the project{_or_set_up(location, sandbox)}."
        )


def _or_set_up(location: Location, sandbox: Sandbox) -> str:
    """Without bubblewrap, only a `setup` with no sandbox at all can reach a registry."""
    with_uv = "UV_PROJECT_ENVIRONMENT=.venv uv sync"
    setup = with_uv if (location.copy / "uv.lock").exists() else "python3 -m venv .venv && .venv/bin/pip install -e ."
    return "" if sandbox.can.confines else f', or put setup = "{setup}" in the goal'


def _check_hidden(goal: Goal, location: Location) -> None:
    for item in (item for item in goal.checks if item.hidden):
        paths = [Path(path) for path in item.reads if not Path(path).is_relative_to(goal.workspace)]
        if shown := next((path for path in paths if path.is_relative_to(location.checkout)), None):
            raise UserError(
                f"The hidden check `{item.id}` reads {shown}, and a worker on a branch can read the whole repository. "
                "Move it out."
            )
