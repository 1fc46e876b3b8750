"""Real processes that start in milliseconds: each is forked from a server that has made the slow imports already."""

import os
import pickle
import runpy
import select
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil

from goalkeep.agent import spawning
from goalkeep.agent.sandbox import supervised

# With the collector off, the imports take a fifth less time.
_SERVE = "import gc; gc.disable(); from support.fork_server import main; main()"
_SUPERVISE = """
import runpy, sys, types
sys.modules["nono_py.audit"] = types.ModuleType("audit")
runpy.run_path(sys.argv[1], run_name="__main__")
"""
_address = None


def server_address(known=None):
    """Where it takes requests. Unless one is `known`, a server is started, which ends with this process."""
    global _address
    _address = known or _address or _start_server()
    return _address


def _start_server():
    folder = tempfile.mkdtemp()
    address = f"{folder}/requests"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "OPENAI_"))}
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        argv = [sys.executable, "-c", _SERVE, str(listener.fileno())]
        lifeline, _held_until_exit = os.pipe()
        subprocess.Popen(argv, cwd=Path(__file__).parents[1], env=env, stdin=lifeline, pass_fds=[listener.fileno()])
        os.close(lifeline)
    return address


class Process:
    """Calls `function` in a session of its own. `files` become its descriptors from 0 on."""

    def __init__(self, function, *arguments, env=None, cwd=None, files=None):
        self.returncode = None
        self._reports = socket.socket(socket.AF_UNIX)
        self._reports.connect(server_address())
        with Path(os.devnull).open() as nothing:
            descriptors = [file if isinstance(file, int) else file.fileno() for file in files or (nothing, 1, 2)]
            socket.send_fds(self._reports, [b"+"], descriptors)
        self._reports.sendall(pickle.dumps((function, arguments, dict(env or os.environ), cwd or "/")))
        self.pid = self._number()

    def wait(self, timeout=None):
        """The exit code, or None if it is still running."""
        if self.returncode is None and select.select([self._reports], [], [], timeout)[0]:
            self.returncode = self._number()
            self._reports.close()
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def _number(self):
        return int(self._reports.recv(16, socket.MSG_WAITALL))


def warm_runners(patch):
    """Runners and watches are spawned as ever, but for the start of their interpreter."""
    patch.setattr(spawning, "subprocess", SimpleNamespace(Popen=_spawn, DEVNULL=subprocess.DEVNULL))


def quick_supervisors(patch):
    """Landlock's supervisor does without nono's audit log, which it never uses and which is most of its start."""
    patch.setattr(supervised, "subprocess", SimpleNamespace(Popen=_supervise, DEVNULL=subprocess.DEVNULL))


def _supervise(argv, **options):
    return subprocess.Popen([*argv[:-1], "-c", _SUPERVISE, argv[-1]], **options)


def _spawn(argv, *, cwd, stdout, stderr, pass_fds, **_):
    module, *arguments = map(str, argv[argv.index("-m") + 1 :])
    with Path(os.devnull).open() as nothing:
        return Process(run_module, module, arguments, os.getpid(), cwd=cwd, files=(nothing, stdout, stderr, *pass_fds))


def run_module(module, arguments, parent):
    os.getppid = lambda: parent if psutil.pid_exists(parent) else 1  # its real parent is the server's
    sys.argv[1:] = arguments
    sys.modules.pop(module, None)
    runpy.run_module(module, run_name="__main__")


def run_command(arguments):
    from goalkeep.console.cli.main import main

    sys.argv[1:] = arguments
    main()
