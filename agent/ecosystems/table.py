"""The table of ecosystems, and the questions that are put to all of them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from ...store.parsing.shell import Shell
from .common import COMMON
from .ecosystem import Ecosystem, Store
from .go import GO
from .node import NODE
from .python import PYTHON
from .rust import RUST
from .user import User

# Where a project has several, the earlier one's test command is preferred.
ECOSYSTEMS = (
    PYTHON,
    RUST,
    NODE,
    GO,
    COMMON,
)
SHELL_READER = Shell(
    interpreters=(interpreter for each in ECOSYSTEMS for interpreter in each.interpreters),
    wrappers=(wrapper for each in ECOSYSTEMS for wrapper in each.wrappers),
)

_NO_LANGUAGE = Ecosystem()

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def words(lists: Iterable[str]) -> list[str]:
    """One list of words from that of each ecosystem."""
    return " ".join(lists).split()


def any_of(lists: Iterable[Iterable[str]]) -> str:
    """One regular expression from those of each ecosystem."""
    return "|".join(pattern for patterns in lists for pattern in patterns)


def merged(tables: Iterable[Mapping[_Key, _Value]]) -> dict[_Key, _Value]:
    return {key: value for table in tables for key, value in table.items()}


def language_of(path: str) -> Ecosystem:
    """The ecosystem of a source file. For any other file it is one that knows nothing."""
    return next((each for each in ECOSYSTEMS if path.endswith(tuple(each.source_suffixes.split()))), _NO_LANGUAGE)


def find_test_commands(root: Path) -> list[str]:
    """The commands that run a project's tests, the likeliest first."""
    found = [each.test_command(root) for each in ECOSYSTEMS]
    found += [each.fallback_test_command(root) for each in ECOSYSTEMS]
    return [command for command in dict.fromkeys(found) if command]


def find_guards(root: Path) -> dict[str, str]:
    """The commands of the linters, formatters and type checkers that a project uses, by id. None changes a file."""
    return merged(each.guards(root) for each in ECOSYSTEMS)


def package_stores(env: Mapping[str, str]) -> list[Store]:
    return [store for each in ECOSYSTEMS for store in each.stores(User(env))]
