"""What goalkeep needs to know of a test runner."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ....store.parsing.shell import Command
from ..project_files import ProjectFiles
from .ids import Tests

INJECTED = Path(__file__).with_name("injected")  # what runs inside a test command, beside the project's own code
OWN_REPORT = ("report.xml", "report.xml/**/*.xml")  # what a command may make of `{report}`


@dataclass
class Invocation:
    """A test command, as it is being set up to name its tests."""

    command: str
    scratch: Path  # an empty folder for the reports
    workspace: Path
    scripts: str = ""  # the text of the project's files that it leads through
    inherited: Mapping[str, str] = field(default_factory=dict[str, str])  # the variables that it has anyway
    env: dict[str, str] = field(default_factory=dict[str, str])  # those to add

    def inject(self, name: str, folder: str) -> Path:
        """Copies one of the injected files into the scratch folder, where the command can read it."""
        path = self.scratch / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(INJECTED / name, path)
        return path

    def stand_in_for(self, program: str, script: str) -> None:
        """Puts an injected script first on PATH under a program's name, where `make` and other scripts find it too."""
        folder = self.inject(script, f"{program}-bin").parent
        (folder / script).rename(folder / program).chmod(0o755)
        variable = f"GOALKEEP_{script.upper()}"
        self.env[variable] = str(self.scratch)
        # Only where there is a real one, since a Makefile may ask whether there is.
        self.command = f'command -v {program} >/dev/null && PATH="${variable}/{folder.name}:$PATH"; {self.command}'


@dataclass
class Output:
    """What a test command left. A reader may rewrite `text`, which the worker is shown."""

    text: str
    scratch: Path
    project: ProjectFiles
    # What readers find besides the tests.
    skip_reasons: dict[str, str] = field(default_factory=dict[str, str])  # by test
    skipped_by: dict[str, str] = field(default_factory=dict[str, str])  # the file that raised each test's skip
    collected: set[str] = field(default_factory=set[str])  # files that loaded, though none of their tests may have run
    unfinished: list[str] = field(default_factory=list[str])  # tests that began and never ended
    caveats: list[str] = field(default_factory=list[str])  # what the report does not show
    fault: str | None = None  # why the report cannot be believed
    unusable: str | None = None  # why no report of this project could be
    incomplete: str | None = None  # why tests were left out, which matters once no other fault is left
    explains_exit: bool = False  # tests failed under a runner whose exit code could not be taken out of the command's
    hides_failure: bool = False  # a runner's exit code was taken out, and no test that it named accounts for it

    def files(self, *patterns: str) -> list[Path]:
        """The reports that match. A link or a pipe is left out: the command could write one, and this is unconfined."""
        inside = self.scratch.resolve()
        found = {path for pattern in patterns for path in self.scratch.glob(pattern)}
        return sorted(path for path in found if path.is_file() and path.resolve().is_relative_to(inside))

    def text_of(self, pattern: str) -> str:
        return "".join(file.read_text(errors="replace") for file in self.files(pattern))


@dataclass(frozen=True)
class Runner:
    """Once prepared, a runner whose tests fail leaves the file `NAME.failed` in the scratch folder, and exits 0.

    The report has the failures. So the rest of the command still runs, and its exit code speaks only for that rest.
    Under the variable `GOALKEEP_KEEP_EXIT` it may exit as it would by hand.
    """

    name: str
    is_started_by: Callable[[Command], bool]
    prepare: Callable[[Invocation], None]  # makes it run and name every test, should the command start it
    read: Callable[[Output], Tests | None]  # gives None if the runner made no report
    # Adds its tests to those that were read before it.
    merge: Callable[[Tests, Tests, Output], Tests] = lambda earlier, own, _: earlier | own
    improves_junit: bool = False  # it is prepared also where the command writes to `{report}`


def whole_lines(report: Path) -> bytes:
    """A report of one line an event, without a last line that a kill has cut."""
    return report.read_bytes().rpartition(b"\n")[0]
