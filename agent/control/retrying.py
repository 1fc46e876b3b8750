"""Queues more work for an ended run: its goal again, from the checkout as it is now, or changes to its result."""

import dataclasses
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.contract import Evidence, Goal
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.queue import Queue
from ...store.log.runs import Run, get_run, look_up_run
from ...store.records import ESCALATE_AT, REFUTED, EarlierAttempt
from ...store.state.run import RunState
from ...store.text import clip, shorten
from ..ecosystems.runners.ids import broken_tests, exactly
from ..files.workspace import Workspace
from ..goals.amending import Options, amend, with_evidence
from ..goals.reading import OBJECTIVE_ID
from ..spawning import wake
from ..workers.prompts.goal_text import result_text
from . import history
from .eligibility import why_not_ask_for_changes
from .queueing import Job, enqueue
from .telling import author, checked_note

PATCH_LIMIT = 24_000
OUTPUT_LIMIT = 1_500


def retry(log: Log, run_id: str, options: Options, note: str = "") -> str:
    """Queues the new run in this one's batch, and returns its id. Its worker is shown this attempt."""
    run = get_run(log, run_id)
    if why := why_not_retry(run):
        raise UserError(why)
    journal = Journal(log, run_id)
    state = journal.state
    goal = with_evidence(state.goal, state.guards_left_out)
    if state.redo:  # it had only what the first run left
        goal = replace(goal, budget=replace(goal.budget, usd=goal.budget.usd + state.redo.spent_usd))
    if not goal.has_worker:
        goal = _for_a_worker(goal, state)
        options = dataclasses.replace(options, agent=options.agent or log.home.settings().agent)
    goal = amend(goal, dataclasses.replace(options, branch=True))
    earlier = EarlierAttempt(run_id, _why_it_did_not_do(state), patch_of(journal))
    goal_file = Path(state.goal_file) if state.goal_file else None
    job = Job(goal, goal_file, state.script, earlier, checked_note(note))
    if not state.goal.has_worker:
        job = _to_mend(job, state, earlier)
    (again,) = enqueue(log, [job], batch=state.batch)
    attempts = {name for name in (run_id, state.replaced_by, state.redo and state.redo.of) if name}
    _hand_followers_to(log, again, attempts)
    for name in attempts:
        attempt = look_up_run(log, name)
        if attempt and attempt.standing == "ready":  # `land --all` must not land one job twice
            log.append(name, ev.Dismissed(author()))
    return again


def why_not_retry(run: Run) -> str | None:
    if run.is_under_way:
        return f"Run {run.id} is still {run.status}. Wait for it, or `goalkeep stop {run.id}`, and then retry."
    return None


def _hand_followers_to(log: Log, again: str, attempts: set[str]) -> None:
    """The runs that have yet to start from an earlier attempt now wait for the retry."""
    with log.transaction():  # so that none of them starts meanwhile
        followers = [run for run in Queue(log).waiting if attempts.intersection(run.needs) and not run.start]
        for run in followers:
            others = [name for name in run.needs if name not in attempts]
            log.append(run.id, ev.Requeued(needs=(*others, again)))
    for batch in {run.batch for run in followers}:
        wake(log, batch)


def _for_a_worker(goal: Goal, verified: RunState) -> Goal:
    """A verified change's goal, with the review that a worker gets. The failures that were excused stay so."""
    evidence: list[Evidence] = []
    for item in goal.success_evidence:
        if verified.change and item.id in verified.change.excused:
            on_base = broken_tests(verified.checks.baselines.get(item.subject, {}))
            now = verified.checks.latest_tests(item) if on_base else {}
            failing = [exactly(test) for test in on_base if now.get(test) != "passed"]
            evidence.append(replace(item, may_fail=(*item.may_fail, *failing)))
        else:
            evidence.append(item)
    goal = replace(goal, success_evidence=tuple(evidence), review=True)
    return with_evidence(goal, [Evidence(id=OBJECTIVE_ID, judge=goal.objective)])


def _to_mend(job: Job, verified: RunState, earlier: EarlierAttempt) -> Job:
    """The worker gets a refuted change in its files. Any other commit is done again from its patch."""
    assert verified.change
    is_refuted = verified.ending is not None and verified.ending.reason == REFUTED
    if verified.change.commit and not is_refuted:
        return job
    earlier = replace(earlier, is_applied=True)
    job = dataclasses.replace(job, earlier=earlier, probes=verified.reviews.for_a_redo)
    if verified.change.commit:
        return dataclasses.replace(job, change=verified.change, point=verified.starting_point)
    return job  # the user's files have the change already


def _why_it_did_not_do(state: RunState) -> str:
    """Its ending and its unmet evidence. Of a hidden check there is only the id and the state."""
    ending = state.ending
    if state.has_succeeded:
        cause = state.left_out.why if state.left_out else state.why_unfit
        cause = cause or "It may conflict with newer changes, or fail beside them."
        return f"It passed its checks, but was not landed. {cause}"
    # Only these endings are in words that cannot quote a check.
    is_safe = ending and (ending.reason in (None, "stuck", "question", "replan") or ending.status == "budget")
    if ending is None:
        outcome = "Its runner crashed."
    elif is_safe or not any(item.hidden for item in state.goal.checks):
        outcome = f"It ended as {ending.reason or ending.status}: {clip(ending.message, 2_000)}"
    else:
        outcome = f"It ended as {ending.reason or ending.status}."
    findings = [finding for key, finding in state.checks.findings.items() if not finding.met and key != ESCALATE_AT]
    return "\n".join([outcome, *(result_text(state, finding.event, OUTPUT_LIMIT) for finding in findings)])


def patch_of(journal: Journal) -> str:
    """A run's change, without the values of secrets, for the first event of another."""
    with suppress(UserError):  # its snapshots may be lost, and the goal is still worth another try
        patch = history.diff(journal.log, journal.state, limit=PATCH_LIMIT)
        redact = Workspace(journal).redactor
        redact.refresh()
        text = redact(patch.decode(errors="replace"))
        return text + ("\n[the patch is cut here]" if len(patch) >= PATCH_LIMIT else "")
    return ""


def ask_for_changes(log: Log, run_id: str, changes: str) -> str:
    """Does what `queue CHANGES --after RUN` does, with that run's checks and terms. Returns the new run's id."""
    run = get_run(log, run_id)
    if why := why_not_ask_for_changes(run):
        raise UserError(why)
    if run.landed:
        raise UserError(f"Run {run.id} has landed, so queue the changes as a new run.")
    objective = checked_note(changes)
    if not objective:
        raise UserError("Say what should change.")
    state = Journal(log, run.id).state
    goal_file = Path(state.goal_file) if state.goal_file else None
    note = f"Your files have the work of run {run.id}, whose objective was: {shorten(state.goal.objective, 2_000)}"
    job = Job(_with_objective(state.goal, objective), goal_file, note=note)
    return enqueue(log, [job], after=run.id)[0]


def _with_objective(goal: Goal, objective: str) -> Goal:
    """The checks must go on passing. What a model judged, and any demand for new tests, were about the old work."""
    goal = goal.without([item for item in goal.success_evidence if item.judge])
    kept = tuple(replace(item, new=0) for item in goal.success_evidence)
    goal = replace(goal, objective=objective, success_evidence=kept, task=None)
    return with_evidence(goal, [Evidence(id=OBJECTIVE_ID, judge=objective)])
