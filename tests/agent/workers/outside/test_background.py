"""Waiting for the commands that Codex leaves running. A shell of that name stands in for it."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import psutil

from goalkeep.agent.workers.outside.programs import background
from goalkeep.agent.workers.outside.programs.codex import Codex
from support.project import eventually


@contextmanager
def left_running(tmp_path, source):
    """Yields the watcher and the command, once that has printed a line."""
    codex = tmp_path / "codex"
    codex.symlink_to(shutil.which("sh"))
    argv = [codex, "-c", '"$@"; true', "codex", sys.executable, "-u", "-c", source]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, cwd=tmp_path) as agent:
        agent.stdout.readline()
        (command,) = psutil.Process(agent.pid).children()
        try:
            yield background.BackgroundCommands(Codex(), agent.pid), command
        finally:
            if command.is_running():
                command.kill()
            eventually(lambda: not command.is_running())


def test_a_quiet_command_is_waited_for_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "IDLE_SECONDS", 0.1)
    with left_running(tmp_path, "import time; print(); time.sleep(1); open('done', 'w')") as (commands, _):
        commands.wait(is_polled=False)
        assert (tmp_path / "done").exists()


def test_an_idle_server_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "IDLE_SECONDS", 0.2)
    server = "import socket, time; server = socket.create_server(('127.0.0.1', 0)); print(); time.sleep(30)"
    with left_running(tmp_path, server) as (commands, command):
        commands.wait(is_polled=False)
        assert command.is_running()


def test_a_command_that_outlasts_one_wait_gets_another_only_if_it_is_polled(tmp_path, monkeypatch):
    source = "import os, time; print()\nwhile not os.path.exists('go'): time.sleep(0.02)"
    with left_running(tmp_path, source) as (commands, command):
        with monkeypatch.context() as patch:
            patch.setattr(background, "USUAL_COMMAND", 0.1)
            commands.wait(is_polled=False)
        commands.wait(is_polled=False)
        assert command.is_running()
        (tmp_path / "go").touch()
        commands.wait(is_polled=True)
        assert not command.is_running() or command.status() == psutil.STATUS_ZOMBIE
