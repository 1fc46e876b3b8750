"""The runs that are to land: whether they may, which change each brings, and which others it has to follow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...store import events as ev
from ...store.git import Git
from ...store.log.batches import runs_of_batch
from ...store.log.database import Log
from ...store.log.landings import BRANCH_PREFIX, NAMED_RUN, TRAILER
from ...store.log.runs import Run
from ...store.state.summary import Summary
from ...store.text import some
from ..files.branches.refs import branch_tips


class RunChange(NamedTuple):
    """A run's change as the user has left it, from one commit to another."""

    base: str
    tip: str
    message: str
    branches: dict[str, str]  # those that hold nothing else, with their tips


@dataclass(frozen=True)
class Candidate:
    run: Summary
    change: RunChange | None = None  # None if it changed nothing, or cannot be read
    needs: tuple[str, ...] = ()  # the runs that it builds on
    notes: tuple[str, ...] = ()  # what the user should know if it lands
    obstacle: str | None = None  # what the user has to put right before it can be tried

    @property
    def id(self) -> str:
        return self.run.id


def why_not_land(run: Run) -> str | None:
    """Why a run cannot land, as far as the log tells."""
    if not run.summary.starting_point:
        return f"Run {run.id} worked in your folder and not on a branch, so it has nothing to land."
    if run.summary.judges_users_files:
        return f"Run {run.id} verified the files in your folder, so it has nothing to land. Commit them yourself."
    if run.status != "success":
        return f"Run {run.id} cannot land: its status is {run.status}, and only a success lands."
    return None


def read_candidates(log: Log, git: Git, runs: Sequence[Summary]) -> list[Candidate]:
    tips = branch_tips(git)
    return [_candidate(log, git, run, tips) for run in runs]


def _candidate(log: Log, git: Git, run: Summary, tips: dict[str, str]) -> Candidate:
    result = run.result
    if result is None or _changed_nothing(run):
        return Candidate(run)
    if not git.has_commit(result.commit):
        obstacle = (
            f"The repository in {git.folder} does not have the commit of run {run.id}. "
            f"`goalkeep diff {run.id}` prints its change as a patch."
        )
        return Candidate(run, obstacle=obstacle)
    # A run writes to a new branch if the user has taken over the last one, as by a review before the sign-off.
    written = {event.branch: event for event in log.events(run.id, ev.BranchWritten) if not event.later}
    ours = {name: event for name, event in written.items() if name.startswith(BRANCH_PREFIX) and name in tips}
    corrected = [event for name, event in ours.items() if tips[name] != event.commit]
    branches = {name: tips[name] for name, event in ours.items() if event not in corrected}
    (message,) = git.messages("--no-walk", result.commit).values()
    change = RunChange(result.parent, result.commit, _with_trailer(run.id, message), branches)
    if corrected and corrected[-1].tree == result.tree:
        latest = corrected.pop()
        change = _as_corrected(git, run.id, change, latest, tips[latest.branch])
    notes = [f"Your commits on {event.branch} are not part of it, and that branch stays." for event in corrected]
    if result.left_out:
        names = some(result.left_out, total=result.left_out_count)
        notes.append(f"It wrote {names}, which is ignored or a secret, and so not part of its commit.")
    return Candidate(run, change, tuple(_needs(log, run)), tuple(notes))


def _as_corrected(git: Git, run: str, own: RunChange, written: ev.BranchWritten, tip: str) -> RunChange:
    """The change on a branch where the user has committed, amended, merged or rebased."""
    base = git.ask("merge-base", tip, "HEAD", written.parent) or written.parent
    if base == tip or git.ask("merge-base", "--is-ancestor", written.commit, base) is not None:
        base = written.parent  # it was merged once, so what HEAD has in common with it may have been reverted
    messages = git.messages("--reverse", "--no-merges", tip, f"^{base}", f"^{written.parent}")
    if written.commit in messages:
        messages[written.commit] = own.message
    paragraphs = [NAMED_RUN.sub("", message).strip() for message in messages.values()]
    message = _with_trailer(run, "\n\n".join(paragraphs) or own.message)
    return RunChange(base, tip, message, own.branches | {written.branch: tip})


def _with_trailer(run: str, message: str) -> str:
    if run in NAMED_RUN.findall(message):
        return message
    return f"{message.rstrip()}\n\n{TRAILER}: {run}\n"


def _needs(log: Log, run: Summary) -> Iterator[str]:
    """The runs that have to land first. One that changed nothing is replaced by those that it needs."""
    for name in run.needs:
        earlier = log.summary(name)
        if earlier is None:  # it was forgotten, and a redo may stand for it
            redos = (other.id for other in runs_of_batch(log, run.batch or "") if other.redo and other.redo.of == name)
            yield next(redos, name)
        elif _changed_nothing(earlier):
            yield from _needs(log, earlier)
        else:
            yield earlier.replaced_by or name


def _changed_nothing(run: Summary) -> bool:
    return run.result is None or (run.result.tree == run.start and not (run.result.left_out or run.change))
