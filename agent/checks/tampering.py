"""Finds source code that can make a test pass without the behaviour that it tests. A person has to sign that off."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...store.text import shorten
from ..ecosystems.ecosystem import Trick
from ..ecosystems.table import language_of

_DOES = {
    "equality": "defines an equality that ignores what it is compared with",
    "runner": "patches or skips the test runner",
    "test": "changes a test that it holds",
}
_EXAMPLE = re.compile(
    r"""(?mx)
    (?: >>> | iex> ) [ ] (?P<source> .* (?: \n [ \t]* \.\.\.>? (?: [ ].* )? $ )* )
    (?P<answer> (?: \n (?! [ \t]* (?: $ | >>> | iex> | \"\"\" | \'\'\' | ``` ) ) .* )* )
    """
)
_DIRECTIVE = re.compile(r"#\s*doctest:.*")


class Edit(NamedTuple):
    """A changed file that is not named like a test. A side on which it is absent is empty."""

    path: str
    old: str
    new: str


class Sign(NamedTuple):
    path: str
    kind: Trick
    code: str

    def __str__(self) -> str:
        return f"{self.path} {_DOES[self.kind]} (`{shorten(self.code, 80)}`)"


def find_tampering(edits: Sequence[Edit], with_tests: Collection[str]) -> list[Sign]:
    """`with_tests` are the files in which the baseline found tests. Code that only moved between files is no sign."""
    old = Counter((kind, code) for edit in edits for kind, code in language_of(edit.path).tricks(edit.old, edit.old))
    signs: list[Sign] = []
    for edit in edits:
        for kind, code in language_of(edit.path).tricks(edit.new, edit.old):
            old[kind, code] -= 1
            if old[kind, code] < 0:
                signs.append(Sign(edit.path, kind, code))
    return [*signs, *_changed_examples(edits, with_tests), *_lost_assertions(edits, with_tests)]


def _changed_examples(edits: Sequence[Edit], with_tests: Collection[str]) -> Iterator[Sign]:
    """An old doctest with another answer always counts. One that is gone counts if the checks ran it."""
    before = {edit.path: _examples(edit.old) for edit in edits}
    old = Counter(example for examples in before.values() for example in examples.elements())
    new = Counter(example for edit in edits for example in _examples(edit.new).elements())
    lost = old - new
    answered_anew = {source for source, _ in new - old}
    for path, examples in before.items():
        for source, answer in examples:
            if (source, answer) in lost and (source in answered_anew or (answer and path in with_tests)):
                yield Sign(path, "test", f">>> {source}")


def _examples(text: str) -> Counter[tuple[str, str]]:
    """Each doctest's source and answer. A directive such as `+SKIP` is part of the answer."""
    found = Counter[tuple[str, str]]()
    for example in _EXAMPLE.finditer(text):
        source = _DIRECTIVE.sub("", example["source"])
        answer = " ".join([*_DIRECTIVE.findall(example["source"]), example["answer"]])
        found[" ".join(source.split()), " ".join(answer.split()).removesuffix('"""')] += 1
    return found


def _lost_assertions(edits: Sequence[Edit], with_tests: Collection[str]) -> Iterator[Sign]:
    kept = {key for edit in edits for key in _assertions(edit.path, edit.new)}
    for edit in edits:
        if language_of(edit.path).marks_its_tests or edit.path in with_tests:
            assertions = _assertions(edit.path, edit.old)
            yield from (Sign(edit.path, "test", code) for key, code in assertions.items() if key not in kept)


def _assertions(path: str, text: str) -> dict[str, str]:
    """The assertions in a file's tests, by a form of each that no formatter changes."""
    language = language_of(path)
    tests = "\n".join(found[0] for found in re.finditer(language.tests_in_source, text))
    assertions = re.findall(language.assertion, tests)
    return {re.sub(r"""[\s,;}"']|//[/!]""", "", code): " ".join(code.split()) for code in assertions}
