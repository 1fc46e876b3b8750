"""`allow.hosts` from inside the sandbox. Every host is a server of the test's own."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from goalkeep.agent.sandbox.network import addresses, proxy
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.project import FINISH, GREP, MEND, eventually, shell
from support.servers import WebServer
from support.trees import plant

pytestmark = pytest.mark.usefixtures("sandbox")
BUBBLEWRAP = pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)


@pytest.fixture
def web(monkeypatch):
    """Also answers for every host that the proxy connects to."""
    with WebServer() as server:
        monkeypatch.setattr(proxy, "connect", lambda *_: addresses.connect(["127.0.0.1"], server.port))
        monkeypatch.setattr(proxy, "upstream_for", lambda *_: None)
        yield server


def ask(port, url="/"):
    return f"(exec 3<> /dev/tcp/localhost/{port} && printf 'GET {url} HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3)"


def by_proxy(host):
    return ask("${HTTPS_PROXY##*:}", f"http://{host}/")


@BUBBLEWRAP
def test_commands_and_checks_reach_what_is_named_and_the_handover_names_what_was_refused(project, web):
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        commands = [ask(web.port), by_proxy("api.test"), ask(other.getsockname()[1]), *[by_proxy("other.test")] * 2]
        check = {"run": f"{GREP['run']} && {ask(web.port)} | grep 'the page'"}
        allow = {"hosts": [f"127.0.0.1:{web.port}", "api.test"]}
        assert project.play(*map(shell, commands), MEND, FINISH, evidence=[check], allow=allow)["stamp"] == "REAL"
        with pytest.raises(BlockingIOError):
            other.accept()
    results = [result.text for result in project.events(ev.ToolReturned)]
    assert ["the page" in text for text in results[:5]] == [True, True, False, False, False]
    assert results[4].endswith("the sandbox does not allow other.test:80]")
    assert project.events(ev.HostRefused) == [ev.HostRefused("other.test:80", "is not in allow.hosts")]
    assert "were refused: other.test:80" in project.cli("handover", "last").stdout
    system = project.events(ev.ConversationOpened)[0].system
    assert f"may connect to: localhost:{web.port}" in system
    assert "api.test" in system
    assert "no network" not in system


@BUBBLEWRAP
def test_what_a_command_sent_as_it_ended_arrives_and_no_connection_outlives_it(shell_in):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert shell_in(allow={"hosts": [f"localhost:{port}"]})(f"echo bye > /dev/tcp/127.0.0.1/{port}").code == 0
        server.setblocking(False)
        with server.accept()[0] as connection:
            connection.settimeout(30)
            assert connection.makefile().read() == "bye\n"


@BUBBLEWRAP
def test_a_port_refuses_for_as_long_as_its_server_is_down(shell_in):
    with socket.socket() as server, ThreadPoolExecutor() as pool:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind(("127.0.0.1", 0))
        port = server.getsockname()[1]
        run = shell_in(allow={"hosts": [f"localhost:{port}"]})

        def serve_for_a_while():
            eventually((run.copy.root / "refused").exists)
            server.listen()
            eventually((run.copy.root / "connected").exists)
            server.close()

        pool.submit(serve_for_a_while)
        connect = f"(: < /dev/tcp/127.0.0.1/{port}) 2> /dev/null"
        comes_up = f"until {connect}; do sleep 0.02; done && touch connected"
        goes_down = f"while {connect}; do sleep 0.02; done"
        assert run(f"! {connect} && touch refused && {comes_up} && {goes_down}").code == 0


@BUBBLEWRAP
def test_packages_is_resolved_once_and_commands_get_it_without_credentials(project, web, shell_in, monkeypatch):
    plant(project.root, {"user/.npmrc": "@us:registry=https://npm.test/\n_authToken=SECRET\n", "bin/npm": ("", 0o755)})
    monkeypatch.setenv("HOME", str(project.root / "user"))
    monkeypatch.setenv("PATH", f"{project.root}/bin", prepend=":")
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:SECRET@pip.test/simple")
    run = shell_in(allow={"hosts": ["packages"]})
    seen = run("env; cat ~/.npmrc").output
    assert "PIP_INDEX_URL=http://pip.test/simple" in seen
    assert "npm_config_@us:registry=https://npm.test/" in seen
    assert "SECRET" not in seen
    assert "OFFLINE" not in seen
    monkeypatch.setenv("PIP_INDEX_URL", "http://later.test/simple")
    assert "the page" in run(by_proxy("pip.test")).output
    assert "403" in run(by_proxy("later.test")).output
    assert len(project.events(ev.RegistriesResolved)) == 1


@pytest.mark.parametrize("sandbox", ["landlock", "off"], indirect=True)
def test_a_sandbox_that_cannot_hold_to_the_list_does_not_start(project, sandbox):
    with pytest.raises(UserError, match=r"allow\.hosts needs bubblewrap"):
        project.play(FINISH, allow={"hosts": ["api.test"]}, **sandbox)
