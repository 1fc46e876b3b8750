from importlib.metadata import version

import pytest
from click.testing import CliRunner

from goalkeep.console.cli.main import goalkeep
from support.project import shell


@pytest.mark.parametrize("name", goalkeep.commands)
def test_each_command_is_listed_and_its_help_has_an_example(name):
    assert f"\n  {name} " in CliRunner().invoke(goalkeep, ["--help"]).stdout
    assert f"goalkeep {name}" in CliRunner().invoke(goalkeep, [name, "--help"]).stdout.partition("Example:")[2]


def test_the_version_is_the_packages():
    assert CliRunner().invoke(goalkeep, ["--version"]).stdout == f"goalkeep {version('goalkeep')}\n"


@pytest.mark.parametrize("arguments", [["--help"], ["ls"], ["stop", "last"]], ids=" ".join)
def test_the_quick_commands_import_neither_the_sdk_nor_textual(project, arguments):
    project.start_playing(shell(project.nap))
    imports = project.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, cold=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {"anthropic", "textual", "jsonschema"}


def test_the_shell_completes_a_commands_name(project):
    asked = {"_GOALKEEP_COMPLETE": "bash_complete", "COMP_WORDS": "goalkeep est", "COMP_CWORD": "1"}
    assert project.cli(env=asked, cold=True).stdout.split() == ["plain,estimate"]


def test_a_locale_that_cannot_show_a_character_does_not_crash_a_command(project):
    goal = project.goal_file(objective="double() → twice as much")
    assert (
        "twice as much"
        in project.cli("lint", goal, "--no-baseline", env={"PYTHONIOENCODING": "latin-1"}, cold=True).stdout
    )
