"""A batch's dispatcher: a detached process that asks `decide` what to do, does it, and logs what happened.

usage: python -m goalkeep.agent.night.dispatcher STATE_FOLDER CONFIG_FOLDER BATCH

It inherits the batch's lock and a shell's variables. It exits at a halt, or once only a person can move the batch.
"""

import os
import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import assert_never

from ...store import events as ev
from ...store.errors import LogError, UserError
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.journal import Overtaken
from ...store.log.locks import Holder
from ...store.log.queue import Queue
from ...store.log.watches import is_halted
from ...store.state.batch import Batch
from ...store.state.summary import Summary
from .. import spawning
from ..control.launch import prepare_relaunch
from ..control.locking import holding
from ..files.disk import remove_tree
from ..notify import notify, notify_of_batch
from .decide import Action, Announce, Exit, Fit, LiftHold, Redo, Restart, Start, Wait, decide
from .fitting import fit_batch, redo_of

POLL_SECONDS = 0.1
LONGEST_POLL_SECONDS = 1  # while nothing changes
RETRY_SECONDS = 2
MOST_FAULTS = 300  # in a row, before it gives up


class Dispatcher:
    def __init__(self, log: Log, name: str) -> None:
        self.log = log
        self.name = name
        self.queue = Queue(log)
        self._decided: tuple[int, Action] | None = None  # with the `parallel` that it was decided under
        self._told: Announce | None = None  # the notifier has heard it, and the log may not have it

    @property
    def batch(self) -> Batch:
        return self.queue.batch(self.name)

    def run(self, leave: Callable[[], None]) -> None:
        """`leave` gives up the batch's lock. It is called while nobody can log what would move the batch."""
        faults = 0
        pause = POLL_SECONDS
        while True:
            try:
                before = self._decided
                action = self.next_action()
                pause = min(2 * pause, LONGEST_POLL_SECONDS) if self._decided is before else POLL_SECONDS
                if isinstance(action, Exit):
                    remove_tree(self.log.home.fitting_folder(self.name))
                    with self._if_still_due(action):
                        return leave()
                self.perform(action, pause)
                faults = 0
            except Overtaken:
                pass
            except (UserError, OSError) as error:  # half-saved settings or a busy log may be mended soon
                faults += 1
                with suppress(OSError):
                    print(error, file=sys.stderr, flush=True)
                if faults > MOST_FAULTS or not self.log.home.log_file.exists():
                    return None
                if self.log.home.is_disk_full and self._told:
                    return None
                time.sleep(RETRY_SECONDS)

    def next_action(self) -> Action:
        settings = self.log.home.settings()
        if is_halted(self.log) or not settings.enabled:
            return Exit()
        has_changed = self.queue.refresh()
        if has_changed or self._decided is None or self._decided[0] != settings.parallel:
            have_a_place = {run.id for run in self.queue.next_to_start(settings.parallel)}
            moving = {name for name in self.batch.outsiders if self.queue.will_move(name)}
            self._decided = (settings.parallel, decide(self.batch, have_a_place, moving))
        return self._decided[1]

    def perform(self, action: Start | Restart | Announce | LiftHold | Fit | Redo | Wait, pause: float = 0) -> None:
        match action:
            case Start() | Restart():
                self._launch(action)
            case Announce():
                self._announce(action)
            case LiftHold():
                with self._if_still_due(action):
                    self.log.append(self.name, ev.HoldLifted())
            case Fit():
                self._fit(action)
            case Redo():
                self._redo(action)
            case Wait():
                time.sleep(pause)
            case _:
                assert_never(action)

    @contextmanager
    def _if_still_due(self, action: Action) -> Generator[None]:
        """A transaction that goes ahead only if the action is still the next one.

        So two dispatchers cannot take one place, and neither a stop nor an answer is missed.
        """
        with self.log.transaction():
            if self.next_action() != action:
                raise Overtaken
            yield

    def _launch(self, action: Start | Restart) -> None:
        run = self.batch.runs[action.run]
        self.log.lock_of(run.id).wait_until_free(RETRY_SECONDS)  # its last runner may still be exiting
        event = _launched_or_ended(self.log, run)
        with holding(self.log, run.id) as lock:
            with self._if_still_due(action):
                lock.sign(Holder(run.id, os.getpid()))
                if isinstance(action, Restart):
                    self.log.append(self.name, ev.RunnerRestarted(run.id))
                self.log.append(run.id, event)
            if isinstance(event, ev.Launched):
                spawning.spawn(spawning.RUNNER, self.log.home, run.id, lock)
            else:
                notify(self.log, run.id)

    def _announce(self, action: Announce) -> None:
        """The notifier comes first: after a crash it may then hear the news twice, but cannot miss it."""
        if action != self._told:
            if isinstance(action.news, ev.CrashAnnounced):
                notify(self.log, action.news.run)
            else:
                notify_of_batch(self.log, self.batch)
        self._told = action
        self.log.append(self.name, action.news)
        self._told = None

    def _fit(self, action: Fit) -> None:
        batch = self.batch
        train, outcomes = fit_batch(self.log, batch)
        with self._if_still_due(action):
            if self.batch.results_digest != batch.results_digest:
                return
            self.log.append(self.name, train)
            for run, fitted in outcomes.items():
                self.log.append(run, fitted)

    def _redo(self, action: Redo) -> None:
        events = redo_of(self.log, self.batch, action.run)
        with self._if_still_due(action):
            redo = self.log.new_id()
            self.log.append(redo, *events)
            self.log.append(self.name, ev.RedoQueued(action.run, redo))


def _launched_or_ended(log: Log, run: Summary) -> ev.Launched | ev.Ended:
    """The event that launches the run or, if it can no longer start, the one that ends it until a person resumes it."""
    try:
        return prepare_relaunch(log, run)
    except LogError:
        raise
    except UserError as error:
        return ev.Ended("needs_human", "HANDED OFF", str(error), "environment", shared="start")


if __name__ == "__main__":
    state_folder, config_folder, batch_id = sys.argv[1:]
    Dispatcher(Log(Home(Path(state_folder), Path(config_folder))), batch_id).run(leave=lambda: os._exit(0))
