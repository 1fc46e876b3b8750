"""Lands successful runs on the current branch, once their checks hold together on the checkout's present files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.landings import note_left_out
from ...store.records import FileChange
from ..landing.candidates import Candidate, find_candidates
from ..landing.candidates import why_not_land as why_not_land
from ..landing.checkout import Checkout, check_nothing_in_the_way, read_checkout, what_changed
from ..landing.fast_forward import fast_forward
from ..landing.merging import changed_lines, changed_paths
from ..landing.train import Landing as Landing
from ..landing.train import MergeTrain, build_train
from .locking import holding
from .redirected_output import files_printed_to


class Preview(NamedTuple):
    id: str
    subject: str
    files: tuple[FileChange, ...]
    landed: bool  # it would be passed over, since it has landed or changed nothing
    why: str | None  # it would be passed over, or left out whatever its checks say


def preview_landing(log: Log, run_ids: Sequence[str]) -> list[Preview]:
    """What `land` would do if every check held. It runs none, and raises what would keep `land` from starting."""
    git, candidates = find_candidates(log, run_ids)
    return _preview(git, read_checkout(git), candidates)


def land(log: Log, run_ids: Sequence[str], say: Callable[[str], None] = lambda _: None) -> list[Landing]:
    """Lands the runs, and returns what became of each, in the order given. If it raises, nothing was changed."""
    git, candidates = find_candidates(log, run_ids)
    with holding(log, str(git.folder)) as lock:
        own_output = files_printed_to(str(git.folder))
        checkout = read_checkout(git, own_output)
        _preview(git, checkout, candidates)
        train = _checked_train(log, git, checkout.head, candidates, own_output, say)
        landings = train.landings
        try:
            if train.accepted:
                _check_unchanged(checkout, read_checkout(git, own_output))
                fast_forward(git, checkout.head, train.tip, train.accepted, lock.fd)
        except UserError as error:
            return [Landing(run.id, False, str(error)) if run.id in train.accepted else run for run in landings]
    return landings


def _preview(git: Git, checkout: Checkout, candidates: Sequence[Candidate]) -> list[Preview]:
    train = MergeTrain(git, checkout.head, candidates)
    previews: list[Preview] = []
    for candidate in candidates:
        run = candidate.run
        tip_before = train.tip
        landing = train.add(candidate)
        is_passed_over = landing.landed and run.id not in train.accepted
        if run.result and not is_passed_over:
            # A merge follows renames, so it may write other paths than the run did.
            commits = (tip_before, train.tip) if landing.landed else (run.result.parent, run.result.commit)
            check_nothing_in_the_way(git, checkout, run.id, changed_paths(git, *commits))
        files = changed_lines(git, run.result) if run.result else ()
        previews.append(Preview(run.id, run.goal.objective.partition("\n")[0], files, is_passed_over, landing.why))
    return previews


def _checked_train(
    log: Log,
    git: Git,
    head: str,
    candidates: Sequence[Candidate],
    own_output: Sequence[str],
    say: Callable[[str], None],
) -> MergeTrain:
    from ..landing.rechecking import rechecking  # it brings in the whole runner, which a preview has no use for

    try:
        with rechecking(log, git, own_output, say) as check:
            train = build_train(git, head, candidates, check)
    except (UserError, OSError) as error:
        raise UserError(f"Nothing has landed, since the checks could not be run. {error}") from error
    for run, cause in train.failures.items():
        note_left_out(log.home, run, cause)
    return train


def _check_unchanged(before: Checkout, now: Checkout) -> None:
    if change := what_changed(before, now):
        raise UserError(f"{change} while the checks ran, so none has landed. Land again.")
