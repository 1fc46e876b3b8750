"""Gives an agent's tool calls the names and arguments of the built-in worker's, so that every view shows them alike."""

from __future__ import annotations

import re
from collections.abc import Collection

from .....store.records import Call, Json
from .base import Program

_OFFERED_BY_MCP = re.compile(r"(?:.*goalkeep[_.:/-]+|functions\.)?(.+)")
_TOOLS = {"bash": "shell", "exec_command": "shell", "grep": "search", "read": "read", "edit": "edit", "write": "write"}
_ARGUMENTS = {"cmd": "command", "file_path": "path", "filePath": "path"}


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
