"""Amounts as people type them: "$0.40", "1h 30m", "200k", "80%". Each parser raises ValueError with the remedy."""

import re
from decimal import Decimal
from typing import Annotated

from msgspec import Meta

MAX_USD = 1_000_000
_LONGEST = 64
_SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
_SCALES = {"k": 1000, "m": 1_000_000}


def parse_number(text: str, example: str = "12 or 0.5") -> Decimal:
    """A finite number. One comma before three digits could be a point or could mark thousands, and is refused."""
    digits = text.strip()
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", digits):
        raise ValueError(f"it could be {digits.replace(',', '')} or {digits.replace(',', '.')}; write one of those")
    return _decimal(digits, example)


def parse_usd(text: str) -> Decimal:
    digits = re.sub(r"^(us\$|\$|usd)|(\$|usd|dollars?)$", "", text.strip().lower())
    usd = parse_number(digits, '0.40 or "$0.40", in US dollars')
    if not 0 <= usd <= MAX_USD:
        raise ValueError(f"it must be from 0 to {MAX_USD:,} US dollars")
    return usd


def parse_count(text: str) -> int:
    digits = text.strip().lower()
    scale = _SCALES.get(digits[-1:], 1)
    if scale == 1 and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        raise ValueError(f"the point could mark thousands or a fraction; write {digits.replace('.', '')} for thousands")
    example = '200 or "200k"'
    value = parse_number(digits[:-1], example) * scale if scale > 1 else _decimal(digits, example)
    if value != int(value):
        raise ValueError("it must be a whole number")
    return int(value)


def parse_bytes(text: str) -> int:
    example = '"500MB" or "20GB"'
    found = re.fullmatch(r"(.*?)\s*(?:([kmgt])(i?))?b?", text.strip().lower(), re.DOTALL)
    assert found
    scale = (1024 if found[3] else 1000) ** ("kmgt".index(found[2]) + 1) if found[2] else 1
    size = int(parse_number(found[1], example) * scale)
    if not 1_000_000 <= size <= 10**18:
        raise ValueError(f"it must be at least 1MB, and have a unit, like {example}")
    return size


def parse_share(text: str) -> float:
    digits = text.strip()
    share = parse_number(digits.removesuffix("%"), '0.8 or "80%"') / (100 if digits.endswith("%") else 1)
    if not 0 <= share <= 1:
        raise ValueError('it must be from 0 to 1, like 0.8 or "80%"')
    return float(share)


def parse_seconds(text: str) -> float:
    return _duration(text, unit=1)


def parse_minutes(text: str) -> float:
    return _duration(text, unit=60)


# The types of fields that hold amounts. `convert.build` reads each with its parser.
Usd = Annotated[Decimal, Meta(extra={"parse": parse_usd})]
Count = Annotated[int, Meta(gt=0, le=10**12, extra={"parse": parse_count})]
Bytes = Annotated[int, Meta(extra={"parse": parse_bytes})]
Seconds = Annotated[float, Meta(gt=0, le=86_400, extra={"parse": parse_seconds})]
Minutes = Annotated[float, Meta(gt=0, le=525_600, extra={"parse": parse_minutes})]
Share = Annotated[float, Meta(extra={"parse": parse_share})]
Number = Annotated[float, Meta(extra={"parse": parse_number})]


def dollars(amount: Decimal | float) -> str:
    """Formats an amount in dollars and cents, with more places if cents would hide it."""
    if amount >= 1 or round(amount, 2) == round(amount, 4):
        return f"${amount:,.2f}"
    places = 3 if amount >= 0.01 else 4
    return f"${amount:,.{places}f}"


def size_text(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _duration(text: str, unit: int) -> float:
    """A length of time in units of that many seconds, which is also what a bare number means."""
    example = '"90s", "30m" or "1h 30m"'
    spelt = text.strip().lower()
    parts: list[tuple[str, str]] = re.findall(r"([\d.,]+)\s*([a-z]+)\s*", spelt[:_LONGEST])
    is_in_units = len(spelt) <= _LONGEST and re.fullmatch(r"([\d.,]+\s*[a-z]+\s*)+", spelt)
    if not is_in_units or any(name not in _SECONDS_IN for _, name in parts):
        return float(_decimal(spelt, example))
    return float(sum(parse_number(amount, example) * _SECONDS_IN[name] for amount, name in parts) / unit)


def _decimal(text: str, example: str) -> Decimal:
    digits = re.sub(r"(?<=\d)[\s_'’](?=\d{3}(?!\d))", "", text.strip().lower()).replace("−", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        digits = digits.replace(",", "")
    if len(digits) > _LONGEST or not re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d{1,2})?", digits):
        raise ValueError(f"write it like {example}")
    return Decimal(digits.replace(",", "."))
