"""A result on one screen: what changed, what is in doubt, what proves it, and what the models say of it."""

from collections.abc import Iterable, Iterator

from textual.content import Content

from ....agent.control.history import changed_files
from ....agent.files.branches.message import subject_of
from ....store import events as ev
from ....store.errors import UserError
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.probes import Review
from ....store.state.summary import Summary
from ....store.text import clip, shorten, some
from ...format.labels import EVIDENCE_GLYPHS
from ...format.reviews import new_tests_line, probe_sentence, stamp_caution
from ...listing.rows import UNCLAIMED, is_unclaimed, last_reply
from ..styled import (
    BAD,
    EVIDENCE_STYLES,
    GAP,
    GOOD,
    MUTED,
    WARNING,
    Paragraph,
    changed_file,
    dotted,
    fit,
    line,
    prose,
    warning,
)
from .tab import TextTab

MOST_FILES = 6
LONGEST = 2_000  # characters of any one text
_LABEL_WIDTH = 10


class ReviewTab(TextTab):
    title = "Review"

    def read(self, log: Log, run: Run) -> tuple[str, list[Paragraph]]:
        summary = run.summary
        review = summary.review or Review()
        unclaimed = is_unclaimed(log, summary)
        subject = subject_of(summary)
        objective = "" if summary.goal.objective == subject else summary.goal.objective
        in_doubt = list(doubts(summary, unclaimed=unclaimed))
        if not (summary.has_succeeded or in_doubt):
            in_doubt = [warning("The work is not finished.")]
        return "", [
            prose(subject, "bold"),
            *_section("Changed", [_files(log, summary)]),
            *_section("Built on", _builds_on(log, summary)),
            GAP,
            *_section("In doubt", in_doubt or [prose("Nothing was found.", MUTED)]),
            *_section("Proven", _proofs(review)),
            *_section("Checks", _checks(summary)),
            GAP,
            *_section("Reviewer", _text(review.explanation) or [prose("There is no review.", MUTED)]),
            *_section("Worker", _text("" if unclaimed else _last_words(log, summary), MUTED)),
            *_section("Goal", _text(objective, MUTED)),
        ]

    def caption(self) -> Content:
        return self.more_below()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Changed())

    def on_resize(self) -> None:
        self.call_after_refresh(self.post_message, self.Changed())


def doubts(run: Summary, *, unclaimed: bool) -> Iterator[Paragraph]:
    """Each reason to look closer before the work is accepted, the gravest first."""
    objections = run.review.objections if run.review else []
    for probe in objections:
        yield prose(probe_sentence(probe), BAD, ("✘ ", BAD))
    signoff = run.pending and run.pending.signoff
    if signoff:
        for question in signoff.questions:
            repeats_them = objections and all(probe.claim in question for probe in objections)
            if not repeats_them:
                yield prose(question, WARNING, ("? ", WARNING))
        if signoff.protected.files:
            yield warning(f"Protected files changed: {some([file.path for file in signoff.protected.files], 3)}")
        for title, tests in signoff.tests.groups:
            if tests is not signoff.tests.new:
                yield warning(f"{title}: {shorten(some(tests, 3), 300)}")
    for text in filter(None, _cautions(run, unclaimed)):
        yield warning(shorten(text, LONGEST))


def _cautions(run: Summary, unclaimed: bool) -> Iterator[str]:
    if run.replaced_by:
        yield f"Run {run.replaced_by} replaces it. {run.why_unfit}"
    elif run.left_out:
        yield f"It was left out of the last landing. {run.left_out.why}"
    elif run.why_unfit:
        yield f"It does not fit with the rest of its batch. {run.why_unfit}"
    if unclaimed:
        yield UNCLAIMED + (f" Its later files are on {run.later_branch}." if run.later_branch else "")
    if run.weakened:
        yield "A replan weakened its goal."
    if run.result and run.result.left_out:
        names = some(run.result.left_out, total=run.result.left_out_count)
        yield f"Not on the branch, being secret or ignored: {names}"
    if run.ending:
        yield from run.ending.risks
        yield stamp_caution(run)


def _section(label: str, paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """Indents the paragraphs, and puts the label before the first."""
    for paragraph in paragraphs:
        yield paragraph._replace(lead=fit((label, MUTED), _LABEL_WIDTH) + paragraph.lead)
        label = ""


def _text(text: str, style: str = "") -> list[Paragraph]:
    return [prose(clip(text.strip(), LONGEST), style)] if text.strip() else []


def _files(log: Log, run: Summary) -> Paragraph:
    try:
        files = changed_files(log, run)
    except (UserError, OSError):
        return prose("Unknown, as the snapshots are lost.", WARNING)
    if not files:
        return prose("No file.", MUTED)
    named = [changed_file(file.path, file.added, file.removed) for file in files[:MOST_FILES]]
    rest = f"{len(files) - MOST_FILES:,} more" if len(files) > MOST_FILES else ""
    return Paragraph(dotted(*named, (rest, MUTED)))


def _builds_on(log: Log, run: Summary) -> Iterator[Paragraph]:
    """The results that it cannot land without, or their redos, and why it is itself a redo."""
    for needed in filter(None, map(log.summary, run.needs)):
        yield prose(subject_of(needed), lead=(f"{needed.replaced_by or needed.id} ", MUTED))
    if run.redo:
        first = log.summary(run.redo.of)
        base = some(run.redo.on) or "The start of its batch"
        yield prose(f"{base}, as a redo of {run.redo.of}. {shorten(first.why_unfit, 300) if first else ''}", MUTED)


def _proofs(review: Review) -> Iterator[Paragraph]:
    for probe in review.probes:
        if probe.is_mended:
            yield prose(probe_sentence(probe), lead=("✔ ", GOOD))
        elif probe.kind == "proof":
            yield prose(probe.claim, lead=("✔ ", GOOD))


def _checks(run: Summary) -> Iterator[Paragraph]:
    marks: list[Content] = []
    for item in run.goal.success_evidence:
        status = run.evidence[item.id]
        mark = line((EVIDENCE_GLYPHS[status.state], EVIDENCE_STYLES[status.state]), " ", item.id)
        if item.is_code and (status.first, status.state) == ("missing", "met"):
            mark = line(mark, (" (unmet at the start)", MUTED))
        marks.append(mark)
    yield Paragraph(line("  ").join(marks))
    if run.new_tests:
        yield prose(new_tests_line(run.new_tests), MUTED)


def _last_words(log: Log, run: Summary) -> str:
    """The summary that the worker gave with its claim, or else the text of its last reply."""
    reply = last_reply(log, run) if run.spent.steps else None
    if not isinstance(reply, ev.Replied):
        return ""
    summaries = [str(call.args.get("summary", "")) for call in reply.calls if call.tool == "finish"]
    return "".join(summaries[-1:]) or reply.text
