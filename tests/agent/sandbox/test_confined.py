"""A program that is started under bubblewrap and left running, and the ports on which the runner answers it."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import psutil
import pytest

from goalkeep.agent.sandbox.bubblewrap import Bubblewrap
from goalkeep.agent.sandbox.view import View
from goalkeep.store.errors import UserError
from support.project import eventually
from support.sandboxes import need_sandbox


@pytest.fixture
def start(tmp_path):
    need_sandbox("bubblewrap")

    def started(script, tmp=tmp_path, network=False, **options):
        view = View(tmp_path, tmp, tmp_path / "user", network=network)
        return Bubblewrap(tmp_path).start(view, ["/bin/bash", "-c", script], {}, **options)

    return started


def test_a_program_gets_its_input_shows_its_output_as_it_goes_and_is_killed_even_while_frozen(start):
    with start("wc -c; sleep 100 & sleep 100", stdin="é" * 100_000) as process, ThreadPoolExecutor() as pool:
        code = pool.submit(process.wait)
        eventually(lambda: process.output == "200000\n")
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        for member in family:
            member.suspend()
        process.kill()
        assert code.result(30) != 0
        assert not any(member.is_running() for member in family)


def test_the_runner_answers_ports_of_the_sandboxs_own_loopback_and_takes_none_of_this_machines(start):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        ports = (80, outside.getsockname()[1])
        script = "".join(f"cat < /dev/tcp/localhost/{port}; " for port in ports) + "ls /proc/self/fd | wc -l"
        with start(script, ports=ports) as process:
            for port in ports:
                process.listeners[port].settimeout(30)
                with process.listeners[port].accept()[0] as connection:
                    connection.sendall(b"%d\n" % port)
            assert process.wait() == 0
        assert process.output.split() == [*map(str, ports), "4"]  # its three streams, and the listing's own


def test_a_program_does_not_run_without_its_ports(start, tmp_path):
    with pytest.raises(UserError, match="shares this machine's network"):
        start("touch ran", network=True, ports=[8080])
    with (
        pytest.raises(UserError, match="could not be set up"),
        start("touch ran", tmp_path / "gone", ports=[80]) as run,
    ):
        run.wait()
    assert not (tmp_path / "ran").exists()


def test_a_sandbox_that_is_still_being_set_up_ends_with_its_runner(project):
    """The stand-in for bwrap leaves a child that does not die with it, as the real one has for a moment."""
    bwrap = ["/bin/sh", "-c", f"{project.nap} & wait"]
    script = f"from goalkeep.agent.sandbox.confined import Confined; process = Confined({bwrap}, [], {{}})"
    with subprocess.Popen([sys.executable, "-c", f"{script}; input(chr(10))"], stdin=PIPE, stdout=PIPE) as runner:
        runner.stdout.readline()
        eventually(project.nappers)
        runner.kill()
    eventually(lambda: not project.nappers(), 20)
