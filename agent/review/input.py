"""What the evaluator is shown of the work. The worker wrote much of it, so all of it is fenced as data."""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple

from ...store.records import TreeDiff
from ...store.state.run import RunState
from ...store.text import clip, some
from ..files.workspace import Workspace
from ..models.metering.budget import EVALUATOR_DIFF_BYTES
from ..workers.prompts.goal_text import bullets, recent_calls, result_text

TRANSCRIPT_LIMIT = 4_000
OUTPUT_LIMIT = 1_000
LONGEST_DIFF_READ = 16 << 20
LEAST_OF_A_FILE = 600


class Excerpt(NamedTuple):
    text: str
    cut: list[str]  # the changed files that it does not show whole


def evaluator_input(workspace: Workspace, state: RunState) -> str:
    diff = diff_excerpt(workspace, state)
    transcript = recent_calls(state)
    if state.step and state.step.reply.text:
        transcript.append(f"The worker's last words: {clip(state.step.reply.text, 1_500)}")
    parts = {
        "diff": diff.text or "No file has changed.",
        "not-shown-whole": some(diff.cut, 60),
        "ignored-by-git-and-so-not-delivered": some([c.path for c in workspace.project.off_branch(state.tree)], 30),
        "changed-or-approved-by-the-operator": some(_allowed(workspace, state), 30),
        "checks": "\n".join(result_text(state, result, OUTPUT_LIMIT) for result in state.checks.results.values()),
        "transcript": "\n".join(transcript)[-TRANSCRIPT_LIMIT:],
    }
    # The tags carry a digest of what they enclose, so nothing inside can close them.
    mark = hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
    fenced = [f"<{name}-{mark}>\n{body}\n</{name}-{mark}>" for name, body in parts.items() if body]
    return "\n\n".join([*_from_the_operator(state), f"The data is in the tags that end in -{mark}.", *fenced])


def diff_excerpt(workspace: Workspace, state: RunState) -> Excerpt:
    """The diff within its limit. The longest files are cut first, so that a lock file cannot crowd out the change."""
    delivered = TreeDiff(state.start, workspace.project.as_delivered(state.tree))
    files = file_diffs(workspace, delivered)
    share = max(fair_share(list(map(len, files)), EVALUATOR_DIFF_BYTES), LEAST_OF_A_FILE)
    shown: list[bytes] = []
    whole: set[bytes] = set()  # the first lines of the diffs that are not cut
    room = EVALUATOR_DIFF_BYTES
    for file in files:
        room -= min(len(file), share)
        if room < 0:
            break
        shown.append(cut_to(share, file))
        if len(file) <= share:
            whole.add(file.partition(b"\n")[0])
    text = b"".join(shown).decode(errors="replace")
    if sum(map(len, files)) <= EVALUATOR_DIFF_BYTES:
        return Excerpt(text, [])
    paths = [change.path for change in workspace.changes(delivered)]
    return Excerpt(text, [p for p in paths if f"diff --git a/{p} b/{p}".encode(errors="replace") not in whole])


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


def _allowed(workspace: Workspace, state: RunState) -> list[str]:
    """The files that are just as a person left or approved them. The worker is not to be blamed for these."""
    since = {change.path for change in workspace.changes(TreeDiff(workspace.original, state.tree))}
    return [c.path for c in workspace.changes(TreeDiff(state.start, workspace.original)) if c.path not in since]


def _from_the_operator(state: RunState) -> list[str]:
    notes = state.operator.notes[-5:]
    parts: list[str] = []
    if state.goal.protect.lifted:
        parts.append(f"The goal lets the worker rewrite: {', '.join(state.goal.protect.lifted)}.")
    if state.goal.on_refusal == "signoff":
        parts.append("The worker may change tests, manifests and configuration, but only where the objective needs it.")
    if notes:
        parts.append(f"The operator's latest notes:\n{clip(bullets(notes), 2_000)}")
    return parts
