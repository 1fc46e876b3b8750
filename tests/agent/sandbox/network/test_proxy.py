"""The proxy's rules. Names are looked up in a table, and every connection goes to a server of the test's own."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from goalkeep.agent.sandbox.network import addresses, proxy
from goalkeep.agent.sandbox.network.access import FIRST_PROXY_PORT, HostAccess
from goalkeep.agent.sandbox.network.hosts import Hosts
from goalkeep.store import events as ev
from goalkeep.store.goal.hosts import named_hosts
from support.servers import WebServer

PUBLIC = "93.184.216.34"


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


@pytest.fixture
def dns(monkeypatch):
    """The table of names. `asked` lists those that were looked up."""

    class Table(dict):
        asked = []

    async def resolve(name):
        table.asked.append(name)
        return table[name]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return (table := Table())


@pytest.fixture
def dialled(monkeypatch, web):
    """Where the proxy would have connected. It reaches `web` instead."""
    found = []

    async def connect(targets, port):
        found.append((list(targets), port))
        return await addresses.connect(["127.0.0.1"], web.port)

    monkeypatch.setattr(proxy, "connect", connect)
    return found


@pytest.fixture
def proxy_for(monkeypatch, dns, dialled):
    """Starts a proxy for these entries, and gives a function that sends it bytes and returns its whole answer."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    stack = ExitStack()

    def start(*entries):
        refused = []
        access = HostAccess(named_hosts(entries), lambda host, why: refused.append(f"{host} {why}"))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(closing(access.serve({FIRST_PROXY_PORT: listener})))

        def send(text):
            with socket.create_connection(listener.getsockname(), 30) as client:
                client.sendall(text.replace("\n", "\r\n").encode())
                return client.makefile("rb").read().decode()

        send.refused = refused
        return send

    with stack:
        yield start


def tunnel(host):
    return f"CONNECT {host} HTTP/1.1\n\nGET / HTTP/1.0\n\n"


def test_a_named_host_is_reached_by_request_and_by_tunnel_and_nothing_else_is(proxy_for, web, dns, dialled):
    send, body = proxy_for("api.test", "db.test:5432"), "x" * 1_000_000
    headers = f"Host: other.test\nProxy-Authorization: secret\nContent-Length: {len(body)}"
    assert send(f"POST http://API.test/a?b HTTP/1.1\n{headers}\n\n{body}").endswith(body)
    assert web.requests == [
        ("POST /a?b HTTP/1.1", {"Host": "api.test", "Content-Length": "1000000", "Connection": "close"})
    ]
    assert send(tunnel("api.test:443")).endswith("the page")
    assert send(tunnel("db.test:5432")).endswith("the page")

    others = ["api.test:22", "db.test:443", "x.api.test:443", f"localhost:{web.port}"]
    assert all(send(tunnel(host)).startswith(f"HTTP/1.1 403 Forbidden: {host} is not in") for host in others)
    assert "403" in send("GET http://api.test@other.test/ HTTP/1.1\n\n")
    assert send.refused == [f"{host} is not in allow.hosts" for host in [*others, "other.test:80"]]
    assert dialled == [(["api.test"], 80), (["api.test"], 443), (["db.test"], 5432)]
    assert not dns.asked


def test_a_wildcard_leads_to_the_public_address_that_was_checked_and_never_to_a_private_one(proxy_for, dns, dialled):
    send = proxy_for("*.wild.test", "named.wild.test")
    private = ["127.0.0.2", "0.0.0.0", "10.1.2.3", "192.168.1.1", "169.254.7.7", "100.64.0.1", "224.0.0.1", "::1", "::"]
    private += ["fe80::1%lo", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1"]
    for address in private:
        dns["a.wild.test"] = [PUBLIC, address]
        assert "403 Forbidden: a.wild.test:443 has a private address" in send(tunnel("a.wild.test:443")), address
    dns["a.wild.test"] = [PUBLIC]
    assert send(tunnel("a.wild.test:443")).endswith("the page")
    assert send(tunnel("named.wild.test:443")).endswith("the page")  # the user chose it, wherever it is
    assert dialled == [([PUBLIC], 443), (["named.wild.test"], 443)]


def test_what_is_not_a_request_for_a_proxy_is_answered_and_goes_nowhere(proxy_for, dialled):
    send = proxy_for("*.wild.test")
    for text in ("GET / HTTP/1.1", "CONNECT *.wild.test:443 HTTP/1.1", "CONNECT a.wild.test:0 HTTP/1.1", "é"):
        assert send(f"{text}\n\n").startswith("HTTP/1.1 400")
    assert not dialled
    assert not send.refused


def test_the_users_own_proxy_carries_what_is_allowed_and_its_password_stays_outside(proxy_for, web, monkeypatch):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://me:p%40ss@127.0.0.1:{web.port}")
    send = proxy_for("api.test")
    assert send("GET http://api.test/a HTTP/1.1\n\nGET http://other.test/ HTTP/1.1\n\n").endswith("the page")
    assert send(tunnel("api.test:443")).endswith("the page")
    assert "403" in send(tunnel("other.test:443"))
    lines = ["GET http://api.test/a HTTP/1.1", "CONNECT api.test:443 HTTP/1.1", "GET / HTTP/1.0"]
    assert [line for line, _ in web.requests] == lines
    assert web.requests[1][1]["Proxy-Authorization"] == "Basic bWU6cEBzcw=="
    assert "ss" not in str(HostAccess(named_hosts(["api.test"]), print).variables)


def test_a_body_in_chunks_passes_the_users_own_proxy_and_nothing_after_it_does(proxy_for, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as own_proxy, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{own_proxy.getsockname()[1]}")
        head = "POST http://api.test/ HTTP/1.1\nContent-Length: 1\nTransfer-Encoding: chunked\n\n"
        pool.submit(proxy_for("api.test"), f"{head}2\nhi\n0\n\nGET http://other.test/ HTTP/1.1\n\n")
        with own_proxy.accept()[0] as connection:
            connection.shutdown(socket.SHUT_WR)
            received = connection.makefile("rb").read().decode().replace("\r\n", "\n")
    assert received.endswith("Host: api.test\nTransfer-Encoding: chunked\nConnection: close\n\n2\nhi\n0\n\n")


def test_a_relayed_registrys_redirect_is_followed_and_its_storage_host_stays_closed(web, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    access = HostAccess(named_hosts(["go.test:443"]), lambda *_: None, {"go.test": f"http://127.0.0.1:{web.port}"})
    with (
        WebServer("the module") as storage,
        socket.create_server(("127.0.0.1", 0)) as listening,
        closing(access.serve({FIRST_PROXY_PORT: listening})),
    ):

        def ask(method, url):
            with closing(HTTPConnection(*listening.getsockname())) as client:
                client.request(method, url)
                response = client.getresponse()
                return response.status, response.read()

        stored = f"http://127.0.0.1:{storage.port}/a.zip"
        assert ask("GET", f"http://go.test/moved/{stored}") == (200, b"the module")
        assert ask("GET", stored)[0] == 403
        assert ask("POST", "http://go.test/a")[0] == 403


def test_go_asks_the_proxy_for_the_public_registry(project):
    registries = ev.RegistriesResolved(("proxy.golang.org:443",), {"GOPROXY": "https://proxy.golang.org,direct"})
    assert Hosts(project.goal(), registries).registry_variables() == {"GOPROXY": "http://proxy.golang.org,direct"}
