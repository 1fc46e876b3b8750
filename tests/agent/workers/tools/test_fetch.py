"""Every request here goes to a server on loopback that the test starts. `localhost` stands for a second domain."""

import gzip
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from goalkeep.agent.workers.tools import fetch
from goalkeep.agent.workers.tools.base import ToolError
from goalkeep.agent.workers.tools.dispatch import RESULT_LIMIT
from support.api import call

ALLOW = {"domains": ["127.0.0.1"]}


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests, self.closing = {}, [], threading.Event()

    def url(self, path, host="127.0.0.1"):
        return f"http://{host}:{self.server_port}{path}"

    def page(self, path, body=b"", status=200, host="127.0.0.1", **headers):
        """Serves a page, and returns the call that fetches it. The body may be an endless iterator."""
        self.pages[path] = status, {"content_type": "text/plain", **headers}, body
        return call("fetch", url=self.url(path, host))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, headers, body = self.server.pages[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        with suppress(OSError):  # the client hangs up at its limits
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_page_becomes_the_text_that_a_reader_sees():
    html = """<title>Guide</title><style>p {}</style><nav><a href="/">Home</a></nav><script>let x = "<p>"</script>
        <h1>Set<em>up</em></h1><p>One sentence
        on two lines &amp; <a href="../next">a link</a><a href="#top">.</a><a href="http://[bad"></a></p>
        <pre>\nif x:\n    <a href="y">y</a>()\n</pre>
        <table><tr><th>Key</th> <th>Value</th></tr><tr><td>a_b</td><td>1</td></tr></table>"""
    text = fetch.page_text(html, "https://docs.example/guide/setup")
    assert [line for line in text.splitlines() if line] == [
        "Guide",
        "# Set*up*",
        "One sentence",
        "on two lines & [a link](https://docs.example/next).",
        "```",
        "if x:",
        "    y()",
        "```",
        "| Key | Value |",
        "| --- | --- |",
        "| a_b | 1 |",
    ]


@pytest.mark.parametrize(
    ("url", "domain", "allowed"),
    [
        ("https://Docs.Example.:8443/a", "docs.example", True),
        ("https://www.docs.example", "docs.example", False),
        ("https://www.docs.example", "*.docs.example", True),
        ("https://docs.example", "*.docs.example", False),
        ("https://notdocs.example", "*.docs.example", False),
        ("https://docs.example.other.example", "docs.example", False),
        ("https://docs.example@other.example", "docs.example", False),
        ("https://other.example/#@docs.example", "docs.example", False),
        ("https://bücher.example", "xn--bcher-kva.example", True),
        ("https://xn--bcher-kva.example", "bücher.example", True),
    ],
)
def test_domain_covers_exactly_the_hosts_that_it_names(url, domain, allowed):
    assert fetch.is_allowed(fetch.host_of(url), [domain]) == allowed


@pytest.mark.parametrize(
    "url", ["file:///notes.txt", "ftp://docs.example", "docs.example/a", "http://", "http://a:b", ""]
)
def test_only_web_addresses_are_taken(url):
    with pytest.raises(ToolError):
        fetch.host_of(url)


def test_text_is_decoded_as_the_server_says(worker, site):
    results = worker(
        site.page("/utf-8", "\ufeffcafé".encode()),
        site.page("/latin", b"<p>caf\xe9", content_type="text/html; charset=iso-8859-1"),
        site.page("/zipped", gzip.compress("café".encode()), content_encoding="gzip"),
        allow=ALLOW,
    )
    assert [result.text for result in results] == [f"200 {site.url(path)}\ncafé" for path in site.pages]


def test_page_that_could_not_be_read_is_an_error_result(worker, site):
    faults = {
        "404": site.page("/missing", b"Not here", 404),
        "not text": site.page("/picture", b"\x89PNG\0", content_type="image/png"),
        "Could not fetch": site.page("/corrupt", b"not gzip", content_encoding="gzip"),
        "not a text encoding": site.page("/odd", b"00", content_type="text/plain; charset=hex"),
        "more than 5 times": site.page("/loop", status=302, location="/loop"),
        "not a URL that starts with": site.page("/mail", status=302, location="ftp://127.0.0.1/a"),
    }
    for fault, result in zip(faults, worker(*faults.values(), allow=ALLOW), strict=True):
        assert not result.ok
        assert fault in result.text


def test_redirects_within_the_allowed_domains_are_followed(worker, site):
    site.page("/end", b"Arrived")
    site.page("/middle", status=301, location="end")
    start = site.page("/start", status=302, location=site.url("/middle", "localhost"))
    result = worker.once(start, allow={"domains": ["127.0.0.1", "localhost"]})
    assert result.text == f"200 {site.url('/end', 'localhost')}\nArrived"


def test_redirect_to_another_domain_is_a_refusal_and_is_not_followed(worker, site):
    worker(site.page("/start", status=302, location=site.url("/other", "localhost")), allow=ALLOW)
    assert (worker.run["reason"], site.requests) == ("refusal", ["/start"])


def test_wildcard_reaches_no_private_address_but_a_full_name_does(worker, site, monkeypatch):
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **options: look_up("127.0.0.1", *rest, **options))
    monkeypatch.setenv("no_proxy", "*")
    pages = [site.page(f"/{name}", host=f"{name}.corp.test") for name in ("admin", "wiki")]
    refused, _ = worker(*pages, allow={"domains": ["*.corp.test", "wiki.corp.test"]})
    assert "private address" in refused.text
    assert site.requests == ["/wiki"]


