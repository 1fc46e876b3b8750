"""Reads the options that a task's comment gives it."""

import argparse
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NoReturn

from ...store.errors import UserError
from ...store.goal.contract import Budget, Evidence
from ...store.parsing.convert import build
from ...store.parsing.documents import suggestion
from ...store.text import shorten
from .amending import Options

ABOVE = "above"  # for `--after`: the task before this one


def _usd(text: str) -> Decimal:
    return build({"usd": text}, Budget).usd


def _timeout(text: str) -> float:
    return build({"timeout": text}, Evidence).timeout


# Each option, and how it sets a field of `Options`.
OPTIONS: dict[str, dict[str, Any]] = {
    "--check": {"dest": "checks", "action": "append"},
    "--usd": {"type": _usd},
    "--may-fail": {"action": "append"},
    "--timeout": {"type": _timeout},
    "--unprotect": {"action": "append"},
    "--allow": {"dest": "hosts", "action": "append"},
    "--branch": {"action": "store_true"},
    "--agent": {},
    "--after": {},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(message)


def with_typed_last(options: Options, words: Sequence[str]) -> tuple[Options, str | None]:
    """The options as if these words had been typed after them, and the value of `--after` among the words."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    given = dict(vars(options))
    for name, how in OPTIONS.items():
        field = parser.add_argument(name, **how).dest
        if how.get("action") == "append":
            given[field] = list(given[field])
    parsed, unknown = parser.parse_known_args(words, argparse.Namespace(**given))
    if unknown and unknown[0][:1].isalnum():
        raise UserError(f"`{shorten(unknown[0])}` belongs to no option; put a value that has spaces in quotes")
    if unknown:
        raise UserError(f"a task cannot have the option `{shorten(unknown[0])}`; {suggestion(unknown[0], OPTIONS)}")
    fields = vars(parsed)
    after: str | None = fields.pop("after")
    return Options(**fields), after
