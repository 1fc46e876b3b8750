"""A run in a few words, for the commands and the dashboard alike. What these return is not yet inert."""

from ...agent.workers.terms import terms_of
from ...store import events as ev
from ...store.goal.contract import CAPS, Cap, Goal
from ...store.log.queue import GO_ON
from ...store.log.runs import Run
from ...store.log.watches import Watch
from ...store.parsing.amounts import dollars
from ...store.records import CheckState
from ...store.state.batch import Batch
from ...store.text import count
from .text import duration, tokens

EVIDENCE_GLYPHS: dict[CheckState, str] = {"met": "✔", "missing": "✘", "error": "!", "unchecked": "○"}


def status_label(run: Run) -> tuple[str, str]:
    """A glyph and a word, so that colour is never needed."""
    ending = run.summary.ending
    if run.status == "queued":
        return "○", "queued"
    if ending is None:
        return ("●", "running") if run.status == "running" else ("!", "crashed")
    if ending.status == "success":
        return "✔", ending.stamp
    if ending.status == "needs_human":
        return "!", "needs you"
    if ending.status == "stopped":
        return "■", "stopped"
    return "✘", ending.stamp if ending.stamp == "CLAIMED" else ending.status


def agent_name(run: Run) -> str:
    """The outside agent that does the work. Empty for the built-in worker."""
    return terms_of(run.summary.goal).label


def when_told(run: Run) -> str:
    """When the run's worker gets a message that is sent now."""
    return "at its start" if run.status == "queued" else "at its next step"


def watch_label(watch: Watch) -> tuple[str, str]:
    if isinstance(watch.latest, ev.WatchEnded):
        return "■", "ended"
    if watch.pid is None:
        return "!", "died"
    is_paused = isinstance(watch.latest, ev.WatchTicked) and watch.latest.phase == "paused"
    return ("‖", "paused") if is_paused else ("↻", "watching")


def schedule(plan: ev.WatchStarted) -> str:
    return f"every {duration(plan.every)}" if plan.every else f"on a change to {', '.join(plan.on_change)}"


def evidence_count(run: Run) -> str:
    statuses = run.summary.evidence.values()
    return f"{sum(status.state == 'met' for status in statuses)}/{len(statuses)}"


def amount(cap: Cap, value: float) -> str:
    if cap == "usd":
        return dollars(value)
    if cap == "tokens":
        return tokens(int(value))
    return f"{round(value, 2 if value < 1 else 1):.10g}"


def budget_use(run: Run) -> dict[Cap, tuple[str, str]]:
    """What is spent and what is allowed, for each cap that is set."""
    limits = caps_of(run.summary.goal)
    return {cap: (amount(cap, getattr(run.spent, cap)), limit) for cap, limit in limits.items()}


def caps_of(goal: Goal) -> dict[Cap, str]:
    """The amount of each cap that is set."""
    return {cap: amount(cap, getattr(goal.budget, cap)) for cap in CAPS if getattr(goal.budget, cap) is not None}


def limits_line(goal: Goal) -> str:
    return ", ".join(f"{cap} {limit}" for cap, limit in caps_of(goal).items())


def protected_line(baseline: ev.BaselineTaken) -> str:
    return f"Protected: new test configuration, .git and {count(baseline.protected_count, 'existing file')}"


def cost_note(run: Run) -> str:
    summary = run.summary
    if summary.simulated:
        return "simulated"
    is_unsettled = summary.estimated or (summary.reserved and run.status != "running")
    return "partly estimated" if is_unsettled else ""


def why_stalled(batch: Batch) -> str:
    """Why a batch does not go on, and what to type."""
    run = next(iter(batch.held_runs or batch.runs.values()))
    name = f"The batch of run {run.id}"
    if batch.hold:
        way_on = GO_ON
        if batch.hold.cause == "total_usd":
            way_on = f"`goalkeep resume {run.id} --total-usd N` raises the cap, and goes on with all that was held."
        return f"{name} is held, with {count(len(batch.queued), 'run')} queued. {batch.hold.message} {way_on}"
    if batch.state.train and batch.state.train.fault:
        return f"{name} could not be fitted together. {batch.state.train.fault} `goalkeep queue` tries again."
    return f"{name} was halted, or its process is gone. `goalkeep queue` goes on with it."
