"""A check that cannot work in the sandbox stops the start, and one that simply fails does not."""

import socket
import tempfile

import pytest

from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.evidence import attempt, last_summary, suite
from support.project import GIVE_UP, MEND
from support.sandboxes import BUBBLEWRAP
from support.trees import plant

NO_DNS = "echo 'Error: getaddrinfo EAI_AGAIN api.test'; exit 1"


def start(project, command, **fields):
    """The start error, or else the notes of a run that started."""
    try:
        project.play(GIVE_UP, evidence=[{"run": command}], **fields)
    except UserError as error:
        return f"refused: {error}"
    return " ".join(project.events(ev.BaselineTaken)[0].notes)


def test_a_folder_that_is_there_and_hidden_is_named_and_one_that_is_missing_is_the_workers_job(
    project, sandbox, monkeypatch
):
    plant(project.root, {"data/set": "", "user/.cache/models/small": ""})
    plant(project.workspace, {"linked": project.root / "data"})
    monkeypatch.setenv("HOME", str(project.root / "user"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert f"it needs {project.root}/data/set, which the sandbox hides" in start(project, "cat linked/set")
    assert start(project, 'cat "$XDG_CACHE_HOME/models/small"').count(f"{project.root}/user/.cache/models/small") == 1
    plant(project.root, {"modules/old": ""})
    monkeypatch.setenv("GOMODCACHE", str(project.root / "modules"))
    assert "install packages in a read-only store" in start(project, 'mkdir "$GOMODCACHE/new"')
    assert "hides" not in start(project, "cat ../data/other /etc/passwd/x out/report")
    assert "hides" not in start(project, "echo ../data/set not found; false", allow={"read": ["data"]})


@BUBBLEWRAP
def test_a_server_outside_is_named_and_a_port_with_none_is_the_workers_job(project, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        host = f"localhost:{server.getsockname()[1]}"
        connect = f": < /dev/tcp/{host.replace(':', '/')}"
        assert start(project, connect).startswith("refused:")
        assert f"connects to {host}" in start(project, connect)
    assert "connects to" not in start(project, connect)
    assert f"Nothing listens on {host}" in start(project, "false", allow={"hosts": [host]})


@BUBBLEWRAP
def test_the_network_is_named_unless_doing_without_it_is_the_job(project, sandbox):
    assert "cannot be used: it needs the network" in start(project, NO_DNS)
    assert "it needs the network" in project.refusal("lint", project.goal_file(evidence=[{"run": NO_DNS}]))
    assert "may fail only because it needs the network" in start(
        project, NO_DNS, objective="Make the tests run offline"
    )
    assert "network" not in start(project, NO_DNS.replace("Error", "WARNING"))
    by_proxy = "exec 3<> /dev/tcp/localhost/3128; printf 'CONNECT b.test:443 HTTP/1.1\\r\\n\\r\\n' >&3; cat <&3; false"
    assert "turned it away from b.test:443" in start(project, by_proxy, allow={"hosts": ["a.test"]})


def skipping(project, reason, **options):
    project.write("tests/test_store.py", f"import pytest\n\ndef test_saves():\n    pytest.skip({reason!r})\n")
    return attempt(project, suite(**options), MEND)


@BUBBLEWRAP
def test_a_skip_for_a_server_that_answers_only_outside_stops_the_start_unless_it_is_waived(project, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with pytest.raises(UserError, match=f"--allow localhost:{port}, .* --may-fail tests/test_store.py::test_saves"):
            skipping(project, f"no database on port {port}")
        assert skipping(project, f"no database on port {port}", may_fail=["test_saves"])["stamp"] == "REAL"


@BUBBLEWRAP
def test_a_skip_that_happens_by_hand_too_is_only_counted(project, sandbox):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert skipping(project, f"no database on localhost:{unused.getsockname()[1]}")["stamp"] == "REAL"
    assert last_summary(project) == "2/2 pass, 1 skipped"


@BUBBLEWRAP
def test_a_socket_that_the_sandbox_hides_is_named_until_it_is_allowed(project, sandbox):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        path = f"{folder}/db.sock"
        server.bind(path)
        server.listen(10)
        connect = f"echo 'connect ENOENT {path}'; false"
        assert f"connects to {path}, which the sandbox hides. Add that to allow.read" in start(project, connect)
        assert "connects to" not in start(project, connect, allow={"read": [path]})
