"""The manual keeps up with the product."""

import re
import subprocess
from pathlib import Path

import click
import msgspec
import pytest

from goalkeep.console.cli.main import goalkeep
from goalkeep.store.events import KIND_OF
from goalkeep.store.goal.contract import Goal
from goalkeep.store.settings import Settings
from support.project import FINISH, MEND

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def words_in_code(text):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


def passages(text):
    """Each paragraph, and each row of a table together with the paragraph that leads to the table."""
    blocks = re.sub(r"```.*?```", "", text, flags=re.DOTALL).split("\n\n")
    for before, block in zip(["", *blocks], blocks, strict=False):
        yield from (f"{before}\n{row}" for row in block.splitlines()) if block.startswith("|") else [block]


def entries(text):
    """For each row of a table: the names that open a cell or a sentence, and the heading and row that they are in."""
    heading = ""
    for line in re.sub(r"```.*?```", "", text, flags=re.DOTALL).splitlines():
        heading = line if line.startswith("#") else heading
        if line.startswith("|"):
            openings = re.findall(r"[|.] ((?:`[^`]+`,? ?)+)", line)
            yield words_in_code(" ".join(openings)), f"{heading} {line}".lower()


def fields_of(shape):
    """Each field's name, with the name of the field that holds its table."""
    for field in msgspec.inspect.type_info(shape).fields:
        yield "", field.encode_name
        inner = field.type
        while not isinstance(inner, msgspec.inspect.StructType) and (inner := inside(inner)):
            pass
        yield from ((field.encode_name, nested.encode_name) for nested in getattr(inner, "fields", ()))


def inside(kind):
    return getattr(kind, "item_type", None) or getattr(kind, "value_type", None) or getattr(kind, "type", None)


@pytest.mark.parametrize("command", [goalkeep, *goalkeep.commands.values()], ids=lambda command: command.name)
def test_every_command_and_option_is_documented_and_has_an_example(command):
    """An option counts only in a row or paragraph that also names its command."""
    options = {max(param.opts, key=len) for param in command.params if isinstance(param, click.Option)}
    named = [words for words in map(words_in_code, passages(page("commands"))) if command.name in words]
    assert options.difference(*named) == set()
    typed = "goalkeep" if command is goalkeep else f"goalkeep {command.name}"
    assert f"| `{typed}" in page("commands")
    assert typed in command.epilog


@pytest.mark.parametrize(("event", "kind"), KIND_OF.items(), ids=KIND_OF.values())
def test_every_kind_of_event_is_documented_with_its_fields(event, kind):
    rows = [line.split("|") for line in page("event-log").split("## Kinds of event")[1].splitlines()]
    (fields,) = (row[2] for row in rows if len(row) > 2 and f"`{kind}`" in row[1])
    assert words_in_code(fields) == set(event.__struct_encode_fields__)


@pytest.mark.parametrize("shape", [Goal, Settings], ids=["goal", "settings"])
def test_every_field_has_a_row_in_a_table(shape):
    """A field of a table, such as `usd`, counts only under a heading or in a row that names the table."""
    rows = [entry for file in PAGES for entry in entries(file.read_text())]
    own_rows = list(entries(page("goals" if shape is Goal else "settings")))

    def is_documented(table, name):
        subject = table.rpartition("_")[2].removesuffix("s")
        return any(name in names and subject in place for names, place in (rows if table else own_rows))

    assert [".".join(field) for field in fields_of(shape) if not is_documented(*field)] == []


def test_every_key_of_a_run_has_a_row_in_a_table(project):
    rows = [names for names, place in entries(page("commands")) if "json" in place]
    assert set(project.play(MEND, FINISH)).difference(*rows) == set()


def test_the_queries_give_rows(project):
    project.play(MEND, FINISH)
    queries = re.findall(r'^sqlite-utils "\$DB" --table "[^"]+"', page("event-log"), re.MULTILINE)
    assert queries
    for query in queries:
        table = subprocess.check_output(["sh", "-c", f'DB="$1"; {query}', "sh", project.home.log_file], text=True)
        assert len(table.splitlines()) > 2, query


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", re.sub(r"```.*?```", "", file.read_text(), flags=re.DOTALL))
    assert [target for target in targets if not (file.parent / target).exists()] == []
    assert file.name == "README.md" or f"docs/{file.name}" in PAGES[0].read_text()
