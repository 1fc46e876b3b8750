"""The process of one watch: it starts a cycle, waits for its success and then for the trigger, and starts the next.

usage: python -m goalkeep.agent.night.watch.schedule STATE_FOLDER CONFIG_FOLDER WATCH [FOLLOWER_PID]

It inherits the watch's lock. Given the process that follows it in the foreground, it lives no longer than that one.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from ....store import events as ev
from ....store.errors import UserError
from ....store.home import Home
from ....store.log.database import Log
from ....store.log.runs import look_up_run
from ....store.log.watches import HALTED, get_watch, is_halted
from ....store.records import Cycle
from ....store.text import count
from ...control.launch import start_run
from ...control.stopping import stop
from ...files.cleanup import remove_unused_trees
from .triggers import POLL_SECONDS, FileChanges, Interval, Trigger, WatchedFiles

RETRY_POLLS = 10


class _WatchEnds(Exception):
    """The watch ends, for the reason given."""


class Schedule:
    def __init__(self, log: Log, watch: str, follower: int | None) -> None:
        self._log = log
        self._id = watch
        self._follower = follower
        self._plan = get_watch(log, watch).started
        self._goal_file = Path(self._plan.goal_file) if self._plan.goal_file else None
        self._goal_text = self._read_goal_file()
        self._cycles = 0
        self._run: str | None = None
        self._began = _now()
        self._last_tick: ev.WatchTicked | None = None
        self._signalled = False

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        try:
            self._repeat(self._trigger())
        except (_WatchEnds, UserError, OSError) as why:
            self._log.append(self._id, ev.WatchEnded(str(why), self._cycles))
        remove_unused_trees(self._log, self._id)

    def _trigger(self) -> Trigger:
        plan = self._plan
        if plan.every:
            return Interval(plan.every)
        return FileChanges(WatchedFiles(plan.goal.workspace, plan.on_change, besides=plan.printed_to))

    def _repeat(self, trigger: Trigger) -> None:
        while True:
            ended = self._wait_for_success(self._start_cycle())
            trigger.rearm(self._began, ended, _now())
            while not trigger.is_due(_now()):
                self._log_phase("waiting", self._stale_goal(), trigger.next_tick)
                self._sleep()

    def _start_cycle(self) -> str:
        """Starts a run. If any but the first cannot start, as beside another run, it keeps trying."""
        plan = self._plan
        cycle = Cycle(self._id, self._plan.daily_usd)
        while True:
            self._end_if_asked()
            try:
                self._began = _now()
                self._run = start_run(
                    self._log, plan.goal, goal_file=self._goal_file, cycle=cycle, printed_to=plan.printed_to
                )
            except UserError as error:
                if not self._cycles:
                    raise
                self._log_phase("waiting", f"A cycle is due and cannot start yet. {error}")
                self._sleep(RETRY_POLLS)
            else:
                self._cycles += 1
                return self._run

    def _wait_for_success(self, run_id: str) -> datetime:
        """Returns the time at which the run succeeded or was forgotten."""
        self._log_phase("running")
        while run := look_up_run(self._log, run_id):
            ending = run.summary.ending
            if run.status == "running":
                self._log_phase("running")
            elif self._cycles == 1 and ending and ending.reason == "start":
                raise _WatchEnds(ending.message)
            elif self._cycles == self._plan.cycles:
                break
            elif run.status == "success":
                return run.summary.updated
            else:
                self._end_if_asked()  # a halt stops the cycle first, which is no cause to pause
                self._log_phase(
                    "paused", f"Run {run.id} is {run.status}. The watch goes on once it succeeds or is forgotten."
                )
            self._sleep()
        if self._cycles == self._plan.cycles:
            raise _WatchEnds(f"It has run its {count(self._cycles, 'cycle')}.")
        return _now()

    def _sleep(self, polls: int = 1) -> None:
        for _ in range(polls):
            time.sleep(POLL_SECONDS)
            self._end_if_asked()

    def _end_if_asked(self) -> None:
        if why := self._why_stop():
            run = self._run and look_up_run(self._log, self._run)
            if run and run.status == "running":
                stop(self._log, run.id, why)
            raise _WatchEnds(why)
        if self._follower and os.getppid() != self._follower:
            raise _WatchEnds("The command that started it is gone.")  # like any run, a live cycle outlasts its terminal
        if not Path(self._plan.goal.workspace).is_dir():
            raise _WatchEnds(f"The workspace {self._plan.goal.workspace} is gone.")

    def _why_stop(self) -> str | None:
        request = next(self._log.events(self._id, ev.StopRequested), None)
        if request:
            return request.why
        if is_halted(self._log):
            return HALTED
        return "Stopped by a signal to the watch." if self._signalled else None

    def _log_phase(
        self, phase: Literal["running", "waiting", "paused"], why: str = "", next_tick: datetime | None = None
    ) -> None:
        tick = ev.WatchTicked(phase, self._cycles, self._run, next_tick, why)
        if tick != self._last_tick:
            self._log.append(self._id, tick)
            self._last_tick = tick

    def _stale_goal(self) -> str:
        if self._goal_file is None or self._read_goal_file() == self._goal_text:
            return ""
        return (
            f"{self._goal_file.name} has changed. This watch keeps the goal it started with; start a new one to use it."
        )

    def _read_goal_file(self) -> bytes | None:
        with suppress(OSError):  # an editor may be replacing it just now
            if self._goal_file and self._goal_file.is_file():
                return self._goal_file.read_bytes()
        return None

    def _on_signal(self, *_: object) -> None:
        self._signalled = True


def _now() -> datetime:
    return datetime.now(UTC)


if __name__ == "__main__":
    state, config, watch_id, *followers = sys.argv[1:]
    follower_pid = int(followers[0]) if followers else None
    Schedule(Log(Home(Path(state), Path(config))), watch_id, follower_pid).run()
