"""Paths in a workspace, as text: the patterns that match them, and the folders that hold them. It touches no disk."""

import re
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import groupby, product
from typing import NamedTuple

MOST_MIXED_PARTS = 6  # parts of one pattern whose brackets are each read both ways

_IN_ANY_FOLDER = "^(?:.+/)?"  # how pathspec begins the regex of a pattern that is not anchored


class Reading(NamedTuple):
    regex: str
    includes: bool  # false for a pattern that starts with `!`


class PathPatterns:
    """Patterns as in `.gitignore`, of which the last that matches a path decides.

    Brackets are read both as a character class and as themselves, since `app/[lang]/` is a common kind of folder.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = list(patterns)

    def matches(self, path: str) -> bool:
        path = path.replace("\n", "\0")  # pathspec's wildcards stop at a line break, and git's do not
        for regex, includes in self._last_first:
            if regex.match(path):
                return includes
        return False

    @cached_property
    def _last_first(self) -> list[tuple[re.Pattern[str], bool]]:
        readings = [reading for pattern in reversed(self._patterns) for reading in readings_of(pattern)]
        groups = groupby(readings, key=lambda reading: reading.includes)
        return [(_joined(group), includes) for includes, group in groups]


def readings_of(pattern: str) -> list[Reading]:
    """The valid ways to read a pattern."""
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    parts = pattern.split("/")
    literal = [re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", part) for part in parts]
    choices = [dict.fromkeys(pair) for pair in zip(parts, literal, strict=True)]
    is_small = sum(len(choice) > 1 for choice in choices) <= MOST_MIXED_PARTS
    readings: list[Reading] = []
    for chosen in product(*choices) if is_small else (parts, literal):
        with suppress(ValueError, re.error):
            regex, includes = GitIgnoreBasicPattern.pattern_to_regex("/".join(chosen))
            if regex and "[" in pattern:
                _compile(regex)  # [user-id] is no valid class
            if regex:
                readings.append(Reading(regex, bool(includes)))
    return readings


def _joined(readings: Iterable[Reading]) -> re.Pattern[str]:
    """One regex for them all. Trying each in turn would take seconds over 50,000 paths."""
    names: list[str] = []
    choices: list[str] = []
    for regex, _ in readings:
        if regex.startswith(_IN_ANY_FOLDER):
            names.append(regex.removeprefix(_IN_ANY_FOLDER))
        elif regex.startswith("^"):
            choices.append(regex)
        else:
            choices.append(f".*?{regex}")
    if names:
        choices.append(f"{_IN_ANY_FOLDER}(?:{'|'.join(names)})")
    return _compile("|".join(choices))


def _compile(regex: str) -> re.Pattern[str]:
    with warnings.catch_warnings(action="ignore"):  # [[...slug]] looks like a nested set
        return re.compile(regex)


def is_within(path: str, folders: Collection[str]) -> bool:
    while path not in folders:
        path, slash, _ = path.rpartition("/")
        if not slash:
            return False
    return True


def folders_of(path: str) -> list[str]:
    """The folders above a path, from the top down: `a` and `a/b` for `a/b/c`."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def with_folders(paths: Iterable[str]) -> set[str]:
    """The paths, and every folder above them."""
    return {part for path in paths for part in (*folders_of(path), path)}


def topmost(paths: Iterable[str]) -> tuple[str, ...]:
    """The paths that lie in none of the others, sorted."""
    every = set(paths)
    return tuple(sorted(path for path in every if every.isdisjoint(folders_of(path))))
