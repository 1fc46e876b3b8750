"""Whether an installed version is one that a manifest asks for."""

import operator
import re

_BOUND = re.compile(r"(\^|~|[<>]=?|=|)\s*v?([\dxX*]+(?:\.[\dxX*]+){0,2})(?:[-+][\w.+-]+)?")
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def fits_npm_range(version: str, wanted: str) -> bool:
    """A tag such as `latest` takes any version, and an address none, since nothing says what was installed from it."""
    wanted = re.sub(r"^npm:@?[^@]+@?", "", wanted.strip())
    if re.search("[:/#]", wanted):
        return False
    if re.fullmatch(r"([a-zA-Z][a-zA-Z][\w.-]*)?", wanted):
        return True
    numbers = _numbers(version)
    for choice in wanted.split("||"):
        bounds = _BOUND.findall(re.sub(r"(\S+) +- +(\S+)", r">=\1 <=\2", choice))
        if all(_is_within(numbers, sign, _numbers(bound)) for sign, bound in bounds):
            return True
    return False


def _numbers(version: str) -> list[int]:
    """The parts of a version, up to any wildcard or label."""
    leading = re.match(r"[\d.]*", version)
    return [int(part) for part in leading[0].split(".") if part] if leading else []


def _is_within(version: list[int], sign: str, bound: list[int]) -> bool:
    if sign in _COMPARISONS:
        return _COMPARISONS[sign](version[: len(bound)], bound)
    fixed = len(bound)  # how many parts must be the same
    if sign == "~":
        fixed = min(fixed, 2)
    elif sign == "^":
        fixed = next((place + 1 for place, part in enumerate(bound) if part), fixed)
    return version >= bound and version[:fixed] == bound[:fixed]
