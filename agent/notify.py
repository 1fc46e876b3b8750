"""Tells the notifier of an ending, from a process of its own, so that one which fails or hangs delays nothing."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any, cast

from ..store.errors import UserError
from ..store.goal.models import is_private
from ..store.log.database import Log
from ..store.log.runs import get_run
from ..store.text import without_controls
from .sandbox.process import kill_tree

NOTIFIER_SECONDS = 30


def notify(log: Log, run: str) -> None:
    """Starts the notifier. What it prints, and how it failed, goes to `notify.log` in the run's folder."""
    home = log.home
    with suppress(UserError, OSError):
        argv = home.settings().notify
        if not argv:
            return
        ended = get_run(log, run)
        goal = ended.summary.goal
        env = {name: value for name, value in os.environ.items() if not is_private(name, goal)}
        with tempfile.TemporaryFile("w+") as report, (home.run_folder(run) / "notify.log").open("a") as output:
            print(json.dumps(_printable(ended.as_json())), file=report, flush=True)
            report.seek(0)
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *argv],
                cwd=home.config,  # never the workspace: the notifier is not confined, and the worker writes there
                stdin=report,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()


def _printable(value: Any) -> Any:
    """Takes escape codes and control characters out of all its text, which a notifier will show as it is."""
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in cast("dict[str, Any]", value).items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in cast("list[Any]", value)]
    return without_controls(value) if isinstance(value, str) else value


def supervise(argv: list[str], seconds: float = NOTIFIER_SECONDS) -> str | None:
    """Runs the notifier to its end, and says what went wrong."""
    try:
        notifier = subprocess.Popen([os.path.expanduser(word) for word in argv])  # noqa: PTH111 (not all are paths)
    except OSError as error:
        return f"The notifier `{argv[0]}` could not be started: {error.strerror}."
    try:
        code = notifier.wait(seconds)
    except subprocess.TimeoutExpired:
        kill_tree(notifier.pid)
        notifier.wait()
        return f"The notifier was ended after {seconds:g} s."
    return f"The notifier exited {code}." if code else None


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
