"""A sign-off as a small code review: the question, the files, the tests that changed, and then the diffs."""

from collections.abc import Iterable, Iterator

from ....store.log.runs import Run
from ....store.records import FileChange, Patch, Signoff
from ....store.text import count, shorten
from ...format.labels import EVIDENCE_GLYPHS
from ..highlight import patch
from ..styled import EVIDENCE_STYLES, GAP, GOOD, HEADING, MUTED, WARNING, Paragraph, changed_file, line, prose, verbatim

MOST_TESTS = 100  # in each list


def review(run: Run, signoff: Signoff) -> Iterator[Paragraph]:
    yield prose(shorten(run.summary.goal.objective, 200), "bold")
    for name, status in run.summary.evidence.items():
        if status.state != "unchecked":
            mark = f"{EVIDENCE_GLYPHS[status.state]} ", EVIDENCE_STYLES[status.state]
            yield prose(shorten(f"{name}: {status.summary}", 200), MUTED, mark)
    for question in signoff.questions:
        yield prose(question, f"bold {WARNING}", ("? ", WARNING))
    for title, tests in signoff.tests.groups:
        yield GAP
        yield prose(f"{title} ({len(tests):,})", HEADING)
        style = GOOD if tests is signoff.tests.new else WARNING
        yield from verbatim("\n".join(tests[:MOST_TESTS]), style, "  ")
        if len(tests) > MOST_TESTS:
            yield prose(f"  and {len(tests) - MOST_TESTS:,} more", MUTED)
    yield from _diff("Changes to tests, manifests and configuration", signoff.protected, run)
    yield from _diff("The other changes" if signoff.protected.files else "The changes", signoff.rest, run)


def _diff(title: str, changes: Patch, run: Run) -> Iterator[Paragraph]:
    if changes.files:
        yield GAP
        yield prose(count(len(changes.files), "file"), MUTED, (f"{title}  ", HEADING))
        if changes.cut or len(changes.files) > 2:
            yield from file_list(changes.files)
        yield from patch(changes.diff)
    if changes.cut:
        yield prose(f"Some of this diff is left out. `goalkeep diff {run.id}` prints it all.", WARNING)


def file_list(files: Iterable[FileChange]) -> Iterator[Paragraph]:
    for file in files:
        yield Paragraph(changed_file(file.path, file.added, file.removed), line("  "))
