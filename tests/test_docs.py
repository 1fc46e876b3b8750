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


def field_names(shape):
    definitions = msgspec.json.schema(shape)["$defs"].values()
    return {name for definition in definitions for name in definition.get("properties", ())}


@pytest.mark.parametrize("command", [goalkeep, *goalkeep.commands.values()], ids=lambda command: command.name)
def test_every_command_and_option_is_documented_and_has_an_example(command):
    options = {max(param.opts, key=len) for param in command.params if isinstance(param, click.Option)}
    assert options - words_in_code(page("commands")) == set()
    typed = "goalkeep" if command is goalkeep else f"goalkeep {command.name}"
    assert f"| `{typed}" in page("commands")
    assert typed in command.epilog


@pytest.mark.parametrize(("event", "kind"), KIND_OF.items(), ids=KIND_OF.values())
def test_every_kind_of_event_is_documented_with_its_fields(event, kind):
    rows = [line.split("|") for line in page("event-log").split("## Kinds of event")[1].splitlines()]
    (fields,) = (row[2] for row in rows if len(row) > 2 and f"`{kind}`" in row[1])
    assert words_in_code(fields) == set(event.__struct_encode_fields__)


@pytest.mark.parametrize(("shape", "name"), [(Goal, "goals"), (Settings, "settings")], ids=["goal", "settings"])
def test_every_field_is_documented(shape, name):
    assert field_names(shape) - words_in_code(page(name)) == set()


def test_every_key_of_a_run_is_documented(project):
    assert set(project.play(MEND, FINISH)) - words_in_code(page("commands")) == set()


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
