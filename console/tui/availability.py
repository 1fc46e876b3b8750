"""Why a key does not apply to the selection. Each function returns that reason, or None if the key applies."""

from collections.abc import Callable

from ...agent.control import caps, telling
from ...agent.control.eligibility import why_not_ask_for_changes, why_not_replan, why_not_resume
from ...agent.landing.candidates import why_not_land
from ...store import events as ev
from ...store.log.runs import Run
from ...store.log.watches import Watch
from ..listing.rows import Group
from .selection import Selection

WhyNot = Callable[[Selection], str | None]


def for_a_run(why_not: Callable[[Run], str | None] = lambda _: None) -> WhyNot:
    """Makes a rule for a selection out of a rule for a run."""

    def rule(selection: Selection) -> str | None:
        if isinstance(selection.subject, Watch):
            return "This is a watch. Open one of its cycles first."
        return why_not(selection.subject) if selection.subject else "No run is selected."

    return rule


replan = for_a_run(why_not_replan)


@for_a_run
def answer(run: Run) -> str | None:
    return None if run.summary.pending else "The run has asked for nothing."


@for_a_run
def resume(run: Run) -> str | None:
    why = why_not_resume(run)
    if why and run.summary.pending:
        return "The run waits for an answer: a approves, d denies."
    if cap := caps.spent_cap(run):
        return f"Its {cap} cap is spent: b raises it, e edits it."
    return why


@for_a_run
def tell(run: Run) -> str | None:
    why = telling.why_not_tell(run)
    if why and run.status != "success":
        return "The run has no worker now. r resumes it with your words."
    return why


@for_a_run
def raise_cap(run: Run) -> str | None:
    at_total = run.summary.ending and run.summary.ending.reason == "total_usd"
    return None if at_total or caps.spent_cap(run) else "No cap has run out. e edits the budget."


@for_a_run
def ended(run: Run) -> str | None:
    return f"The run is {run.status}. s stops it." if run.is_under_way else None


def rewind(selection: Selection) -> str | None:
    why = ended(selection)
    if not why and selection.run.status == "success" and selection.run.summary.goal.branch:
        return "A success on a branch keeps no copy to rewind."
    if not why and not selection.run.summary.goal.has_worker:
        return "It only judges a change, so there is nothing to take back."
    return why


def stop(selection: Selection) -> str | None:
    subject = selection.subject
    if isinstance(subject, Watch):
        return "The watch has already ended." if isinstance(subject.latest, ev.WatchEnded) else None
    return for_a_run(lambda run: run.summary.ending and "The run is not live.")(selection)


def land(selection: Selection) -> str | None:
    row = selection.row
    if selection.marked or (row and row.can_land) or selection.table.group(Group.TO_LAND):
        return None
    return mark(selection)


def mark(selection: Selection) -> str | None:
    row = selection.row
    if row and row.can_land:
        return None
    if why := for_a_run(why_not_land)(selection):
        return why
    return "It has landed." if row and row.result else "It changed no file."


def dismiss(selection: Selection) -> str | None:
    """Asks the row whether it has landed, since the run would ask git."""
    row = selection.row
    if row and row.tag in ("landed", "dismissed", "replaced"):
        return f"It is {row.tag} already."
    return ended(selection) or (None if selection.run.branch else "It has no result on a branch to set aside.")


def ask_for_changes(selection: Selection) -> str | None:
    if selection.row and selection.row.tag == "landed":
        return "It has landed. n queues a new run."
    return start(selection) or for_a_run(why_not_ask_for_changes)(selection)


def next_result(selection: Selection) -> str | None:
    return None if selection.results else "No result waits for you."


def land_all(selection: Selection) -> str | None:
    return None if selection.table.group(Group.TO_LAND) else "No run is ready to land."


def start(selection: Selection) -> str | None:
    return "goalkeep is halted. H lifts that." if selection.table.halted else None


def go_on(selection: Selection) -> str | None:
    table = selection.table
    return start(selection) if table.holds or table.stranded else "No batch is held, and no run needs starting."


def next_waiting(selection: Selection) -> str | None:
    return None if selection.table.group(Group.NEEDS_YOU) else "No run needs you."
