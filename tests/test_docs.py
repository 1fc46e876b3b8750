"""The manual keeps up with the product."""

import re
import runpy
import subprocess
from pathlib import Path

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


def prose_of(file):
    return re.sub(r"```.*?```", "", file.read_text(), flags=re.DOTALL)


def anchors_of(file):
    headings = re.findall(r"^#+ (.+)", prose_of(file), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def words_in_code(text):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


def entries(text):
    """For each row of a table or item of a list: the names that open a cell or a sentence, and where they stand."""
    heading = ""
    for line in re.sub(r"```.*?```", "", text, flags=re.DOTALL).splitlines():
        heading = line if line.startswith("#") else heading
        if line.startswith(("|", "- ")):
            openings = re.findall(r"(?:^-|[|.]) ((?:`[^`]+`,? ?)+)", line)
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


def test_the_reference_is_what_make_reference_writes():
    assert page("reference") == runpy.run_path(ROOT / "docs" / "reference.py")["page"]()


def test_the_reference_has_every_kind_of_event():
    assert [kind for kind in KIND_OF.values() if f"**`{kind}`**" not in page("reference")] == []


@pytest.mark.parametrize("command", goalkeep.commands.values(), ids=lambda command: command.name)
def test_every_command_has_an_example(command):
    assert f"goalkeep {command.name}" in command.epilog


@pytest.mark.parametrize("shape", [Goal, Settings], ids=["goal", "settings"])
def test_every_field_has_an_entry(shape):
    """A field of a table, such as `usd`, counts only under a heading or in a row that names the table."""
    rows = [entry for file in PAGES for entry in entries(file.read_text())]
    own_rows = list(entries(page("goals" if shape is Goal else "settings")))

    def is_documented(table, name):
        subject = table.rpartition("_")[2].removesuffix("s")
        return any(name in names and subject in place for names, place in (rows if table else own_rows))

    assert [".".join(field) for field in fields_of(shape) if not is_documented(*field)] == []


def test_every_key_of_a_run_has_an_entry(project):
    rows = [names for names, place in entries(page("scripting")) if "json" in place]
    assert set(project.play(MEND, FINISH)).difference(*rows) == set()


def test_the_queries_give_rows(project):
    project.play(MEND, FINISH)
    queries = re.findall(r'^sqlite-utils "\$DB" --table "[^"]+"', page("event-log"), re.MULTILINE)
    assert queries
    for query in queries:
        table = subprocess.check_output(["sh", "-c", f'DB="$1"; {query}', "sh", project.home.log_file], text=True)
        assert len(table.splitlines()) > 2, query


@pytest.mark.parametrize("file", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(file)):
        target = file.parent / path if path else file
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert [file.name for file in pages if f"docs/{file.name}" not in readme.read_text()] == []
