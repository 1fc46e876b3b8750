"""Accepts the connections that a confined program makes, on one thread for as long as it runs."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

MAX_CONNECTIONS = 256  # each takes two of the runner's descriptors, and many systems allow only 1,024
CHUNK_BYTES = 1 << 16
RECHECK_SECONDS = 0.1
GRACE_SECONDS = 0.5  # for what a program sent just before it ended


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


Handler = Callable[[Stream], Awaitable[None]]


class Listener:
    """Gives each connection to the handler of the socket that it came in on, until it is closed."""

    def __init__(
        self, handlers: Mapping[socket.socket, Handler], only_while: Mapping[socket.socket, Callable[[], bool]] = {}
    ) -> None:
        """A socket in `only_while` refuses connections whenever its condition does not hold."""
        self._handlers = handlers
        self._only_while = only_while
        self._open: set[socket.socket] = set()
        self._connections: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        self._closing = self._loop.create_future()
        self._open_or_refuse()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set_result, None)
        self._thread.join()
        self._loop.close()

    def _run(self) -> None:
        self._loop.run_until_complete(self._serve())

    async def _serve(self) -> None:
        while not (await asyncio.wait([self._closing], timeout=RECHECK_SECONDS))[0]:
            self._open_or_refuse()
        for listening in self._open:
            self._loop.remove_reader(listening)
            self._accept_waiting(listening)
        if self._connections:
            _, unfinished = await asyncio.wait(self._connections, timeout=GRACE_SECONDS)
            for connection in unfinished:
                connection.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        await asyncio.sleep(0)  # a transport closes its socket on the loop's next turn

    def _open_or_refuse(self) -> None:
        for listening in self._handlers:
            condition = self._only_while.get(listening)
            with suppress(OSError):  # it refuses already, or the program has taken the port meanwhile
                if condition and not condition():
                    self._open.discard(listening)
                    self._loop.remove_reader(listening)
                    listening.shutdown(socket.SHUT_RD)  # it keeps its port, and can listen again
                elif listening not in self._open:
                    listening.listen(socket.SOMAXCONN)
                    listening.setblocking(False)
                    self._loop.add_reader(listening, self._accept_waiting, listening)
                    self._open.add(listening)

    def _accept_waiting(self, listening: socket.socket) -> None:
        with suppress(OSError):  # none is left
            while True:
                client, _ = listening.accept()
                if len(self._connections) >= MAX_CONNECTIONS:
                    client.close()
                    continue
                connection = self._loop.create_task(_handle(client, self._handlers[listening]))
                self._connections.add(connection)
                connection.add_done_callback(self._connections.discard)


async def splice(client: Stream, server: Stream) -> None:
    """Copies both ways until both sides have finished, or either fails."""
    with closing(server.writer):
        both_ways = [asyncio.create_task(copy(client, server)), asyncio.create_task(copy(server, client))]
        try:
            await asyncio.gather(*both_ways)
        finally:
            for way in both_ways:
                way.cancel()


async def copy(source: Stream, target: Stream) -> None:
    while chunk := await source.reader.read(CHUNK_BYTES):
        target.writer.write(chunk)
        await target.writer.drain()
    target.writer.write_eof()


async def _handle(client: socket.socket, handler: Handler) -> None:
    with suppress(OSError):  # either side may hang up at any time
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream = Stream(*await asyncio.open_connection(sock=client))
        try:
            await handler(stream)
            stream.writer.close()
            await stream.writer.wait_closed()
        finally:
            stream.writer.transport.abort()
