"""What tokens cost.

The table was compiled on PRICES_DATED, at second hand, and has not been compared with a bill.
Claude's rates are from the genai-prices package and Anthropic's guides. OpenAI's are its Standard tier, as other
projects and resellers quoted developers.openai.com/api/docs/pricing between October and December 2026.
"""

from decimal import Decimal

from msgspec import Struct

from .parsing.amounts import Count, Usd

PRICES_DATED = "2026-12-26"
MILLION = 1_000_000
REGIONAL_SURCHARGE = Decimal("1.1")  # what both vendors ask for keeping a request in one region


class Usage(Struct, frozen=True, omit_defaults=True):
    """The tokens of one model call, by the rate at which they are billed."""

    input: int = 0
    output: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    cache_read: int = 0
    surcharge: Decimal = Decimal(1)  # for fast mode or a pinned region

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_write_1h + self.cache_read

    @property
    def total(self) -> int:
        return self.prompt + self.output


class Price(Struct, frozen=True, omit_defaults=True):
    """US dollars per million tokens. A prompt longer than `long_prompt` multiplies the whole call by `long_factor`."""

    input: Usd
    output: Usd
    cache_write: Usd | None = None
    cache_read: Usd | None = None
    long_prompt: Count | None = None
    long_factor: Count = 1

    def of(self, usage: Usage) -> Decimal:
        write = self.input * Decimal("1.25") if self.cache_write is None else self.cache_write
        read = self.input if self.cache_read is None else self.cache_read
        total = (
            usage.input * self.input
            + usage.output * self.output
            + usage.cache_write * write
            + usage.cache_write_1h * self.input * 2
            + usage.cache_read * read
        )
        factor = self.long_factor if self.long_prompt and usage.prompt > self.long_prompt else 1
        return total * factor * usage.surcharge / MILLION


def _price(rates: str, **tier: int) -> Price:
    input_rate, output_rate, write_rate, read_rate = map(Decimal, rates.split())
    return Price(input_rate, output_rate, write_rate, read_rate, **tier)


# Past this size OpenAI doubles the rates of the prompt. The reply's rises by only half, so 2 is an upper bound.
_LONG_AT_OPENAI = {"long_prompt": 272_000, "long_factor": 2}

# The rates are for input, output, cache write and cache read.
BUILT_IN_PRICES = {
    model: price
    for models, price in {
        "claude-opus-5-6 claude-opus-5-5": _price("4 20 5 0.20"),
        "claude-sonnet-5-6 claude-sonnet-5-5": _price("2 10 2.5 0.10"),
        "claude-sonnet-5": _price("2 10 2.5 0.20"),
        "claude-haiku-5-5": _price("0.10 0.50 0.125 0.01", long_prompt=100_000, long_factor=5),
        "claude-fable-5-2 claude-mythos-5-2": _price("8 40 10 0.20"),
        "claude-fable-5-1": _price("10 50 12.5 0.25"),
        "claude-fable-5": _price("10 50 12.5 1"),
        "claude-opus-5 claude-opus-4-8 claude-opus-4-7 claude-opus-4-6": _price("5 25 6.25 0.50"),
        "claude-opus-4-5 claude-opus-4-5-20251101": _price("5 25 6.25 0.50"),
        "claude-sonnet-4-6": _price("3 15 3.75 0.30"),
        "claude-haiku-4-5 claude-haiku-4-5-20251001": _price("1 5 1.25 0.10"),
        "gpt-6.3-astra gpt-6.2-astra": _price("8 40 10 0.40", **_LONG_AT_OPENAI),
        "gpt-6-astra": _price("10 50 12.5 1", **_LONG_AT_OPENAI),
        "gpt-6.2-sol gpt-6.1-sol": _price("2 10 2.5 0.10", **_LONG_AT_OPENAI),
        "gpt-6-sol": _price("2 10 2.5 0.20", **_LONG_AT_OPENAI),
        "gpt-6.1-terra": _price("1 5 1.25 0.05", **_LONG_AT_OPENAI),
        "gpt-6-luna": _price("0.10 0.50 0.125 0.01", **_LONG_AT_OPENAI),
        "gpt-5.6-sol": _price("5 30 6.25 0.50", **_LONG_AT_OPENAI),
        "gpt-5.6-terra": _price("2 12 2.5 0.20", **_LONG_AT_OPENAI),
        "gpt-5.6-luna": _price("0.20 1.20 0.25 0.02", **_LONG_AT_OPENAI),
        "gpt-5.5": _price("5 30 5 0.50", **_LONG_AT_OPENAI),
        "gpt-5.4": _price("2.5 15 2.5 0.25", **_LONG_AT_OPENAI),
        "gpt-5.4-mini": _price("0.75 4.5 0.75 0.075"),
    }.items()
    for model in models.split()
}
