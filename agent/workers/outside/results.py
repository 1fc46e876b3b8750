"""The results of an outside agent's own calls. They are read from the request that it makes next."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ....store import events as ev
from ....store.records import Call
from ....store.text import clip
from ...files.settlement import Settlement
from ..tools.dispatch import RESULT_LIMIT
from .gateway.request import Result

_NO_RESULT = Result(True, "Outcome unknown: the agent's next request held no result of this call.")
_CUT_OFF = Result(False, "Outcome unknown: the agent was ended while this call was running. Look at what it did.")


def result_events(
    calls: Sequence[Call], results: Mapping[str, Result] | None, settled: Settlement, seconds: float
) -> Iterator[ev.Event]:
    """`results` is None if the agent was killed. The first call is already logged as begun.

    Nothing tells which of a reply's calls made a change or took the time, so both are put down to the last.
    """
    for call in calls:
        is_last = call is calls[-1]
        result = _CUT_OFF if results is None else results.get(call.id, _NO_RESULT)
        refusal = f"Refused. {settled.refusal}\n" if is_last and settled.refusal else ""
        if call is not calls[0]:
            yield ev.ToolCalled(call)
        yield ev.ToolReturned(
            call.id,
            call.tool,
            result.ok and not refusal,
            refusal + clip(result.text, RESULT_LIMIT),
            settled.move.after if is_last else settled.move.before,
            settled.allowed if is_last else (),
            max(round(seconds, 3) if is_last else 0, 0.001),
            unknown=call.id not in (results or ()),
        )
