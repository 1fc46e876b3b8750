"""Builds a typed struct from a person's document. Each refusal names the key, and what belongs there."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from ..errors import UserError
from ..text import shorten
from .documents import Table, suggestion

T = TypeVar("T")
_WANTED: dict[type[inspect.Type], str] = {
    inspect.StrType: "text in quotes",
    inspect.BoolType: "true or false",
    inspect.Metadata: "a number",
    inspect.VarTupleType: "a list",
    inspect.DictType: "a table of keys and values",
    inspect.StructType: "a table of keys and values",
}
_shape_of: Callable[[type], inspect.Type] = cache(inspect.type_info)


def build(document: Table, struct: type[T], name: str = "") -> T:
    """Builds the struct. `name` is the table's own key, if it is part of a larger document.

    A field with `Meta(extra={"parse": function})` is read as an amount, by that function.
    """
    shape = _shape_of(struct)
    try:
        return msgspec.convert(_Reader(shape).read(document, shape, name), struct)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        raise UserError(f"{where.rstrip('`')}: {problem}" if where else problem) from error


class _Reader:
    def __init__(self, root: inspect.Type) -> None:
        self._root = root

    def read(self, value: Any, shape: inspect.Type, where: str) -> Any:
        match shape:
            case inspect.UnionType():
                return self.read(value, shape.types[0], where)  # the other type is None
            case inspect.Metadata() if type(value) in (str, int, float, Decimal):
                return _amount(value, shape, where)
            case inspect.StrType() if isinstance(value, str):
                if re.search("[\0\ud800-\udfff]", value):
                    raise UserError(f"{where}: it holds a NUL or a broken character; remove that")
                return value
            case inspect.BoolType() if str(value).strip().lower() in ("true", "false"):
                return str(value).strip().lower() == "true"
            case inspect.LiteralType():
                word = str(value).strip().lower()
                if word not in shape.values:
                    raise UserError(
                        f"{where}: {_shown(value)} is not allowed; {suggestion(word, map(str, shape.values))}"
                    )
                return word
            case inspect.VarTupleType() if isinstance(value, list | tuple | str | dict):
                items = cast(list[Any], [value] if isinstance(value, str | dict) else value)  # one stands for a list
                return [self.read(item, shape.item_type, f"{where}[{n}]") for n, item in enumerate(items)]
            case inspect.DictType() if isinstance(value, dict):
                return {k: self.read(v, shape.value_type, f"{where}.{k}") for k, v in cast(Table, value).items()}
            case inspect.StructType() if isinstance(value, dict):
                return self._table(cast(Table, value), shape, where)
            case inspect.AnyType():
                return value
        raise UserError(f"{where}: expected {_wanted(shape)}, not {_shown(value)}")

    def _table(self, table: Table, shape: inspect.StructType, where: str) -> Table:
        fields = {field.encode_name: field for field in shape.fields}
        read: Table = {}
        for key, value in table.items():
            place = f"{where}.{key}" if where else key
            if key not in fields:
                raise UserError(f"unknown key `{shorten(place)}`; {self._misplaced(key) or suggestion(key, fields)}")
            if value is None:
                continue  # JSON's null leaves a key unset
            default = fields[key].default
            if isinstance(default, msgspec.Struct) and isinstance(value, dict):
                value = msgspec.to_builtins(default) | value  # a table may set only some of its keys
            read[key] = self.read(value, fields[key].type, place)
        for key, field in fields.items():
            if field.required and key not in read:
                raise UserError(f"{where or 'it'} lacks the key `{key}`; add it, as {_wanted(field.type)}")
        return read

    def _misplaced(self, key: str) -> str:
        """Says where a key belongs. In TOML it goes to the last heading above it, which is easy to miss."""
        homes = dict.fromkeys(home for home, keys in _tables(self._root, "") if key in keys)
        if "" in homes:
            return "it belongs at the top of the file, above the first [table]"
        return f"it belongs in {' or '.join(f'`{home}`' for home in list(homes)[:2])}" if homes else ""


def _tables(shape: inspect.Type, path: str) -> Iterator[tuple[str, list[str]]]:
    match shape:
        case inspect.StructType():
            yield path, [field.encode_name for field in shape.fields]
            for field in shape.fields:
                yield from _tables(field.type, f"{path}.{field.encode_name}".lstrip("."))
        case inspect.VarTupleType():
            yield from _tables(shape.item_type, path)
        case inspect.DictType():
            yield from _tables(shape.value_type, f"{path}.NAME")


def _amount(value: str | float, shape: inspect.Metadata, where: str) -> Any:
    parse = cast(Any, shape).extra["parse"]
    bounds = shape.type
    try:
        # In exponent form, a number that the parser has already read cannot be taken for one with thousands marked.
        amount = parse(f"{value!r}e0" if isinstance(value, float) and "e" not in repr(value) else str(value))
    except ValueError as error:
        raise UserError(f"{where}: cannot use {_shown(value)}: {error}") from error
    if isinstance(bounds, inspect.IntType | inspect.FloatType):
        if bounds.gt is not None and amount <= bounds.gt:
            raise UserError(f"{where} must be more than {bounds.gt:,}, not {_shown(value)}")
        if bounds.ge is not None and amount < bounds.ge:
            raise UserError(f"{where} must be {bounds.ge:,} or more, not {_shown(value)}")
        if bounds.le is not None and amount > bounds.le:
            raise UserError(f"{where} must be at most {bounds.le:,}, not {_shown(value)}")
    return amount


def _wanted(shape: inspect.Type) -> str:
    return _WANTED.get(type(shape), "another kind of value")


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    return shorten(json.dumps(value, ensure_ascii=False, default=str), 40)
