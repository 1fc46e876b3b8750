"""The server behind warm.py. It pays once for the slow imports and for the SDK's first reply, and then only forks."""

import gc
import os
import pickle
import signal
import socket
import sys
import traceback
from contextlib import closing
from unittest import mock

import jsonschema  # noqa: F401
import pytest

import goalkeep.agent.watch.schedule
import goalkeep.console.cli.main  # noqa: F401
from goalkeep.agent.models.base import Prompt
from goalkeep.agent.models.claude import Claude

from . import in_process, warm  # noqa: F401
from .api import Api
from .project import KEY

MOST_FILES = 8


def warm_up_the_sdk():
    with closing(Api()) as api, mock.patch.dict(os.environ, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY=KEY):
        for tools in ([{"name": "finish"}], []):
            Claude().reply(Prompt("any", "", [{"role": "user", "content": "Hello"}], 1_000, tools))


def serve(requests):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, MOST_FILES)[1]:
        if os.fork() == 0:
            try:
                look_after(socket.socket(fileno=descriptors[0]), descriptors[1:])
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def look_after(reports, files):
    """Reports the process's id, and then its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    request = pickle.load(reports.makefile("rb"))
    if (pid := os.fork()) == 0:
        os._exit(become(*request, *files))
    for descriptor in files:
        os.close(descriptor)
    reports.sendall(b"%16d" % pid)
    reports.sendall(b"%16d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def become(function, arguments, env, cwd, server, *files):
    try:
        os.setsid()
        warm.server(socket.socket(fileno=server))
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


if __name__ == "__main__":
    warm_up_the_sdk()
    gc.freeze()  # a collection in a child would copy every page
    serve(socket.socket(fileno=0))
