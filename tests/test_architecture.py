"""A rule about the source that import-linter cannot check, since a query needs no import."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SQL = re.compile(r"\A\s*(select\s.*\bfrom\b|pragma \w|insert into|delete from|update \w+ set|create table)", re.DOTALL)


def sql_in(file):
    """The lines on which a string in the file begins a statement. The store writes SQL in lower case."""
    strings = (node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Constant | ast.JoinedStr))
    return sorted({node.lineno for node in strings if SQL.search(text_of(node))})


def text_of(node):
    return " ".join(str(part.value) for part in getattr(node, "values", [node]) if isinstance(part, ast.Constant))


def test_sql_stays_in_the_store():
    assert sql_in(ROOT / "store/log/database.py")
    files = [file for package in ("agent", "console") for file in (ROOT / package).rglob("*.py")]
    assert [f"{file.relative_to(ROOT)}:{line}" for file in files for line in sql_in(file)] == []
