"""What a test needs of this machine's sandboxes. Where `CI` is set, a lack fails the test and does not skip it."""

import os

import pytest

from goalkeep.agent.sandbox.bubblewrap import Bubblewrap
from goalkeep.agent.sandbox.selection import sandbox_fault

BUBBLEWRAP = pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
LANDLOCK = pytest.mark.parametrize("sandbox", ["landlock"], indirect=True)
EVERY_WAY = pytest.mark.parametrize("sandbox", ["bubblewrap", "old bubblewrap", "landlock"], indirect=True)


def need_sandbox(kind):
    fault = sandbox_fault(kind)
    if fault:
        _lacks(f"{kind} does not work here: {fault}")


def need_overlays(folder):
    need_sandbox("bubblewrap")
    if not Bubblewrap(folder).can_discard(folder):
        _lacks("this bubblewrap has no overlays")


def _lacks(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
