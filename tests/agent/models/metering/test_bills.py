"""A bill is an upper bound, and not an invention."""

import socket
from dataclasses import replace
from decimal import Decimal

import pytest

from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.api import Answer, call, together
from support.project import FINISH, KEY, MEND, shell

DONE = together(MEND, FINISH)
NOTHING = {"input": 0, "output": 0}


def error_event(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def without_input(events):
    for event in events:
        usage = event.get("message", event).get("usage", {})
        usage["input_tokens"] = 0
    return events


def without_usage(events):
    for event in events:
        event.get("message", event).pop("usage", None)
    return events


@pytest.mark.parametrize("rewrite", [without_input, without_usage])
def test_the_cap_holds_when_the_server_leaves_counts_out(project, rewrite):
    project.api.worker = lambda step, _: replace(shell(f"seq {step + 1}00000 {step + 1}01500"), rewrite=rewrite)
    run = project.ended(project.launch(budget={"usd": 0.3, "steps": 40}))
    assert run["reason"] == "usd"
    assert 0 < project.api.billed <= run["spent"]["usd"] <= 0.3
    assert all(reply.cost.estimated for reply in project.events(ev.Replied))


def test_an_overload_costs_nothing_before_the_message_and_only_the_prompt_before_its_first_block(project):
    overloaded = error_event("overloaded_error", "Overloaded")
    at_once = Answer(usage=NOTHING, rewrite=lambda _: [overloaded])
    after_the_start = Answer(usage={"output": 0}, rewrite=lambda events: [events[0], overloaded])
    run = project.ended(project.launch(at_once, after_the_start, DONE, budget={"usd": 0.5}))
    assert (run["status"], run["spent"]["usd"]) == ("success", float(project.api.billed))
    first, second = project.events(ev.ModelFailed)
    assert first.cost.usd == 0 < second.cost.usd


@pytest.mark.parametrize(("kind", "tries"), [("invalid_request_error", 1), ("api_error", 2)])
def test_a_lasting_error_in_a_stream_is_handed_over_while_money_is_left(project, kind, tries):
    withheld = replace(MEND, rewrite=lambda events: [*events[:-3], error_event(kind, "Withheld by a filter")])
    run = project.ended(project.launch(withheld, budget={"usd": 0.45}))
    assert (run["reason"], len(project.api.requests["worker"])) == ("provider", tries)
    assert "Withheld by a filter" in run["message"]
    assert project.api.billed <= run["spent"]["usd"] < 0.35


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks://127.0.0.1:1080/"),
        ("SSL_CERT_FILE", "/no/such/bundle.pem"),
        ("ANTHROPIC_API_KEY", f"{KEY}…"),
        ("ANTHROPIC_API_KEY", f"{KEY}\nmore"),
        ("ANTHROPIC_BASE_URL", "127.0.0.1:8080"),
    ],
)
def test_a_setting_with_which_nothing_could_be_sent_is_a_start_error(project, monkeypatch, variable, value):
    monkeypatch.delenv(variable.lower(), raising=False)
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError, match=variable) as raised:
        project.launch(DONE)
    assert KEY not in str(raised.value)


def test_a_client_that_cannot_be_built_reserves_nothing(project, monkeypatch):
    (project.root / "bundle.pem").write_text("no certificate")
    monkeypatch.setenv("SSL_CERT_FILE", str(project.root / "bundle.pem"))
    run = project.ended(project.launch(DONE))
    assert (run["status"], project.events(ev.Reserved)) == ("needs_human", [])
    assert "certificates" in run["message"]


def test_a_request_that_never_left_costs_nothing(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-team: a\rb")
    run = project.ended(project.launch(DONE))
    assert (run["reason"], run["spent"]["usd"]) == ("provider", 0)
    assert "header" in run["message"]


def test_requests_go_through_a_socks_proxy_and_one_that_it_drops_is_free(project, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(60)
        for name in ("NO_PROXY", "no_proxy", "HTTP_PROXY", "http_proxy", "all_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.getsockname()[1]}")
        run = project.launch(DONE, review=False)
        proxy.accept()[0].close()
        client, address = proxy.accept()
        with client:
            assert client.recv(3) == b"\5\1\0"
            client.sendall(b"\5\0")
            assert int.from_bytes(client.recv(10)[-2:]) == project.api.server_port
            client.sendall(b"\5\0\0\1" + bytes(6))
            project.api.process_request(client.dup(), address)  # the tunnel's far end
        ended = project.ended(run)
    assert (ended["status"], ended["spent"]["usd"]) == ("success", float(project.api.billed))


def test_a_key_from_a_windows_file_works_and_is_redacted(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"\ufeff{KEY}\r")
    project.write("leak.txt", f"key={KEY};")
    assert project.ended(project.launch(call("read", path="leak.txt"), DONE))["status"] == "success"
    assert "key=[redacted];" in project.api.heard()


def test_most_of_a_small_cap_buys_work_and_the_ending_explains_the_rest(project):
    project.api.worker = lambda step, _: Answer(shell(f"seq {step + 1}00000 {step + 1}01000").calls)
    run = project.ended(project.launch(budget={"usd": 0.5}))
    assert run["reason"] == "usd"
    assert Decimal("0.375") < project.api.billed <= Decimal("0.5")
    assert "the history no longer fits the budget" in [opened.why for opened in project.events(ev.ConversationOpened)]
    assert "is left, but the worker's next call and the final review could cost $" in run["message"]


def test_the_limit_on_a_reply_doubles_after_a_cut_and_stays_raised(project):
    cut = replace(MEND, stop_reason="max_tokens")
    project.ended(project.launch(cut, MEND, FINISH))
    assert [request["max_tokens"] for request in project.api.requests["worker"]] == [16_000, 32_000, 32_000]