def test_other_domain_is_fetched_once_if_a_person_approves(worker, site):
    other = site.page("/other", b"Allowed once", host="localhost")
    worker(other, allow=ALLOW)
    assert (worker.run["reason"], site.requests) == ("refusal", [])
    assert "Allowed once" in worker.approved()[0].text
    assert site.requests == ["/other"]


def test_endless_or_highly_compressed_page_is_cut_at_the_size_limit(worker, site, project):
    endless = site.page("/endless", iter(lambda: b"word " * 10_000, None))
    packed = site.page("/packed", gzip.compress(b"word " * 4_000_000, 1), content_encoding="gzip")
    for result in worker(endless, packed, allow=ALLOW):
        assert len(result.text) < RESULT_LIMIT + 300
        assert result.text.endswith("[cut at the limit of 2 MB]")
    kept = [file.stat().st_size for file in project.home.state.rglob("output-*")]
    assert len(kept) == 2
    assert max(kept) < fetch.MAX_BYTES + 200


@pytest.mark.usefixtures("tmp_is_the_runs_own")
def test_middle_of_a_long_page_can_be_read(worker, site):
    long = site.page("/long", "".join(f"<p>Paragraph {n}" for n in range(2, 5000)).encode(), content_type="text/html")
    page, middle = worker(long, call("read", path="/tmp/output-1.txt", start=2500, lines=1), allow=ALLOW)
    assert "Paragraph 2500\n" not in page.text
    assert "`read` /tmp/output-1.txt" in page.text
    assert middle.text.startswith("2500\tParagraph 2500\n")


def test_server_that_trickles_is_cut_off_at_the_time_limit(worker, site, monkeypatch):
    monkeypatch.setattr(fetch, "FETCH_SECONDS", 0.3)
    trickle = iter(lambda: b"" if site.closing.wait(0.02) else b".", b"")
    result = worker.once(site.page("/slow", trickle), allow=ALLOW)
    assert not result.ok
    assert "timed out" in result.text


def test_loopback_is_reached_directly_when_a_proxy_is_set(worker, site, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", site.url(""))
    assert worker.once(site.page("/page", b"Direct"), allow=ALLOW).ok
    assert site.requests == ["/page"]  # a proxy is asked for the whole URL
