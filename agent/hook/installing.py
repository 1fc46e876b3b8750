"""Adds the hook to the user's own settings for an agent, and keeps all else there."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...store.errors import UserError
from ...store.parsing.documents import read_text
from ...store.records import Json
from ..files.disk import write_atomically

EVENTS = ("SessionStart", "Stop")
TIMEOUT_SECONDS = 3_600
# The program's path in a command that calls the hook, with or without quotes.
_PROGRAM = re.compile(r"""(?:'[^']*/goalkeep'|"[^"]*/goalkeep"|(?<!\S)(?:\S*/)?goalkeep)(?=\s+hook(?:\s|$))""")


class Agent(NamedTuple):
    variable: str  # names its folder of settings
    folder: str  # or else this one
    file: str
    last_step: str = ""

    @property
    def settings_file(self) -> Path:
        return Path(os.environ.get(self.variable) or self.folder, self.file).expanduser()


AGENTS = {
    "claude": Agent("CLAUDE_CONFIG_DIR", "~/.claude", "settings.json"),
    "codex": Agent(
        "CODEX_HOME", "~/.codex", "hooks.json", "Codex skips them until you trust them. Open it, and agree."
    ),
}


class _Handler(msgspec.Struct):
    command: str = ""


class _Group(msgspec.Struct):
    hooks: list[_Handler] = []


class _Settings(msgspec.Struct):
    """The shape that the settings must have for the hook to be added."""

    hooks: dict[str, list[_Group]] = {}


def install(file: Path, program: Path) -> bool:
    """Returns whether the file had to change. A hook that is there keeps its options, and gets this program's path."""
    settings = _read(file)
    before = json.dumps(settings)
    path = shlex.quote(str(program))
    for event in EVENTS:
        groups: list[Json] = settings.setdefault("hooks", {}).setdefault(event, [])
        handlers = [handler for group in groups for handler in group.get("hooks", [])]
        ours = [handler for handler in handlers if _PROGRAM.search(handler.get("command", ""))]
        for handler in ours:
            if not handler["command"].startswith(f"{path} "):
                handler["command"] = _PROGRAM.sub(lambda _: path, handler["command"], count=1)
        if not ours:
            groups.append({"hooks": [{"type": "command", "command": f"{path} hook", "timeout": TIMEOUT_SECONDS}]})
    if json.dumps(settings) == before:
        return False
    target = file.resolve()  # it may be a link into the user's dotfiles
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = target.stat().st_mode if target.exists() else None
    text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    write_atomically(target, [text.encode(errors="backslashreplace")], mode)
    return True


def _read(file: Path) -> Json:
    try:
        text = read_text(file).strip() if file.exists() else ""
        settings: Any = json.loads(text or "{}")
        msgspec.convert(settings, _Settings)
    except (UserError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(f"{file} cannot be read as settings, and is left as it is: {error}") from error
    return settings
