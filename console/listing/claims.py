"""Finds the runs whose work was accepted though the worker never claimed to be done, without reading a whole log."""

from __future__ import annotations

from ...store import events as ev
from ...store.log.database import Log
from ...store.state.milestones import Milestones
from ...store.state.summary import Summary

UNCLAIMED = "The worker never claimed to be done, so it may have meant to do more."
_WINDOW = 50  # events


def is_unclaimed(log: Log, summary: Summary) -> bool:
    ending = summary.ending
    if summary.claimed or not (ending and (ending.status == "success" or ending.reason == "signoff")):
        return False
    # A reply with no call is a claim too, and the summary does not record that.
    last = Milestones()
    if summary.spent.steps and (reply := _last_reply(log, summary)):
        last.apply(reply.event, reply.seq)
    return last.claimed < last.replied


def _last_reply(log: Log, summary: Summary) -> ev.Entry | None:
    for after in range(summary.seq - _WINDOW, -_WINDOW, -_WINDOW):
        if rows := log.rows(summary.id, after, kinds=[ev.KIND_OF[ev.Replied]]):
            return rows[-1].entry()
    return None
