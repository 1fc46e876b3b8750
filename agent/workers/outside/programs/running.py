"""An agent's program while it runs: its sandbox, its gateway, and whichever comes next, a request or its exit."""

import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from .....store.errors import UserError
from .....store.records import Call, Json
from ....files.disk import remove_path
from ....files.tree import Tree
from ....sandbox.confined import Confined
from ....sandbox.sandbox import Sandbox
from ..gateway.mcp import Mcp
from ..gateway.request import CallResult
from ..gateway.server import Gateway, PendingRequest, Response
from .background import BackgroundCommands
from .base import Invocation, Program, Start
from .freezing import freeze, thaw

LAST_OUTPUT = 2_000  # characters


class Exit(NamedTuple):
    code: int


class RunningAgent:
    def __init__(self, program: Program, process: Confined, port: int, tools: Sequence[Json]) -> None:
        """Serves the gateway on this port of the process, and offers it these tools through MCP."""
        self.program = program
        self._process = process
        self.pending: PendingRequest | None = None  # the request whose turn it is
        self.response: Response | None = None  # the latest reply to that
        self.has_tools = False  # one of its requests has offered the model tools
        self._next = SimpleQueue[PendingRequest | Exit | UserError]()
        self._frozen: list[int] = []
        self._background = BackgroundCommands(program, process.pid)
        self._is_closed = False
        self._gateway = Gateway([process.listeners[port]], Mcp(tools), self._next.put)
        self._waiter = threading.Thread(target=self._wait, daemon=True)
        self._waiter.start()

    @property
    def last_output(self) -> str:
        return self._process.output[-LAST_OUTPUT:].strip()

    def run(self) -> PendingRequest | Exit:
        """Lets it go on until it exits, or a request waits. The caller then freezes or closes it."""
        stopped = self._frozen
        self._frozen = []
        thaw(stopped)
        while isinstance(event := self._next.get(), PendingRequest) and event.is_abandoned:
            event.response.cancel()
        if isinstance(event, UserError):
            raise event
        self.pending = event if isinstance(event, PendingRequest) else None
        self.response = None
        return event

    def release(self, results: Iterable[tuple[Call, CallResult]] = ()) -> None:
        """Answers the pending request. `results` are of the calls in that reply which the runner has run."""
        assert self.pending
        assert self.response
        self._gateway.mcp.offer(results)
        self.pending.response.set_result(self.response)

    def results_of(self, calls: Sequence[Call]) -> dict[str, CallResult]:
        """The results that the pending request has of these calls, by their ids."""
        found = self.pending.request.results if self.pending and calls else {}
        return {call.id: CallResult(*self.program.plain_result(*found[call.id])) for call in calls if call.id in found}

    def wait_for_commands(self, *, is_polled: bool) -> None:
        self._background.wait(is_polled=is_polled)

    def freeze(self) -> None:
        self._frozen = freeze(self._process.pid)

    def close(self) -> None:
        """Kills every process, and returns once they are gone."""
        if self._is_closed:
            return
        self._is_closed = True
        self._process.kill()
        self._waiter.join()
        self._gateway.close()
        self._process.close()

    def _wait(self) -> None:
        try:
            self._next.put(Exit(self._process.wait()))
        except UserError as error:
            self._next.put(error)


def start_program(
    program: Program, start: Start, sandbox: Sandbox, tree: Tree, port: int, tools: Sequence[Json]
) -> RunningAgent:
    invocation = program.invocation(start)
    write_files(start.folder, invocation)
    process = sandbox.start(
        tree,
        list(invocation.argv),
        invocation.env,
        stdin=invocation.stdin,
        port=port,
        reads=program.reads(Path(start.executable)),
        own=start.folder,
    )
    return RunningAgent(program, process, port, tools)


def write_files(folder: Path, invocation: Invocation) -> None:
    """Puts the program's settings in its folder. It has written there itself, so nothing that is there is followed."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in invocation.files.items():
        path = folder / name
        remove_path(path)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_text(content, errors="replace")
