"""The list on a handover's first screen: where the evidence stands, then a line for each fact that applies."""

from __future__ import annotations

from collections.abc import Iterator

from ...agent.control.losses import Loss
from ...store.log.runs import Run
from ...store.text import count, some
from ..format.event_lines import files_line
from ..format.labels import EVIDENCE_GLYPHS, budget_use, cost_note
from ..format.text import duration
from ..listing.rows import UNCLAIMED
from .gathering import Handover
from .markup import bullets, code, prose
from .story import Story

LOSSES = 2  # how many the first screen names


def evidence_lines(run: Run, story: Story) -> str:
    required = {item.id for item in run.summary.goal.required}
    lines = [f"✘ the review of the diff objects · {prose(story.veto, 300)}"] if story.veto else []
    for name, status in sorted(run.summary.evidence.items(), key=lambda row: row[1].state == "met"):
        notes = "" if name in required else " (optional)"
        notes += " (before the latest change)" if name in story.stale else ""
        summary = f" · {prose(status.summary, 160)}" if status.summary and status.state != "unchecked" else ""
        lines.append(f"{EVIDENCE_GLYPHS[status.state]} {prose(name)}: {status.state}{notes}{summary}")
    return bullets(lines, 8)


def facts(run: Run, handover: Handover) -> Iterator[str]:
    summary = run.summary
    story = handover.story
    yield from map(loss_line, handover.taken_away[-LOSSES:])
    earlier = handover.taken_away[:-LOSSES]
    if earlier:
        yield f"{len(earlier):,} more like that: `goalkeep handover {run.id}` lists them."
    changed = "unknown, as the snapshots are lost" if handover.changed is None else files_line(handover.changed)
    yield f"Changed: {prose(changed) or 'nothing'}"
    yield from _about_the_branch(run)
    if handover.left_out:
        yield f"Left out of the last landing: {prose(handover.left_out, 300)}"
    if run.status == "success" and story.stale:
        yield "The files were rewound after this success, so they are no longer those that passed."
    if story.unclaimed:
        yield UNCLAIMED
    if story.put_back:
        met, last = story.put_back
        yield f"The files were put back to step {met}, which met the evidence. The work up to step {last} did not."
        if summary.later_branch:
            yield f"The later files are on the branch {code(summary.later_branch)}."
    if story.unread and summary.ending:
        yield "The worker has not read your latest words."
    if story.outside_effects:
        yield f"Beyond the files: {prose(some([action.what for action in reversed(story.outside_effects)], 2))}"
    if story.refused_hosts:
        yield f"Hosts that commands were refused: {prose(some(story.refused_hosts), 400)}"
    if story.unknown:
        calls = [f"{call.what} (step {call.step})" for call in reversed(story.unknown)]
        yield f"Cut off, outcome unknown: {prose(some(calls, 2))}"
    quarantined = [name for name, record in summary.tools.items() if record.quarantined]
    if quarantined:
        yield f"Quarantined until a replan: {prose(some(quarantined))}"
    if summary.version > 1:
        yield f"Goal version {summary.version}{', weakened by a replan' if summary.weakened else ''}"
    cost = " of ".join(budget_use(run)["usd"])
    if cost_note(run):
        cost += f" ({cost_note(run)})"
    where = f"agent: {prose(summary.goal.agent)}" if summary.goal.has_outside_agent else f"sandbox: {summary.sandbox}"
    yield f"Spent: {cost}, {count(run.spent.steps, 'step')}, {duration(run.spent.minutes * 60)} · {where}"


def loss_line(loss: Loss) -> str:
    """What a run took away, and the way back to it."""
    what = loss.how.capitalize()
    if loss.how != "rewound":
        what += f" in step {loss.step}"
    return f"{what}: {prose(some(loss.paths, 3))}. If any of that was yours, `{loss.command}` brings it back."


def _about_the_branch(run: Run) -> Iterator[str]:
    result = run.summary.result
    if result:
        yield f"Branch: {code(result.branch)}{', landed' if run.landed else ''}"
    if result and result.left_out:
        names = some(result.left_out, total=result.left_out_count)
        yield f"Not on the branch, being secret or ignored: {prose(names)}"
