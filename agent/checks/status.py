"""What the results so far say about the workspace as it is now, and what is still to be asked."""

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.probes import StandingProbe
from ...store.records import OTHERS, REVIEW
from ...store.state.checks import Finding
from ...store.state.run import RunState
from ..ecosystems.runners.ids import broken_tests, excuses, file_of
from .suites.compare import without

SLOW_SECONDS = 5
MOST_RERUNS = 3  # of a check in one step, because files changed while it ran
CHECKING_SHARE = 0.2
MOST_OBJECTING_REVIEWS = 3  # before a person has the last word
ALREADY_MET = "already met; nothing done"


def current(state: RunState, key: str) -> Finding | None:
    """The latest result, unless the files, the world outside or (for a model's) the claim have changed since."""
    finding = state.checks.findings.get(key)
    if finding is None or finding.event.tree != state.tree or finding.seq < state.checks.stale_before:
        return None
    return None if isinstance(finding.event, ev.Judged) and finding.seq < state.last.claimed else finding


def holds(state: RunState, key: str) -> bool:
    finding = current(state, key)
    return finding is not None and finding.met


def checks_hold(state: RunState, *, guards: bool = True) -> bool:
    """Whether the required checks are met. The guards are known only when the run may end."""
    others = current(state, OTHERS)
    if others and not others.met:
        return False
    checks = state.goal.required_checks if guards else state.goal.proving_checks
    return all(holds(state, item.id) for item in checks)


def are_others_due(state: RunState) -> bool:
    """Whether a redo has yet to run the checks of the runs that it started on. Its own come first."""
    return state.redo is not None and checks_hold(state) and current(state, OTHERS) is None


def is_met(state: RunState, *, guards: bool = True) -> bool:
    """Whether all the required evidence is met, except for a sign-off and what the review answers."""
    questions = [item.id for item in state.goal.for_the_evaluator if item in state.goal.required]
    return checks_hold(state, guards=guards) and all(holds(state, question) for question in questions)


def did_nothing(state: RunState) -> bool:
    """Whether the objective is evidence, and the worker has neither changed a file nor called a declared tool."""
    is_evidence = any(item in state.goal.required for item in state.goal.objective_evidence)
    if state.change:
        return False
    return is_evidence and state.tree in (state.start, state.files.untouched) and not state.worker.attempted


def objections(state: RunState) -> list[StandingProbe]:
    """Those that a review of the present files has left standing."""
    return state.reviews.standing.objections if current(state, REVIEW) else []


def is_overruled(state: RunState) -> bool:
    """Whether a person has signed the present files off over the review's objections."""
    standing = {probe.id for probe in objections(state)}
    return bool(standing) and state.is_signed and standing <= state.operator.overruled


def unmet(state: RunState) -> list[str]:
    """The required evidence, and the review, that are known to fail on the present files."""
    keys = [*(item.id for item in state.goal.required), OTHERS, REVIEW]
    return [key for key in keys if (finding := current(state, key)) and not finding.met]


def due_checks(state: RunState, *, thorough: bool, closing: bool) -> list[Evidence]:
    """The checks to run now.

    A slow one waits for its share of the time unless `thorough`. If `closing`, only this step's results count.
    """
    since = max(state.step.seq, state.last.claimed) if closing and state.step else 0
    due: list[Evidence] = []
    for item in state.goal.checks:
        if item.guard and state.baselined and not closing:
            continue
        latest = state.checks.findings.get(item.id)
        if latest is None:
            due.append(item)
            continue
        is_fresh = current(state, item.id) is not None and latest.seq > since
        keeps_rewriting = state.checks.rewrites[item.id] > MOST_RERUNS
        if not is_fresh and not keeps_rewriting and (thorough or _is_worth_running(state, latest)):
            due.append(item)
    return due


def _is_worth_running(state: RunState, latest: Finding) -> bool:
    """Whether to run a check again although the run cannot end on its result."""
    if latest.seq > state.last.replied and state.files.edits_in_step > 1:
        return False  # the operator is typing, and the next step will do
    seconds = latest.event.seconds if isinstance(latest.event, ev.Checked) else 0
    seconds_for_checks = state.spent.minutes * 60 * CHECKING_SHARE
    return seconds <= SLOW_SECONDS or state.checks.check_seconds + seconds <= seconds_for_checks


def due_questions(state: RunState, *, closing: bool) -> list[str]:
    """What to ask a model now. It is asked only while the checks are met, so it can veto and never overrule.

    Optional evidence comes last, so that it cannot use up the money that was kept back for the rest.
    """
    goal = state.goal
    if did_nothing(state) or not checks_hold(state, guards=closing):
        return []
    questions = [item.id for item in goal.for_the_evaluator if item in goal.required]
    if closing:
        questions += [REVIEW] if goal.review and is_met(state) else []
        questions += [item.id for item in goal.for_the_evaluator if item not in goal.required]
    return [question for question in questions if current(state, question) is None]


def success(state: RunState, closing: bool, cap: str | None) -> str | None:
    """Why the run has succeeded, if nothing except a sign-off is left."""
    if not state.spent.steps:
        only_code = all(item.is_code for item in state.goal.required) or state.cycle is not None
        return ALREADY_MET if only_code and checks_hold(state) else None
    if not closing or not checks_hold(state):
        return None
    if did_nothing(state):
        was_cut_off = cap and not state.claim_open and not state.is_signed
        return None if was_cut_off else "No file was changed, and you signed that off."
    if not is_met(state):
        return None
    if not (state.goal.review or state.goal.has_worker):
        return "The checks passed. There was no review."
    if holds(state, REVIEW) or not state.goal.review:
        return "The checks passed." if state.goal.required_checks else "A second model said yes."
    if is_overruled(state) or (objections(state) and _has_no_round_left(state, cap)):
        return "You signed the work off over the review's objections."
    return None


def _has_no_round_left(state: RunState, cap: str | None) -> bool:
    return state.reviews.objecting >= MOST_OBJECTING_REVIEWS or cap in ("usd", "tokens")


def must_pass(state: RunState, item: Evidence) -> list[str]:
    """The tests that failed at the baseline and have to pass. Unlike a check's first result, they outlast a replan."""
    baseline = without(state.checks.baselines.get(item.tests or "", {}), excuses(item.may_fail).search)
    return broken_tests(baseline)


def files_with_tests(state: RunState) -> set[str]:
    """The files in which any baseline found a test."""
    return {file_of(test) for tests in state.checks.baselines.values() for test in tests}
