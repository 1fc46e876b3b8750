"""Fits a long diff into a limit, so that no file crowds out the others."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...store.records import TreeDiff
from ..files.workspace import Workspace
from ..models.metering.budget import JUDGED_DIFF_BYTES

LONGEST_DIFF_READ = 16 << 20
LEAST_OF_A_FILE = 600
WIDE_CONTEXT = 15  # lines, so that most changed functions show whole
WIDE_DIFF_BYTES = 24_000
SHORTER_LIMITS = (30_000, 15_000, 8_000, 4_000)  # for a review that the caps have no room for


class Excerpt(NamedTuple):
    text: str
    cut: list[str]  # the changed files that it does not show whole
    limit: int | None = None  # the bytes that it was cut to, if it was


def diff_excerpt(workspace: Workspace, limit: int = JUDGED_DIFF_BYTES) -> Excerpt:
    """The diff within its limit. The longest files are cut first, so that a lock file cannot crowd out the change."""
    delivered = workspace.delivered
    files = file_diffs(workspace, delivered)
    share = max(fair_share(list(map(len, files)), limit), LEAST_OF_A_FILE)
    shown: list[bytes] = []
    whole: set[bytes] = set()  # the first lines of the diffs that are not cut
    room = limit
    for file in files:
        room -= min(len(file), share)
        if room < 0:
            break
        shown.append(cut_to(share, file))
        if len(file) <= share:
            whole.add(file.partition(b"\n")[0])
    text = b"".join(shown).decode(errors="replace")
    if sum(map(len, files)) <= limit:
        return Excerpt(text, [])
    paths = [change.path for change in workspace.changes(delivered)]
    cut = [path for path in paths if f"diff --git a/{path} b/{path}".encode(errors="replace") not in whole]
    return Excerpt(text, cut, limit)


def diffs_for_a_review(workspace: Workspace) -> Iterator[Excerpt]:
    """The ways to show the diff, from the fullest to the shortest."""
    wide = _wide_diff(workspace)
    if wide:
        yield wide
    for limit in (JUDGED_DIFF_BYTES, *SHORTER_LIMITS):
        yield diff_excerpt(workspace, limit)


def _wide_diff(workspace: Workspace) -> Excerpt | None:
    """The diff with more context, if that is short. What is kept back for a last review does not pay for it."""
    state = workspace.state
    delivered = workspace.delivered
    patch = workspace.snapshots.patch(delivered.before, delivered.after, LONGEST_DIFF_READ, WIDE_CONTEXT)
    if len(patch) > WIDE_DIFF_BYTES or state.spent.usd > state.goal.budget.usd / 2:
        return None
    return Excerpt(patch.decode(errors="replace"), [])


def file_diffs(workspace: Workspace, move: TreeDiff) -> list[bytes]:
    """The diff of each file that a move changes."""
    patch = workspace.snapshots.patch(move.before, move.after, LONGEST_DIFF_READ)
    return re.split(rb"^(?=diff --git )", patch, flags=re.MULTILINE)[1:]


def cut_to(size: int, diff: bytes) -> bytes:
    return diff if len(diff) <= size else diff[: size - 8] + b"\n[cut]\n"


def fair_share(sizes: list[int], room: int) -> int:
    """The largest size to which each can be cut so that all of them fit in `room`."""
    for taken, size in enumerate(sorted(sizes)):
        if size > room // (len(sizes) - taken):
            return room // (len(sizes) - taken)
        room -= size
    return max(sizes, default=0)
