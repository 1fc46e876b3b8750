"""Tells the notifier of an ending, from a process of its own: one that fails or hangs holds nothing up."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

from ..store.errors import UserError
from ..store.log import Log
from ..store.runs import get_run
from .workspace.sandbox.process import kill_tree

NOTIFIER_SECONDS = 30


def notify(log: Log, run: str) -> None:
    with suppress(UserError, OSError):
        argv = log.home.settings().notify
        if not argv:
            return
        env = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
        with tempfile.TemporaryFile("w+") as report, (log.home.run_folder(run) / "notify.log").open("a") as output:
            print(json.dumps(get_run(log, run).as_json()), file=report, flush=True)
            report.seek(0)
            command = [sys.executable, "-P", "-m", __name__, *argv]
            process = subprocess.Popen(
                command, stdin=report, stdout=output, stderr=output, env=env, start_new_session=True
            )
        threading.Thread(target=process.wait, daemon=True).start()


if __name__ == "__main__":
    with subprocess.Popen(sys.argv[1:]) as notifier:
        try:
            notifier.wait(NOTIFIER_SECONDS)
        except subprocess.TimeoutExpired:
            kill_tree(notifier.pid)
