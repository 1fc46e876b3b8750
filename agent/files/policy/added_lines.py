"""Whether a change to a test file only adds to it. A new name in an import counts as an added line."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...ecosystems.table import ECOSYSTEMS

_IMPORTS = [pattern.encode() for each in ECOSYSTEMS for pattern in each.import_code]


class _Import(NamedTuple):
    text: bytes
    module: bytes
    items: set[bytes]  # such as `a` and `b as c`


def only_adds(old: list[bytes], new: list[bytes]) -> bool:
    return keeps_every_line(old, new) or keeps_every_line(with_wider_imports(old, new), new)


def keeps_every_line(old: Iterable[bytes], new: Iterable[bytes]) -> bool:
    remaining = iter(new)
    return all(line in remaining for line in old)


def with_wider_imports(old: list[bytes], new: list[bytes]) -> list[bytes]:
    """The old lines, with the new version of each import that has only gained names.

    A name that the old file has anywhere does not count, since importing it could change what an old test means.
    """
    text = b"\n".join(old)
    taken = set(re.findall(rb"[\w$]+", text))
    new_imports = _imports(b"\n".join(new))
    for before in _imports(text):
        for after in new_imports:
            gained = {_bound_name(item) for item in after.items - before.items}
            if after.module == before.module and after.items > before.items and gained.isdisjoint(taken):
                whole_statement = rb"(?m)^%s(?=[ \t]*(?:$|[;#/]))" % re.escape(before.text)
                text = re.sub(whole_statement, after.text.replace(b"\\", b"\\\\"), text, count=1)
    return text.split(b"\n")


def _imports(text: bytes) -> list[_Import]:
    found: list[_Import] = []
    for pattern in _IMPORTS:
        for statement in re.finditer(pattern, text, re.MULTILINE):
            parts = re.split(rb"[,(){}]", re.sub(rb"#.*", b"", statement["names"]))
            items = {b" ".join(part.split()) for part in parts if part.strip()}
            found.append(_Import(statement[0].rstrip(), statement["module"], items))
    return found


def _bound_name(item: bytes) -> bytes:
    return re.split(rb"[\s:]", item)[-1].partition(b".")[0]
