"""Lands successful runs on the current branch, once their checks hold together there, or sets them aside."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.runs import Run, get_run, list_runs, look_up_run, observe_runs
from ...store.records import FileChange
from ...store.state.train import in_train_order
from ...store.text import some
from ..files.branches.commits import changed_lines, differences
from ..files.branches.refs import retire_branches
from ..files.branches.start import temporary_start
from ..landing.candidates import Candidate, read_candidates, why_not_land
from ..landing.checkout import Checkout, check_unmoved, in_the_way, read_checkout
from ..landing.fast_forward import fast_forward, outside_sparse_checkout, signed
from ..landing.train import Fit, Train, build_train
from .locking import holding
from .queueing import fit_again
from .redirected_output import files_printed_to
from .telling import author

Say = Callable[[str], None]


class Landing(NamedTuple):
    """What became of one run. If it landed, `why` is None or something that the user should know."""

    id: str
    landed: bool
    why: str | None = None


class Preview(NamedTuple):
    id: str
    subject: str
    files: tuple[FileChange, ...]
    why: str | None  # it would be passed over, or left out whatever its checks say
    is_blocked: bool  # files of the user's are in its way


def ready_runs(log: Log, checkout: Path) -> list[str]:
    """The runs that `land --all` takes in a repository, in its order.

    A verified change is among them only if a ready run builds on it.
    """
    runs = [run for run in list_runs(log) if run.summary.project == str(checkout)]
    ready = [run.summary for run in runs if run.standing == "ready"]
    needed = {name for run in ready for name in run.needs}
    verified = [run for run in runs if run.id in needed and not run.summary.goal.has_worker]
    ready += [run.summary for run in verified if run.status == "success" and run.standing is None]
    return [run.id for run in in_train_order(ready)]


def preview_landing(log: Log, run_ids: Sequence[str], *, all_ready: bool = False) -> list[Preview]:
    """What `land` would do if every check held. It runs none, and raises what would keep `land` from starting."""
    git, candidates = _find_candidates(log, run_ids)
    checkout = read_checkout(git)
    candidates = _with_obstacles(git, checkout, candidates, all_ready=all_ready)
    train = Train.on(git, checkout.head, candidates).with_runs(candidates)
    return [_preview(git, candidate, fit) for candidate, fit in zip(candidates, train.fits, strict=True)]


def land(log: Log, run_ids: Sequence[str], say: Say = lambda _: None, *, all_ready: bool = False) -> list[Landing]:
    """Lands the runs, and returns what became of each, in the order given. If it raises, nothing was changed.

    With `all_ready`, a run that the user's files are in the way of is left out, and does not stop the others.
    """
    git, candidates = _find_candidates(log, run_ids)
    with holding(log, str(git.folder)) as lock:
        checkout = read_checkout(git)
        candidates = _with_obstacles(git, checkout, candidates, all_ready=all_ready)
        say(f"Landing on {checkout.branch}.")
        train = _checked_train(log, git, checkout, candidates, say)
        _log_left_out(log, train)
        try:
            if train.commits:
                train = signed(train)
                check_unmoved(git, checkout)
                fast_forward(git, checkout.head, train.tip, train.runs, lock.fd)
        except UserError as error:
            failed = [Fit(fit.id, "blocked", str(error)) if fit.id in train.runs else fit for fit in train.fits]
            return list(map(_landing, failed))
        _tidy_up(log, train, checkout, candidates)
        fits = _with_sparse_notes(train)
        if all_ready:  # a verified change was taken only for the runs behind it, and the user may have merged it
            verified = {candidate.id for candidate in candidates if not candidate.run.goal.has_worker}
            fits = [fit for fit in fits if not (fit.id in verified and fit.misfit == "empty")]
        return list(map(_landing, fits))


def check_lands_once_signed(run: Run) -> None:
    """Refuses, before anything is signed, a request that is no sign-off or a checkout that cannot take the run."""
    pending = run.summary.pending
    if not run.summary.starting_point or run.summary.judges_users_files:
        raise UserError(why_not_land(run))
    if pending and pending.kind != "signoff":
        raise UserError(f"Run {run.id} asks for no sign-off, and has more work to do. Approve it without --land.")
    read_checkout(Git(run.summary.project))


def dismiss(log: Log, run_id: str) -> None:
    """Sets a result aside. Its branch stays, and it can still land by name."""
    run = get_run(log, run_id)
    if why := why_not_dismiss(run):
        raise UserError(why)
    if not run.summary.dismissed:
        log.append(run.id, ev.Dismissed(author()))
        fit_again(log, run.summary.batch)


def why_not_dismiss(run: Run) -> str | None:
    if run.is_under_way:
        return f"Run {run.id} is still {run.status}. `goalkeep stop {run.id}` ends it."
    if not (run.branch and run.summary.ending):
        return f"Run {run.id} has no result on a branch to set aside."
    if run.landed:
        return f"Run {run.id} has landed. `git revert` takes it back."
    if redo := run.summary.replaced_by:
        return f"Run {run.id} is replaced by run {redo}, which lands in its place. Dismiss that one."
    return None


def _find_candidates(log: Log, run_ids: Sequence[str]) -> tuple[Git, list[Candidate]]:
    """The runs in the order given, each once, and git in the checkout that they share."""
    named = observe_runs(log, [get_run(log, run_id).summary for run_id in run_ids])
    runs = list({run.id: run for run in (_or_its_redo(log, run) for run in named)}.values())
    if why := next(filter(None, map(why_not_land, runs)), None):
        raise UserError(why)
    first = runs[0]
    checkout = first.summary.project
    if other := next((run for run in runs if run.summary.project != checkout), None):
        raise UserError(
            f"Run {first.id} is of {checkout}, and run {other.id} of {other.summary.project}. "
            "Land the runs of one checkout at a time."
        )
    if not Path(checkout, ".git").exists():
        raise UserError(f"The checkout {checkout} was moved or deleted. Put it back to land run {first.id}.")
    git = Git(checkout)
    return git, read_candidates(log, git, [run.summary for run in runs])


def _or_its_redo(log: Log, run: Run) -> Run:
    """A redo stands for its first run, unless that has landed or the redo was forgotten."""
    redo = run.summary.replaced_by
    if redo is None or run.landed:
        return run
    return look_up_run(log, redo) or run


def _with_obstacles(git: Git, checkout: Checkout, candidates: list[Candidate], *, all_ready: bool) -> list[Candidate]:
    """Finds the runs that would write over something which is not committed."""
    train = Train.on(git, checkout.head, candidates)
    found: list[Candidate] = []
    for candidate in candidates:
        longer = train.with_runs([candidate])
        obstacle = candidate.obstacle
        if longer.tip != train.tip:  # a merge follows renames, so it may write other paths than the run did
            obstacle = in_the_way(git, checkout, candidate.id, differences(git, train.tip, longer.tip))
        elif candidate.change and longer.fits[-1].misfit == "conflicts":
            written = differences(git, candidate.change.base, candidate.change.tip)
            obstacle = in_the_way(git, checkout, candidate.id, written)
        if obstacle and not all_ready and candidate.id not in train.present:
            raise UserError(obstacle)
        if not obstacle:
            train = longer
        found.append(replace(candidate, obstacle=obstacle))
    return found


def _preview(git: Git, candidate: Candidate, fit: Fit) -> Preview:
    change = candidate.change
    files = changed_lines(git, change.base, change.tip) if change else ()
    subject = change.message if change else candidate.run.goal.objective
    return Preview(candidate.id, subject.partition("\n")[0], files, _landing(fit).why, fit.misfit == "blocked")


def _checked_train(log: Log, git: Git, checkout: Checkout, candidates: Sequence[Candidate], say: Say) -> Train:
    # These are slow to import, and a preview does not need them.
    from ..landing.check_sandbox import CheckSandbox
    from ..landing.rechecking import Rechecker

    top = str(git.folder)
    try:
        with temporary_start(log.home, top, files_printed_to(top)) as present:
            checker = Rechecker(log, CheckSandbox(log.home, present, log.home.landing_folder(top)), checkout.head, say)
            return build_train(Train.on(git, checkout.head, candidates), candidates, checker)
    except (UserError, OSError) as error:
        raise UserError(f"Nothing has landed, since the checks could not be run. {error}") from error


def _log_left_out(log: Log, train: Train) -> None:
    with suppress(UserError):  # only a hint is lost, for the list and for a retry
        for fit in train.fits:
            if fit.misfit and fit.misfit != "blocked":
                log.append(fit.id, ev.LeftOut(fit.misfit, fit.why))


def _tidy_up(log: Log, train: Train, checkout: Checkout, candidates: Sequence[Candidate]) -> None:
    """Logs the landings and deletes their branches. If this is cut short, landing a run again finishes it."""
    commits = {each.candidate.id: each.commit for each in train.commits}
    for candidate, fit in zip(candidates, train.fits, strict=True):
        if not (fit.fits and candidate.change and candidate.run.result):
            continue
        if candidate.run.replaced_by in train.present:  # it was the redo that landed
            continue
        with suppress(UserError):  # the work has landed, whatever happens here
            if fit.id in commits or not any(log.events(fit.id, ev.Landed)):
                log.append(fit.id, ev.Landed(checkout.branch, commits.get(fit.id, checkout.head)))
            # What the user has added to the branch of a run that had landed before may not have landed.
            if fit.id in commits or candidate.change.tip == candidate.run.result.commit:
                retire_branches(train.git, fit.id, candidate.change.branches)


def _with_sparse_notes(train: Train) -> list[Fit]:
    outside = outside_sparse_checkout(train.git)
    fits = {fit.id: fit for fit in train.fits}
    for each in train.commits if outside else ():
        fit = fits[each.candidate.id]
        if unseen := [path for path in differences(train.git, each.parent, each.commit) if path in outside]:
            note = f"{some(unseen)} is committed, and on disk only after `git sparse-checkout add` of its folder."
            fits[fit.id] = fit._replace(why=f"{fit.why} {note}".strip())
    return list(fits.values())


def _landing(fit: Fit) -> Landing:
    match fit.misfit:
        case None | "blocked":
            return Landing(fit.id, fit.fits, fit.why or None)
        case "empty":
            return Landing(fit.id, False, f"{fit.why} To set it aside: `goalkeep dismiss {fit.id}`")
        case _:
            return Landing(fit.id, False, f"{fit.why} To do it again on today's files: `goalkeep retry {fit.id}`")
