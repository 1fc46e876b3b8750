"""The arithmetic of one request: the most that it could cost, how long a reply fits, and what it did cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from ....store import events as ev
from ....store.parsing.amounts import dollars
from ....store.prices import Price, Usage
from ....store.records import Cost, Role
from ..base import Reported

MARGIN = Decimal("1.1")  # on the prompt's size; and on the reply's price, which a pinned region raises unasked
SHORTEST_USEFUL_REPLY: dict[Role, int] = {"worker": 1_000, "evaluator": 500, "reviewer": 1_000}
FREE = Cost(Decimal(0), 0)


@dataclass(frozen=True)
class Quote:
    """All that the meter needs to know of a request before it is sent."""

    role: Role
    model: str
    price: Price
    prompt_size: int  # the tokens known to be in the prompt, plus one for each byte that nobody has counted
    wanted_tokens: int  # the limit on the reply, if the caps have room for it
    surcharge: Decimal = Decimal(1)  # for a request that asks for a dearer service, such as fast mode
    caches_for_an_hour: bool = False

    @property
    def prompt_tokens(self) -> int:
        return math.ceil(self.prompt_size * MARGIN)

    @property
    def least_tokens(self) -> int:
        """The lowest limit on the reply with which the request is still worth sending."""
        return min(self.wanted_tokens, SHORTEST_USEFUL_REPLY[self.role])

    @lru_cache(maxsize=32)  # noqa: B019 - every decision of a step asks again, and a quote is small
    def worst_case(self, max_tokens: int) -> Decimal:
        """The cost of the prompt at the dearest rate that could apply, and of a reply of this length."""
        reply = Usage(output=math.ceil(max_tokens * MARGIN), surcharge=self.surcharge)
        rates = ["input", "cache_write", "cache_read"]
        if self.caches_for_an_hour:
            rates.append("cache_write_1h")
        return max(self.price.of(replace(reply, **{rate: self.prompt_tokens})) for rate in rates)

    def longest_reply_for(self, usd: Decimal) -> int:
        fixed = self.worst_case(0)
        whole = self.worst_case(self.wanted_tokens)
        if whole <= usd:
            return self.wanted_tokens
        if fixed >= usd:
            return 0
        return int(self.wanted_tokens * (usd - fixed) / (whole - fixed)) - 1  # one less, since worst_case rounds up


class Room(NamedTuple):
    """What is left under the caps, and how much of it is kept back for the final review."""

    usd: Mapping[str, Decimal]  # by the name of the cap
    tokens: int | None = None  # None if they have no cap
    kept_usd: Decimal = Decimal(0)
    kept_tokens: int = 0


def reserve(quote: Quote, room: Room) -> ev.Reserved | ev.CapReached:
    """The reservation with the longest reply that fits, or the cap that has no room for a useful one."""
    longest = {cap: quote.longest_reply_for(usd - room.kept_usd) for cap, usd in room.usd.items()}
    if room.tokens is not None:
        longest["tokens"] = room.tokens - room.kept_tokens - quote.prompt_tokens
    for cap, tokens in longest.items():
        if tokens < quote.least_tokens:
            return ev.CapReached(quote.role, cap, _why_too_little(quote, room, cap))
    max_tokens = min(quote.wanted_tokens, *longest.values())
    return ev.Reserved(
        quote.role, quote.model, quote.worst_case(max_tokens), quote.prompt_tokens + max_tokens, max_tokens
    )


def settle(quote: Quote, max_tokens: int, reported: Reported) -> Cost:
    """What the request cost. A count that the server did not report is charged at its bound."""
    output = max_tokens if reported.output is None else reported.output
    known = replace(reported.prompt or Usage(), output=reported.output or 0)
    if reported.prompt is None:
        return Cost(quote.worst_case(output), quote.prompt_tokens + output, known, estimated=True)
    usage = replace(known, output=output)
    return Cost(quote.price.of(usage), usage.total, known, estimated=reported.output is None)


def _why_too_little(quote: Quote, room: Room, cap: str) -> str:
    calls = f"the {quote.role}'s next call"
    if room.kept_tokens:
        calls += " and the final review"
    if cap == "tokens":
        need = quote.prompt_tokens + quote.least_tokens + room.kept_tokens
        return f"{max(room.tokens or 0, 0):,} are left, but {calls} could use {need:,}."
    cost = quote.worst_case(quote.least_tokens) + room.kept_usd
    return f"{dollars(max(room.usd[cap], Decimal(0)))} is left, but {calls} could cost {dollars(cost)}."
