"""Tells the notifier of a run or a batch, from a process of its own, so that one which hangs delays nothing."""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, suppress

from ..store.errors import UserError
from ..store.goal.contract import Goal
from ..store.home import Home
from ..store.log.database import Log
from ..store.log.runs import Run, get_run, observe_runs
from ..store.records import Json
from ..store.state.batch import Batch
from ..store.text import map_text, shorten, without_controls
from .models.choice import is_private
from .sandbox.process import kill_tree

NOTIFIER_SECONDS = 30


def notify(log: Log, run: str) -> None:
    with suppress(UserError, OSError):
        if log.home.settings().notify:
            ended = get_run(log, run)
            if not ended.summary.is_from_hook:  # its user is at the keyboard
                _start_notifier(log.home, run, ended.as_json(), [ended.summary.goal])


def notify_of_batch(log: Log, batch: Batch) -> None:
    """Says that a batch is held, or has come to its end."""
    with suppress(UserError, OSError):
        if not log.home.settings().notify:
            return
        runs = observe_runs(log, list(batch.runs.values()))
        news = {
            "id": batch.id,
            "status": "held" if batch.hold else "done",
            "objective": _headline(batch, runs),
            "runs": [run.as_json() for run in runs],
        }
        _start_notifier(log.home, batch.id, news, [run.summary.goal for run in runs])


def _headline(batch: Batch, runs: list[Run]) -> str:
    statuses = Counter(run.status for run in runs if not run.summary.replaced_by)
    tally = ", ".join(f"{number} {status}" for status, number in statuses.most_common())
    if batch.hold:
        return f"The batch is held ({tally}). {shorten(batch.hold.message, 300)}"
    return f"The batch is done ({tally})."


def _start_notifier(home: Home, name: str, news: Json, goals: list[Goal]) -> None:
    """What it prints, and how it failed, goes to `notify.log` in the folder of the run or the batch."""
    env = {key: value for key, value in os.environ.items() if not any(is_private(key, goal) for goal in goals)}
    with ExitStack() as stack:
        output = subprocess.DEVNULL
        with suppress(OSError):  # the news may be that the disk is full
            home.run_folder(name).mkdir(parents=True, exist_ok=True)
            output = stack.enter_context((home.run_folder(name) / "notify.log").open("a"))
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *home.settings().notify],
            cwd=home.config,  # never the workspace: the notifier is not confined, and the worker writes there
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=env,
            start_new_session=True,
        )
    printable = map_text(news, without_controls)  # a notifier shows the text as it is
    assert process.stdin
    with process.stdin:
        process.stdin.write(f"{json.dumps(printable)}\n".encode())
    threading.Thread(target=process.wait, daemon=True).start()


def supervise(argv: list[str], seconds: float = NOTIFIER_SECONDS, news: bytes = b"") -> str | None:
    """Runs the notifier to its end, and says what went wrong."""
    try:
        words = [os.path.expanduser(word) for word in argv]  # noqa: PTH111 (not all are paths)
        notifier = subprocess.Popen(words, stdin=subprocess.PIPE)
    except OSError as error:
        return f"The notifier `{argv[0]}` could not be started: {error.strerror}."
    try:
        notifier.communicate(news, seconds)
    except subprocess.TimeoutExpired:
        kill_tree(notifier.pid)
        notifier.wait()
        return f"The notifier was ended after {seconds:g} s."
    return f"The notifier exited {notifier.returncode}." if notifier.returncode else None


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:], news=sys.stdin.buffer.read()))
