"""Follows a command through make, package scripts and shell scripts, to the programs and files that it comes to."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...store.parsing.shell import SHELLS, Command
from .ecosystem import Script, UsedFile
from .project_files import ProjectFiles
from .table import ECOSYSTEMS, SHELL_READER

# A program that is only reached through another file may be the one under test, unless it looks like a harness.
_HARNESS = r"(?i)\.(ba)?sh$|test|check|verif|lint|bench|valid"


class Call(NamedTuple):
    command: Command
    through: tuple[str, ...]  # the project's files that lead to it, the outermost first


class Trace:
    """All that some shell text comes to, as far as can be told without running it."""

    def __init__(self, text: str, project: ProjectFiles, *, every_program: bool = False) -> None:
        """Without `every_program`, one that may be the program under test is neither listed nor followed."""
        self.calls: list[Call] = []
        self.files: list[UsedFile] = []
        self._command = text
        self._project = project
        self._every_program = every_program
        self._followed: set[Script] = set()
        self._follow(Script(text, str(project.root)), ())

    @property
    def text(self) -> str:
        """The command, and the whole of each file that decides what it does."""
        return "\n".join([self._command, *(self._project.text(file.path) for file in self.files)])

    def _follow(self, script: Script, callers: tuple[Script, ...]) -> None:
        is_recursive = script.file and any(script._replace(folder=caller.folder) == caller for caller in callers)
        if is_recursive or script in self._followed:
            return
        self._followed.add(script)
        callers = (*callers, script)
        through = tuple(caller.file for caller in callers if caller.file)
        own_path = str(self._project.root / script.file) if script.file else ""
        for command in SHELL_READER.commands(script.text, script.folder, own_path):
            self.calls.append(Call(command, through))
            for reached in self._reached_by(command):
                if isinstance(reached, Script):
                    self._follow(reached, callers)
                elif reached.use != "program":
                    self.files.append(reached)
                elif self._every_program or not through or re.search(_HARNESS, reached.path):
                    self._enter(reached, command, callers)

    def _enter(self, program: UsedFile, command: Command, callers: tuple[Script, ...]) -> None:
        text = self._project.read(program.path)
        if text is None:
            return
        self.files.append(program)
        if command.runs(rf"{SHELLS}|source|\.") or program.path.endswith("sh") or re.match(r"#!.*sh\b", text):
            self._follow(Script(text, command.folder, program.path), callers)

    def _reached_by(self, command: Command) -> Iterator[Script | UsedFile]:
        if "/" in command.program:
            yield UsedFile(self._project.relative(command.folder, command.program), "program")
        for source in command.sources:
            if source.kind == "file":
                yield UsedFile(self._project.relative(command.folder, source.text), "program")
            elif source.kind == "code" and command.runs(SHELLS):
                yield Script(source.text, command.folder)
        for ecosystem in ECOSYSTEMS:
            yield from ecosystem.follow(command, self._project)
            for programs, names in ecosystem.program_configuration.items():
                if not {command.name, *command.wrappers}.isdisjoint(programs.split()):
                    for name in names.split():
                        yield UsedFile(self._project.relative(command.folder, name), "configuration")
