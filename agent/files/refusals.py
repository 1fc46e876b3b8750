"""The events that refuse a call or a change, and hand it to a person when they must."""

from __future__ import annotations

import secrets

from ...store import events as ev
from ...store.records import Request
from ...store.state.run import RunState

REFUSALS_TO_STOP = 3


def refuse(state: RunState, reason: str, request: Request | None = None, *, stop: bool = False) -> tuple[ev.Event, ...]:
    refused = ev.Refused(reason, request.detail if request and request.change else "")
    if stop or state.goal.on_refusal != "undo" or state.files.refusals + 1 >= REFUSALS_TO_STOP:
        return refused, ev.Escalated("refusal", reason, request)
    return (refused,)


def request_id() -> str:
    return secrets.token_hex(3)
