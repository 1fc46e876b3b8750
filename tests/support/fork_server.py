"""The server behind warm.py. It pays once for the slow imports and for a first run, and then only forks."""

import gc
import os
import pickle
import select
import shutil
import signal
import socket
import sys
import traceback
from contextlib import closing, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from . import in_process, warm
from .api import Answer
from .project import FINISH, LOOK, MEND, Project
from .scripted_runs import play_here
from .syncs import skip_syncs

MOST_FILES = 8
LATE_LIBRARIES = ("jsonschema", "pathspec", "tree_sitter", "tree_sitter_bash")
CachedFunction = type(cache(print))


def import_all():
    """Imports what goalkeep would import only when it is used, but for the console's screens."""
    root = Path(__file__).parents[2]
    for file in (file for top in ("agent", "store", "console") for file in root.glob(f"{top}/**/[a-z]*.py")):
        parts = file.relative_to(root).with_suffix("").parts
        if {"injected", "tui"}.isdisjoint(parts):
            import_module(".".join(("goalkeep", *parts)))
    for library in LATE_LIBRARIES:
        import_module(library)


def warm_up():
    """Plays one run, so that every decoder, pattern and class that is made on first use is there to be forked."""
    with (
        TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
        closing(Project(Path(folder))) as project,
    ):
        for name, value in project.env.items():
            patch.setenv(name, value)
        in_process.spawn_no_runners(patch)
        overloaded = Answer(status=529, headers={"retry-after": "0"})
        play_here(project, project.launch(overloaded, LOOK, MEND, FINISH))
    # What it has learnt of this machine may not be true of the one that a test makes up.
    for module in [module for name, module in sys.modules.items() if name.startswith("goalkeep.")]:
        for function in vars(module).values():
            if isinstance(function, CachedFunction):
                function.cache_clear()


def serve(listener):
    """For each request it reports the process's id, and later its exit code. It ends when its input does."""
    running = {}
    signal.signal(signal.SIGCHLD, lambda *_: report_exits(running))
    while listener in select.select([listener, 0], [], [])[0]:
        reports, _ = listener.accept()
        descriptors = socket.recv_fds(reports, 1, MOST_FILES)[1]
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])  # until its id is known
        pid = os.fork()
        if pid == 0:
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
                os._exit(become(*pickle.load(reports.makefile("rb")), *descriptors))
            finally:
                os._exit(1)
        running[pid] = reports
        report(reports, pid)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        for descriptor in descriptors:
            os.close(descriptor)


def report_exits(running):
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] in running:  # or else the first run left it
                with running.pop(ended[0]) as reports:
                    report(reports, os.waitstatus_to_exitcode(ended[1]))


def report(reports, number):
    with suppress(OSError):  # nobody waits for it
        reports.sendall(b"%16d" % number)


def become(function, arguments, env, cwd, *files):
    try:
        os.setsid()
        warm.warm_runners(pytest.MonkeyPatch())
        for number in range(3):
            os.dup2(files[number], number)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        function(*arguments)
    except SystemExit as ending:
        return int(ending.code or 0)
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


def main():
    listener = socket.socket(fileno=int(sys.argv[1]))
    address = warm.server_address(listener.getsockname())
    skip_syncs(pytest.MonkeyPatch())
    warm.quick_supervisors(pytest.MonkeyPatch())
    import_all()
    warm_up()
    gc.freeze()  # a collection in a child would copy every page
    gc.set_threshold(50_000)
    gc.enable()
    serve(listener)
    shutil.rmtree(Path(address).parent)
