"""The order of a merge train, from the runs' summaries alone."""

from collections.abc import Collection, Iterable

from .summary import Summary


def in_train_order(runs: Iterable[Summary], landed: Collection[str] = ()) -> list[Summary]:
    """The runs that have landed, then the successes, then the rest.

    In each group those that fitted before lead, and then the oldest. Each run goes behind those that it is `after`.
    """
    listed = {run.id: run for run in runs}
    stand_ins = {run.redo.of: run.id for run in listed.values() if run.redo and run.redo.of not in listed}

    def rank(run: Summary) -> tuple[object, ...]:
        return run.id not in landed, not run.has_succeeded, not run.fits, run.started

    waiting = sorted(listed.values(), key=rank)
    ahead = {run.id: {*run.after, *(stand_ins.get(name) for name in run.needs)} for run in waiting}
    unplaced = set(listed)
    ordered: list[Summary] = []
    while waiting:
        free = (place for place, run in enumerate(waiting) if ahead[run.id].isdisjoint(unplaced))
        ordered.append(waiting.pop(next(free, 0)))
        unplaced.remove(ordered[-1].id)
    return ordered
