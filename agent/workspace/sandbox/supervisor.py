"""Runs a command where there is no bubblewrap, and ends all that it started when it ends or the runner dies.

usage: supervisor.py PLAN ARGV...

It runs as a script, so it imports nothing of goalkeep. PLAN is JSON: unless the sandbox is
off, the paths to `read` and `write` and whether there is `network`. Standard input is a pipe from the runner.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

PR_SET_CHILD_SUBREAPER = 36


def confine(plan: dict[str, Any]) -> None:
    import nono_py

    allowed = nono_py.CapabilitySet()
    for paths, mode in ((plan["read"], nono_py.AccessMode.READ), (plan["write"], nono_py.AccessMode.READ_WRITE)):
        for path in filter(Path.exists, map(Path, paths)):
            (allowed.allow_path if path.is_dir() else allowed.allow_file)(str(path), mode)
    if not plan["network"]:
        allowed.block_network()
    nono_py.apply(allowed)


def become_command(plan: dict[str, Any], argv: list[str]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        if "read" in plan:
            confine(plan)
        os.execvp(argv[0], argv)
    except Exception as error:
        print(f"{argv[0]}: {error}", file=sys.stderr, flush=True)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def end_all(group: int, code: int) -> NoReturn:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    while survivors := psutil.Process().children(recursive=True):
        for process in survivors:
            with suppress(psutil.Error):
                process.kill()
        with suppress(ChildProcessError):
            os.wait()
    os._exit(code)


def main(plan: dict[str, Any], argv: list[str]) -> NoReturn:
    if sys.platform == "linux":  # orphans come to this process, so a daemon cannot slip away
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = os.fork()
    if child == 0:
        become_command(plan, argv)

    def outlive_no_runner() -> None:
        os.read(0, 1)
        end_all(child, 1)

    threading.Thread(target=outlive_no_runner, daemon=True).start()
    code = 1
    with suppress(ChildProcessError):
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    end_all(child, 128 - code if code < 0 else code)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2:])
