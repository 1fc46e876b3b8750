"""Starting a watch: its goal is frozen, and a process of its own keeps the schedule."""

import os

from ....store import events as ev
from ....store.errors import UserError
from ....store.log.database import Log
from ....store.log.locks import Holder, wait_until
from ....store.log.watches import get_watch
from ...control.launch import prepare_launch
from ...files.patterns import check_patterns
from ...spawning import crash_report, spawn


def start_watch(log: Log, plan: ev.WatchStarted, *, detached: bool) -> str:
    """Returns the id of the watch as soon as it has a process. `first_cycle` waits for its first run."""
    if not plan.goal.required_checks:
        raise UserError(
            "This goal cannot be watched: no code check says when there is work, so every cycle would cost money. "
            "Add required `tests`, `run`, `metric`, `file` or `absent` evidence."
        )
    if plan.goal.branch:
        raise UserError(
            "A goal on a branch cannot be watched: the fix would not reach your checkout, which would then fail again "
            "at every tick. Remove `branch` and `agent` from the goal, or use `goalkeep queue`."
        )
    check_patterns("--on-change", plan.on_change)
    prepare_launch(log, plan.goal, simulated=False)
    watch = log.new_id("w")
    lock = log.lock_of(watch)
    lock.acquire(timeout=1)
    try:
        lock.sign(Holder(watch, os.getpid()))
        log.append(watch, plan)
        follower = [] if detached else [str(os.getpid())]
        spawn(f"{__package__}.schedule", log.home, watch, lock, *follower)
    finally:
        lock.release()
    return watch


def first_cycle(log: Log, watch: str) -> str:
    """The id of the watch's first run. Raises the cause if there is none."""

    def ticks() -> list[str]:
        return [tick.run for tick in log.events(watch, ev.WatchTicked) if tick.run]

    wait_until(lambda: ticks() or not get_watch(log, watch).pid, float("inf"), 0.02)
    if runs := ticks():
        return runs[0]
    latest = get_watch(log, watch).latest
    if isinstance(latest, ev.WatchEnded):
        raise UserError(latest.why)
    raise UserError(f"The watch died. {crash_report(log.home, watch)}")
