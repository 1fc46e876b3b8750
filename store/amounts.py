"""Amounts as people type them: "$0.40", "1h 30m", "200k". Each parser raises ValueError with the remedy."""

from __future__ import annotations

import re
from decimal import Decimal

_SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_SCALES = {"k": 1000, "m": 1_000_000}


def _number(text: str, example: str) -> Decimal:
    digits = re.sub(r"(?<=\d)[\s_'](?=\d{3}\b)", "", text.strip())
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        digits = digits.replace(",", "")
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d{1,2})?", digits):
        raise ValueError(f"write it like {example}")
    return Decimal(digits.replace(",", "."))


def parse_usd(text: str) -> Decimal:
    digits = re.sub(r"^(us\$|\$|usd)|(\$|usd|dollars?)$", "", text.strip().lower()).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise ValueError(f"it could be {digits.replace(',', '')} or {digits.replace(',', '.')}; write one of those")
    return _number(digits, '0.40 or "$0.40", in US dollars')


def parse_count(text: str) -> int:
    digits = text.strip().lower()
    scale = _SCALES.get(digits[-1:], 1)
    if scale == 1 and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        raise ValueError(f"the point could mark thousands or a fraction; write {digits.replace('.', '')} for thousands")
    value = _number(digits[:-1] if scale > 1 else digits, '200 or "200k"') * scale
    if value != int(value):
        raise ValueError("it must be a whole number")
    return int(value)


def parse_seconds(text: str, bare_unit: int = 1) -> float:
    """A length of time. A number with no unit is that many times `bare_unit` seconds."""
    example = '"90s", "30m" or "1h 30m"'
    spelt = text.strip().lower()
    parts: list[tuple[str, str]] = re.findall(r"([\d.,]+)\s*([a-z]+)\s*", spelt)
    if not re.fullmatch(r"([\d.,]+\s*[a-z]+\s*)+", spelt) or any(unit not in _SECONDS_IN for _, unit in parts):
        return float(_number(spelt, example) * bare_unit)
    return float(sum(_number(amount, example) * _SECONDS_IN[unit] for amount, unit in parts))


def parse_minutes(text: str) -> float:
    return parse_seconds(text, bare_unit=60) / 60


def dollars(amount: Decimal | float) -> str:
    """Cents where they say enough, and more places where they would hide the amount."""
    places = 2 if amount >= 1 or round(amount, 2) == round(amount, 4) else 3 if amount >= 0.01 else 4
    return f"${amount:,.{places}f}"
