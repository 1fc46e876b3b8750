"""What the runner needs to know of a program that can be the worker."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import psutil

from .....store.records import Call, Json

STAND_IN_KEY = "goalkeep-stand-in-for-the-key"
# The value of each of a program's own timeouts, since its request may be held for as long as a check runs.
A_DAY_IN_MS = 86_400_000
USUAL_COMMAND = 600  # seconds that a command gets, unless the model asks for more
LONGEST_COMMAND = 3600
_OFFERED_BY_MCP = re.compile(r"(?:.*goalkeep[_.:/-]+|functions\.)?(.+)")
_TOOLS = {"bash": "shell", "exec_command": "shell", "grep": "search", "read": "read", "edit": "edit", "write": "write"}
_ARGUMENTS = {"cmd": "command", "file_path": "path", "filePath": "path"}


@dataclass(frozen=True)
class Start:
    """What one start of the program is to be given."""

    executable: str
    url: str  # of the gateway
    model: str
    contract: str
    prompt: str
    workspace: Path
    folder: Path  # its own, for as long as the session lasts
    session: str  # a UUID
    resume: bool = False
    effort: str | None = None
    repository: Path | None = None  # the top of it, if the workspace is a folder within


@dataclass(frozen=True)
class Invocation:
    """How to start the program."""

    argv: Sequence[str]
    env: Mapping[str, str]
    stdin: str = ""
    files: Mapping[str, str | Path] = field(default_factory=dict[str, str | Path])  # in its folder; a Path is a link


class Program(ABC):
    """Only `invocation` has to be written. The rest are for a program whose habits are known."""

    executable: str  # a name on PATH, or a path
    how_to_install: ClassVar[str] = "Install it"
    tested_version: ClassVar[str | None] = None
    keeps_session: ClassVar[bool] = False
    compacts: ClassVar[bool] = False  # it is set to summarise its history before that is too long
    convention_file: ClassVar[str | None] = None  # the project's instructions that it loads by itself

    @abstractmethod
    def invocation(self, start: Start) -> Invocation:
        """How to start it so that it asks nobody, loads none of the project's settings, and calls only the gateway."""

    def reads(self, executable: Path) -> list[Path]:
        """What it needs to read, besides the installation that its executable is found to be part of."""
        return []

    def housekeeping(self, headers: Mapping[str, str]) -> str:
        """The purpose of a request that it marks as no part of the work. Empty for any other."""
        return ""

    def background_commands(self, processes: Iterable[psutil.Process]) -> list[psutil.Process]:
        """Those of the sandbox's processes that are commands which it leaves running while it asks the model."""
        return []

    def plain_call(self, call: Call) -> Call:
        """One of its own calls without its wrapping, if it has any."""
        return call

    def plain_result(self, ok: bool, text: str) -> tuple[bool, str]:
        """A result without its wrapping, which may differ each time and so blind the stuck rules."""
        return ok, text

    def shell_call(self, command: str) -> tuple[str, Json | str] | None:
        """The tool and the input with which a model has it run a command. `goalkeep doctor` tries that."""
        return None


def plain_call(program: Program, call: Call, runners_tools: Collection[str], workspace: str) -> Call:
    offered = _OFFERED_BY_MCP.fullmatch(call.tool)
    if offered and offered[1] in runners_tools:
        return Call(call.id, offered[1], call.args)
    call = program.plain_call(call)
    tool = _TOOLS.get(call.tool.lower(), call.tool)
    if tool == "finish" or tool in runners_tools:  # these names mean something to the runner
        tool = f"agent.{tool}"
    return Call(call.id, tool, _plain_arguments(call.args, workspace))


def _plain_arguments(args: Json, workspace: str) -> Json:
    plain: Json = {}
    for name, value in args.items():
        plain_name = _ARGUMENTS.get(name, name)
        plain[name if plain_name in args else plain_name] = value
    path = plain.get("path")
    if isinstance(path, str):
        plain["path"] = path.removeprefix(f"{workspace}/")
    return plain
