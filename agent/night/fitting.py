"""Fits a batch's results together, by building the train that `land` would, and makes the redos of those left out."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import LogError, UserError
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.landings import Landings, result_of
from ...store.records import EarlierAttempt, Redo, StartingPoint
from ...store.state.batch import Batch
from ...store.state.summary import Summary
from ...store.state.train import in_train_order
from ..control.retrying import patch_of
from ..keep_awake import keep_awake
from ..landing.fitting import fit_runs
from ..landing.train import Fit

NOT_TRIED = ev.Fitted(None)
AUTHOR = "goalkeep"


class Fitting(NamedTuple):
    train: ev.TrainBuilt
    outcomes: dict[str, ev.Fitted]  # for each run whose standing has changed


def fit_batch(log: Log, batch: Batch) -> Fitting:
    """The events of a fitting. It logs none of them."""
    changed = {run.id for run in batch.results if not _is_as_fitted(log, run)}
    return _with_new_redo(batch, changed) or _fit_all(log, batch, changed)


def _with_new_redo(batch: Batch, changed: set[str]) -> Fitting | None:
    """Adds a redo to the train with no check, if more redos follow. Its claim has just run all the checks."""
    last = batch.state.train
    if last is None or len(changed) != 1 or not batch.redoes_a_success_next:
        return None
    (run,) = (batch.runs[name] for name in changed)
    if not (run.redo and run.has_succeeded) or run.needs or run.dismissed or run.redo.of not in batch.runs:
        return None
    first = batch.runs[run.redo.of]
    if not batch.can_land(first) or run.redo.on != train_under(batch, first):
        return None
    train = ev.TrainBuilt(batch.results_digest, (*last.fitted, run.id), last.to_redo, provisional=True)
    return Fitting(train, {run.id: ev.Fitted(True), first.id: ev.Fitted(False, first.why_unfit, run.id)})


def _fit_all(log: Log, batch: Batch, changed: set[str]) -> Fitting:
    landings = Landings(map(result_of, batch.results))
    standings = {run.id: landings.standing(result_of(run)) for run in batch.results}
    landed = {name for name in standings if standings[name] == "landed"}
    set_aside = {run.id for run in batch.results if run.dismissed or standings[run.id] == "reverted"} - landed
    redos = {run.redo.of: run for run in batch.results if run.redo and run.redo.of not in landed}
    # A run stays replaced by a redo that has landed and was then forgotten.
    done = {run.id for run in batch.results if run.replaced_by and run.replaced_by not in batch.runs}
    passed_over = {*set_aside, *done, *redos}
    runs = [run for run in batch.results if run.id not in passed_over]
    still_unfit = _still_unfit(batch, {run.id for run in runs} - changed) - landed
    try:
        fits = _build_trains(log, batch, [run for run in runs if run.id not in still_unfit], landed)
    except LogError:
        raise
    except (UserError, OSError) as error:
        return Fitting(ev.TrainBuilt(batch.results_digest, fault=str(error)), {})

    clashing = {name for name, fit in fits.items() if fit.misfit in ("conflicts", "clashes")}
    to_redo = (clashing | still_unfit) - landed
    train = ev.TrainBuilt(
        batch.results_digest,
        fitted=tuple(name for name, fit in fits.items() if fit.fits),
        to_redo=tuple(run.id for run in runs if run.id in to_redo),
    )
    outcomes: dict[str, ev.Fitted] = {}
    for run in batch.runs.values():
        if run.id in done:
            continue
        if run.id in redos:
            outcome = _outcome_of_first(run, redos[run.id], fits)
        elif run.id in still_unfit:
            outcome = ev.Fitted(False, run.why_unfit)
        else:
            outcome = _outcome(fits.get(run.id))
        if run.id in changed or outcome != ev.Fitted(run.fits, run.why_unfit, run.replaced_by):
            outcomes[run.id] = outcome
    return Fitting(train, outcomes)


def _build_trains(log: Log, batch: Batch, runs: list[Summary], landed: Collection[str]) -> dict[str, Fit]:
    """There is a train for each repository."""
    by_checkout = defaultdict[str, list[str]](list)
    for run in in_train_order(runs, landed):
        by_checkout[run.project].append(run.id)
    _awake = keep_awake()
    fits: dict[str, Fit] = {}
    for checkout, ids in by_checkout.items():
        train = fit_runs(log, start_of(batch, checkout), ids, log.home.fitting_folder(batch.id, checkout))
        fits |= {fit.id: fit for fit in train.fits if fit.id in batch.runs}
    return fits


def start_of(batch: Batch, checkout: str) -> StartingPoint:
    """The checkout as `queue` found it. A run that follows an older batch has an older start, and a retry a newer."""
    runs = [run for run in batch.runs.values() if run.project == checkout]
    point = min(runs, key=lambda run: (bool(run.retry_of), not set(run.needs) <= set(batch.runs))).starting_point
    assert point
    return point


def train_under(batch: Batch, first: Summary) -> tuple[str, ...]:
    """The runs that a redo starts on. A success gets only successes, so that it never waits for a sign-off."""
    assert batch.state.train
    fitted = [batch.runs[name] for name in batch.state.train.fitted if name in batch.runs]
    train = [run for run in fitted if run.project == first.project]
    if batch.can_land(first):
        train = [run for run in train if batch.can_land(run)]
    outside = [name for name in first.needs if name not in batch.runs]
    return *outside, *(run.id for run in train)


def _still_unfit(batch: Batch, unchanged: set[str]) -> set[str]:
    """The runs that clashed with a train which has only grown since. To search for each again would be quadratic."""
    last = batch.state.train
    if last is None or not unchanged.issuperset(last.fitted):
        return set()
    return unchanged.intersection(last.to_redo)


def _outcome(fit: Fit | None) -> ev.Fitted:
    if fit is None:
        return NOT_TRIED
    return ev.Fitted(True) if fit.fits else ev.Fitted(False, fit.why)


def _outcome_of_first(first: Summary, redo: Summary, fits: Mapping[str, Fit]) -> ev.Fitted:
    """A redo that a person has set aside was not tried, and does not bring the first one back."""
    is_replaced = fits[redo.id].fits if redo.id in fits else first.replaced_by == redo.id and redo.fits is not False
    return ev.Fitted(False, first.why_unfit, redo.id if is_replaced else None)


def _is_as_fitted(log: Log, run: Summary) -> bool:
    """Whether nothing has happened to the run since it was last fitted."""
    latest = log.last(run.id)
    return latest is not None and isinstance(latest.event, ev.Fitted)


def redo_of(log: Log, batch: Batch, name: str) -> list[ev.Event]:
    """The first events of the run that does an unfit one again, on top of the train and with the money that it left."""
    journal = Journal(log, name)
    first = journal.state
    budget = replace(first.goal.budget, usd=first.goal.budget.usd - first.spent.usd)
    why = f"It passed its checks, but does not fit with those results. {first.why_unfit}"
    started = replace(
        next(log.events(name, ev.RunStarted)),
        goal=replace(first.goal, budget=budget),
        after=None,
        probes=first.reviews.for_a_redo,
        earlier=EarlierAttempt(name, why, patch_of(journal)),
        starting_point=start_of(batch, first.project),
        redo=Redo(name, train_under(batch, first), first.weakened, first.spent.usd),
    )
    return [started, *(ev.Messaged(AUTHOR, note) for note in first.operator.notes)]
