"""Reads a TOML or JSON document that a person wrote into a typed struct, or says what is wrong with it."""

from __future__ import annotations

import difflib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from .errors import UserError
from .text import brief

MAX_BYTES = 256 * 1024

Table = dict[str, Any]
T = TypeVar("T")


def read_document(path: Path) -> Table:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"it is larger than the limit of {MAX_BYTES // 1024} KB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read it: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError("it is not UTF-8 text; save it as UTF-8") from error
    return parse_document(text, is_json=path.suffix.lower() == ".json")


def parse_document(text: str, *, is_json: bool = False) -> Table:
    if len(text) > MAX_BYTES:
        raise UserError(f"it is larger than the limit of {MAX_BYTES // 1024} KB")
    try:
        document: object = json.loads(text, object_pairs_hook=_unique) if is_json else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; it has curly quotes, where only straight ones work" if re.search("[“”]", text) else ""
        raise UserError(f"not valid {'JSON' if is_json else 'TOML'}: {error}{hint}") from error
    if not isinstance(document, dict):
        raise UserError("it must hold one object with named keys")
    return cast(Table, document)


def _unique(pairs: list[tuple[str, Any]]) -> Table:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise UserError(f"the key `{key}` is given twice; keep one")
    return dict(pairs)


def build(document: Table, shape: type[T]) -> T:
    try:
        return msgspec.convert(_conform(document, inspect.type_info(shape), ""), shape, strict=False)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        problem = problem.replace("Object missing required field", "missing the key").replace("Expected", "expected")
        raise UserError(f"{where.rstrip('`')}: {problem}" if where else problem) from error


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    nearest = difflib.get_close_matches(word.strip().lower(), choices, n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else f"choose from {', '.join(choices) or 'nothing'}"


def _conform(value: Any, shape: inspect.Type, where: str) -> Any:
    """Refuses unknown keys, reads typed amounts, and lets one string stand for a list of one."""
    match shape:
        case inspect.Metadata(extra={"parse": parse}) if isinstance(value, str | float):
            try:
                return parse(value if isinstance(value, str) else f"{value:.9f}")
            except ValueError as error:
                raise UserError(f"{where}: cannot read {brief(repr(value), 40)}: {error}") from error
        case inspect.UnionType() if value is not None:
            return _conform(value, shape.types[0], where)
        case inspect.LiteralType() if isinstance(value, str):
            if value.strip().lower() not in shape.values:
                raise UserError(f"{where}: `{value}` is not allowed; {suggestion(value, map(str, shape.values))}")
            return value.strip().lower()
        case inspect.VarTupleType() if isinstance(value, list | str):
            items = [value] if isinstance(value, str) else cast(list[Any], value)
            return [_conform(item, shape.item_type, f"{where}[{n}]") for n, item in enumerate(items)]
        case inspect.DictType() if isinstance(value, dict):
            return {k: _conform(v, shape.value_type, f"{where}.{k}") for k, v in cast(Table, value).items()}
        case inspect.StructType() if isinstance(value, dict):
            return _conform_table(cast(Table, value), shape, where)
    return value


def _conform_table(table: Table, shape: inspect.StructType, where: str) -> Table:
    fields = {field.encode_name: field for field in shape.fields}
    conformed: Table = {}
    for key, value in table.items():
        place = f"{where}.{key}" if where else key
        if key not in fields:
            raise UserError(f"unknown key `{place}`; {suggestion(key, fields)}")
        default = fields[key].default
        if isinstance(default, msgspec.Struct) and isinstance(value, dict):
            value = msgspec.to_builtins(default) | value  # a table may set only some of its keys
        conformed[key] = _conform(value, fields[key].type, place)
    return conformed
