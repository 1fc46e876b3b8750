"""A whole handover as Markdown: the first screen, then sections that stay short however long the run was."""

from collections.abc import Iterator, Sequence

from ...store.log.runs import Run
from ..format.labels import budget_use
from .first_screen import LOSSES, RISKS, attempt_line, first_screen, is_workers_own, last_words, loss_line, request_gist
from .gathering import Handover
from .markup import block, bullets, code, is_long, paragraphs, prose, titled, whole_block
from .story import Moment, Story, Version

DIFF_LINES = 200
MOST_PROBES = 30


def markdown(run: Run, handover: Handover) -> str:
    story = handover.story
    sections = {
        "In full": paragraphs(*_in_full(run, handover)),
        "Where it is" if run.is_under_way else "Where it stopped": _where(run, story),
        "What the review ran": _probes(run),
        "What is missing": _missing(story),
        "What was attempted": _attempted(run, story),
        "What was done": _done(handover),
        "What else was taken away": bullets([*map(loss_line, handover.taken_away[:-LOSSES])], len(handover.taken_away)),
        "What you did": _moments(story.operator, 8),
        "What was asked": paragraphs(_contract(story.asked[0]), *map(_replan, story.asked[1:])),
        "Cost and confinement": _accounts(run),
    }
    body = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return paragraphs(first_screen(run, handover), *body)


def _in_full(run: Run, handover: Handover) -> Iterator[str]:
    """Whatever the first screen had to cut. A call that waits for approval is never cut here."""
    ending = run.summary.ending
    pending = run.summary.pending
    if pending and (pending.kind == "signoff" or is_long(request_gist(pending))):
        whole = whole_block(pending.detail)
        shown = whole if pending.call else block(pending.detail, DIFF_LINES, longest_line=1_000)
        yield shown
        if shown != whole:
            yield f"`goalkeep show {run.id} --json` has the rest."
    if ending and is_workers_own(ending) and is_long(ending.message):
        yield block(ending.message, 60, longest_line=4_000)
    yield titled("The rest of the residual risk:", bullets([*map(prose, handover.risks[RISKS:])], 30))


def _where(run: Run, story: Story) -> str:
    calls = _moments(story.last_calls, len(story.last_calls))
    said = story.worker_said
    where = f"It {'is' if run.is_under_way else 'stopped'} {prose(story.stopped_at)}."
    where += titled(" The last calls:", calls)
    if not said or not said.what.strip():
        return where
    if len(said.what) <= 300 and last_words(run, story):  # the first screen has them whole
        return where
    return f"{where}\n\nThe worker's last words, in step {said.step}, unverified:\n{block(said.what, 12)}"


def _probes(run: Run) -> str:
    probes = run.summary.review.probes if run.summary.review else ()
    shown = [titled(f"{each.id}, {each.kind}: {prose(each.claim, 300)}", block(each.command, 8)) for each in probes]
    return paragraphs(*shown[:MOST_PROBES])


def _missing(story: Story) -> str:
    outputs = list(story.check_output.items())[:3]
    return paragraphs(*(titled(f"The output of {code(name)}:", block(text, 20, tail=True)) for name, text in outputs))


def _attempted(run: Run, story: Story) -> str:
    alerts = [Moment(alert.step, f"{alert.rule}: {alert.message}") for alert in run.summary.alerts]
    return paragraphs(
        bullets([*map(attempt_line, story.attempted)], 10, latest=True), titled("Alerts:", _moments(alerts, 5))
    )


def _done(handover: Handover) -> str:
    files = [f"{code(file.path)} +{file.added} −{file.removed}" for file in handover.changed or ()]
    return paragraphs(
        bullets(files, 20),
        titled("The evidence came nearer:", _moments(handover.story.progress, 5)),
        titled("Beyond the files, which no rewind takes back:", _moments(handover.story.outside_effects, 10)),
    )


def _contract(version: Version) -> str:
    lines = [f"{prose(name)}: {prose(what)}" for name, what in version.evidence.items()]
    lines += [f"constraint: {prose(constraint)}" for constraint in version.constraints]
    lines += [f"call you if: {prose(condition)}" for condition in version.escalate_at]
    return titled(f"Version 1: {prose(version.objective, 2_000)}", bullets(lines, 30))


def _replan(version: Version) -> str:
    title = f"Version {version.version}, by {prose(version.author)}: {prose(version.reason)}"
    weakenings = bullets([f"weakened: {prose(weakening)}" for weakening in version.weakenings], 10)
    changes = [line for line in version.diff.split("\n")[2:] if line.startswith(("+", "-"))]
    return paragraphs(titled(title, block("\n".join(changes), 12)), weakenings)


def _accounts(run: Run) -> str:
    caps = ", ".join(f"{cap} {spent} of {allowed}" for cap, (spent, allowed) in budget_use(run).items())
    started = run.summary.started.astimezone()
    last = run.summary.updated.astimezone()
    lines = [
        f"Spent: {caps}",
        f"Started {started:%Y-%m-%d %H:%M}; last event {last:%Y-%m-%d %H:%M}",
        f"Workspace: {code(run.summary.goal.workspace)}",
        f"Sandbox: {run.summary.sandbox}",
    ]
    return bullets(lines, len(lines))


def _moments(moments: Sequence[Moment], most: int) -> str:
    return bullets([f"step {moment.step}: {prose(moment.what, 300)}" for moment in moments], most, latest=True)
