"""What the gateway turns away by itself, so that the runner never sees it."""

import errno
import json
import socket
from contextlib import closing
from queue import SimpleQueue

import pytest

from goalkeep.agent.workers.outside.gateway import server
from goalkeep.agent.workers.outside.gateway.mcp import Mcp
from goalkeep.agent.workers.outside.gateway.server import Gateway, Response
from support.project import eventually

SOUND = json.dumps({"model": "m", "max_tokens": 5, "messages": [{"role": "user", "content": "Hello"}]})


@pytest.fixture
def served():
    held = SimpleQueue()
    with socket.create_server(("127.0.0.1", 0)) as listener, closing(Gateway([listener], Mcp([]), held.put)) as gateway:

        def send(body, path="/v1/messages", header=None):
            connection = socket.create_connection(listener.getsockname())
            connection.sendall(
                f"POST {path} HTTP/1.1\r\n{header or f'content-length: {len(body)}'}\r\n\r\n{body}".encode()
            )
            return connection

        yield gateway, held, send


def answer(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read().decode()


def test_a_request_that_is_not_sound_is_refused(served, monkeypatch):
    monkeypatch.setattr(server, "LARGEST_REQUEST", 200_000)
    _, held, send = served
    for status, connection in [
        (413, send("", header="content-length: 200001")),
        (413, send(f"{200_001:x}\r\n" + "x" * 200_001, header="transfer-encoding: chunked")),
        (400, send("no size\r\n", header="transfer-encoding: chunked")),
        (415, send("", header="content-encoding: zstd")),
        (404, send(SOUND, "/v1/messages/batches")),
        (400, send("{")),
        (400, send("[" * 100_000)),
        (400, send(SOUND.replace("5", '"5"'))),
        (400, send(SOUND.replace('"Hello"', "[3]"))),
        (400, send('{"id": 1}', "/mcp")),
    ]:
        assert answer(connection).startswith(f"HTTP/1.1 {status}")
    assert held.empty()


def test_a_request_waits_until_it_is_released_or_abandoned_or_the_gateway_closes(served):
    gateway, held, send = served
    chunked = send(
        f"9\r\n{SOUND[:9]}\r\n{len(SOUND) - 9:x}\r\n{SOUND[9:]}\r\n0\r\n\r\n", header="transfer-encoding: chunked"
    )
    first = held.get(timeout=30)
    assert (first.request.model, first.is_abandoned) == ("m", False)
    first.response.set_result(Response("text/plain", b"paid"))
    assert answer(chunked).endswith("paid")

    send(SOUND).close()
    second = held.get(timeout=30)
    eventually(lambda: second.is_abandoned)
    waiting = send(SOUND)
    held.get(timeout=30)
    gateway.close()
    assert answer(waiting) == ""


def test_a_reply_that_was_never_read_answers_the_same_request_once(served):
    gateway, held, send = served
    with send(SOUND) as impatient:
        held.get(timeout=30).response.set_result(Response("text/plain", b"paid"))
        impatient.recv(1, socket.MSG_PEEK)
    eventually(lambda: gateway._unread)
    assert answer(send(SOUND)).endswith("paid")
    again = send(SOUND)
    held.get(timeout=30).response.set_result(Response("text/plain", b"its own"))
    assert answer(again).endswith("its own")


def test_a_client_that_sends_all_of_too_large_a_request_still_hears_why(served, monkeypatch):
    monkeypatch.setattr(server, "LARGEST_REQUEST", 1000)
    _, _, send = served
    assert "request_too_large" in answer(send("x" * 20_000_000))


@pytest.mark.parametrize(
    ("path", "field"), [("messages/count_tokens", "messages"), ("responses/input_tokens", "input")]
)
def test_tokens_are_counted_with_no_call_to_a_model(served, path, field):
    _, held, send = served
    body = json.dumps({"model": "m", field: [{"role": "user", "content": "word " * 3000}]})
    counted = json.loads(answer(send(body, f"/v1/{path}")).partition("\r\n\r\n")[2])
    assert 3000 < counted["input_tokens"] < 6000
    assert held.empty()


def test_a_failure_to_accept_one_connection_does_not_end_the_gateway(served, monkeypatch):
    faults = [OSError(errno.EMFILE, "Too many open files")]
    accept = socket.socket.accept

    def failing_once(listener):
        if faults:
            raise faults.pop()
        return accept(listener)

    monkeypatch.setattr(socket.socket, "accept", failing_once)
    _, _, send = served
    assert answer(send("{")).startswith("HTTP/1.1 400")
    assert not faults
