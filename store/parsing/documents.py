"""Reads a TOML or JSON document that a person wrote, or says on which line it is wrong and how to mend it."""

import difflib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

from ..errors import UserError
from ..text import shorten, some

MAX_BYTES = 256 * 1024

Table = dict[str, Any]

# What a line that does not parse looks like, and the remedy. The first that fits is given.
_CURLY_QUOTES = ("[\u2018\u2019\u201c\u201d]", "Use straight quotes in place of the curly ones.")
_ODD_SPACE = ("[\u00a0\u200b\u202f\ufeff]", "It holds an invisible character, such as a no-break space. Type it again.")
_FENCE = ("^\\s*```", "Remove the Markdown fence around the text.")
_TOML_MISTAKES = (
    _CURLY_QUOTES,
    _ODD_SPACE,
    _FENCE,
    (r'"[^"]*\\[^"\\nt]', "Put text that holds a backslash in 'single quotes', which keep it as it is."),
    (r"=\s*(True|False|TRUE|FALSE|yes|no)\s*(#|$)", "Write true or false, in lower case."),
    (r"^\s*(\w+\s*:|- |---)", "Write key = value: this file is TOML, not YAML."),
    (r"^\s*(//|;)", "A comment starts with #."),
    (r"=\s*\d+,\d+\s*(#|$)", "Write the number with a point, and with no comma."),
    (r"=\s*(?!(true|false|[-+\d._]+)\s*(#|$))[^\s\"'\[{]", 'Put the value in "quotes".'),
    (r"^\s*\[[\w.]+\]", "A table is given once; for a list of them, write [[double brackets]] above each."),
)
_JSON_MISTAKES = (
    _CURLY_QUOTES,
    _ODD_SPACE,
    _FENCE,
    (r"^\s*(//|/\*|#)|[,{\[]\s*//", "JSON has no comments. Remove it, or write the file in TOML."),
    (r"^\s*[}\]]|,\s*[}\]]", "Check the commas: JSON allows none before a closing bracket."),
    (r'\\[^"\\nt]', "Write each backslash twice."),
    (r"^[^\"]*'", 'JSON takes only "double quotes".'),
)


def read_document(path: Path) -> Table:
    return parse_document(read_text(path), is_json=path.suffix.lower() == ".json")


def read_text(path: Path | None) -> str:
    """The text of a file, or with None of stdin. It stops just past the limit, which `check_text` then refuses."""
    try:
        with open(path or 0, encoding="utf-8-sig", closefd=path is not None) as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read it: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError("it is not UTF-8 text; save it as UTF-8") from error


def check_text(text: str) -> None:
    """Refuses what `read_text` cut at the limit, and what is not text."""
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise UserError(f"it is larger than the limit of {MAX_BYTES // 1024} KB; keep long text in a file of its own")
    if "\0" in text:
        raise UserError("it is not UTF-8 text; save it as UTF-8")


def parse_document(text: str, *, is_json: bool = False) -> Table:
    check_text(text)
    if not text.strip():
        return {}
    is_json = is_json or text.lstrip().startswith("{")  # as no TOML does
    document: object
    try:
        if is_json:
            document = json.loads(text, object_pairs_hook=_unique, parse_float=_float)
        else:
            document = tomllib.loads(text, parse_float=_float)
    except RecursionError as error:
        raise UserError("its lists or tables are nested too deeply") from error
    except ValueError as error:
        raise UserError(_syntax_fault(text, str(error), is_json=is_json)) from error
    if not isinstance(document, dict):
        raise UserError("it must hold one object with named keys")
    return cast(Table, document)


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    nearest = difflib.get_close_matches(word.strip().lower(), choices, n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else f"choose from {some(choices, 20) or 'nothing'}"


def check_argv(where: str, argv: tuple[str, ...]) -> None:
    """Refuses a whole command line in one string. No shell splits it, so it would be taken for a program's name."""
    if not argv or not argv[0].strip() or (len(argv) == 1 and re.match(r"[^/]*\s|.*\s[-{\"']", argv[0])):
        raise UserError(f'{where} must list the program and each argument apart, like ["python", "script.py"]')


def _float(literal: str) -> float | str:
    """Reads a float, but leaves 200.000 as text, since many people mean thousands by it and must be asked."""
    return literal if re.fullmatch(r"[1-9]\d{0,2}\.000", literal) else float(literal)


def _unique(pairs: list[tuple[str, Any]]) -> Table:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise UserError(f"the key `{shorten(key)}` is given twice; keep one")
    return dict(pairs)


def _syntax_fault(text: str, problem: str, *, is_json: bool) -> str:
    place = re.search(r"line (\d+),? column", problem)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    line = line[:500]
    mistakes = _JSON_MISTAKES if is_json else _TOML_MISTAKES
    remedy = next((remedy for looks, remedy in mistakes if re.search(looks, line)), "")
    if problem.startswith("Cannot overwrite"):  # tomllib has no code for it
        remedy = "That key is given twice; keep one."
    shown = f", at `{shorten(line, 80)}`" if line.strip() else ""
    return f"not valid {'JSON' if is_json else 'TOML'}: {shorten(problem, 120)}{shown}. {remedy}".rstrip()
