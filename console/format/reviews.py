"""What a review proved and found, in sentences. What these return is not yet inert."""

from ...store.probes import Review, StandingProbe
from ...store.records import NewTests
from ...store.state.summary import Summary
from ...store.text import count

_CAUTIONS = {
    "JUDGED": "No independent check went from failing to passing, so this rests on a model's judgement.",
    "CHECKED": "No independent check went from failing to passing, and no model judged the work.",
}


def probe_lines(review: Review) -> list[str]:
    """A line for each probe that says something: the objections, then what was mended, then the other proofs."""
    mended = [probe for probe in review.probes if probe.is_mended]
    proofs = [probe for probe in review.proofs if not probe.is_mended]
    against = [f"✘ {probe_sentence(probe)}" for probe in review.objections]
    return against + [f"✔ {probe_sentence(probe)}" for probe in (*mended, *proofs)]


def probe_sentence(probe: StandingProbe) -> str:
    if probe.is_objection:
        return f"{'no longer holds' if probe.kind == 'regression' else 'does not hold'}: {probe.claim}"
    if probe.is_mended:
        return f"{'gap' if probe.kind == 'proof' else 'regression'} found and mended: {probe.claim}"
    return f"proven: {probe.claim}"


def review_gist(review: Review) -> str:
    """The first objection, or else a count of what was proven and mended. It may be empty."""
    if review.objections:
        return f"fails: {review.objections[0].claim}"
    parts = [count(len(review.proofs), "proof")] if review.proofs else []
    for kind, noun in (("kept", "regression"), ("proof", "gap")):
        mended = sum(probe.is_mended and probe.kind == kind for probe in review.probes)
        if mended:
            parts.append(f"{count(mended, noun)} found and mended")
    return "; ".join(parts)


def stamp_caution(run: Summary) -> str:
    """What a success that is not REAL rests on. It is empty if a person overruled an objection, which says more."""
    if not run.ending or (run.review and run.review.objections):
        return ""
    if run.ending.stamp == "CHECKED" and not run.goal.has_worker:
        return "Nothing that failed on the base is shown to pass now."
    return _CAUTIONS.get(run.ending.stamp, "")


def new_tests_line(new: NewTests) -> str:
    return f"New tests: {new.added:,}, of which {new.failing_on_start:,} failed on the starting code"
