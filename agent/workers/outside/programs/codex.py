"""Codex. Its newer models have one tool, `exec`, which takes a script that calls the others."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil
import tomli_w

from .....store.records import Call, Json
from ....models.metering.budget import CONTEXT_TOKENS
from .base import A_DAY_IN_MS, STAND_IN_KEY, Invocation, Program, Start

_TOOL_IN_SCRIPT = re.compile(r"\btools\.(\w+)\(")
_STRING = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`)"""
_COMMAND_IN_SCRIPT = re.compile(rf"""\bcmd["']?\s*:\s*{_STRING}""")
_INPUT_IN_SCRIPT = re.compile(r"""\bchars["']?\s*:\s*(?!""|''|``)\S""")
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:\n|\\n)")
_HEADER = re.compile(
    r"\A(?:(?:Script|Chunk ID|Wall time|Process|Original token count|Exit code|Total output lines)\b.*\n)+Output:\n*"
)
_FAILURE = re.compile(r"^Script failed|(?:exited with code|Exit code:) -?[1-9]", re.MULTILINE)


class Codex(Program):
    executable = "codex"
    how_to_install = "Install Codex (`npm install -g @openai/codex`)"
    tested_version = "0.177.3"
    keeps_session = True
    compacts = True
    convention_file = "AGENTS.md"

    def invocation(self, start: Start) -> Invocation:
        """A project that is not marked as trusted has its AGENTS.md and skills read, and nothing else."""
        argv = [start.executable, "exec"]
        if start.resume:
            argv += ["resume", "--last"]
        argv += ["--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "-"]
        env = {"CODEX_HOME": str(start.folder), "GOALKEEP_KEY": STAND_IN_KEY}
        return Invocation(argv, env, start.prompt, {"config.toml": tomli_w.dumps(_settings(start))})

    def reads(self, executable: Path) -> list[Path]:
        """Installed without npm, it keeps its helpers in the package that its link leads into."""
        return [folder for folder in executable.resolve().parents[:2] if (folder / "codex-package.json").exists()]

    def housekeeping(self, headers: Mapping[str, str]) -> str:
        kind = re.search(r'"request_kind":\s*"(\w{1,40})"', headers.get("x-codex-turn-metadata", ""))
        return kind[1] if kind and kind[1] != "turn" else ""

    def background_commands(self, processes: Iterable[psutil.Process]) -> list[psutil.Process]:
        """It stops waiting for a command after some seconds, and the model then polls for the result."""
        commands: list[psutil.Process] = []
        for process in processes:
            with suppress(psutil.Error):
                parent = process.parent()
                if parent and _is_its_own(parent) and not _is_its_own(process):
                    commands.append(process)
        return commands

    def plain_call(self, call: Call) -> Call:
        name = call.tool.rpartition(".")[2]
        script = str(call.args.get("input", ""))
        tools = set(_TOOL_IN_SCRIPT.findall(script)) if name == "exec" else {name}
        types_input = call.args.get("chars") or _INPUT_IN_SCRIPT.search(script)
        if tools and tools <= {"write_stdin", "wait", "sleep"} and not types_input:
            return Call(call.id, "wait", call.args)
        commands = [_unquoted(text) for text in _COMMAND_IN_SCRIPT.findall(script)]
        if commands and "exec_command" in tools:
            return Call(call.id, "shell", {"command": "\n".join(commands), **call.args})
        paths = _PATCHED_FILE.findall(script)
        if paths and "apply_patch" in tools:
            return Call(call.id, "edit", {"path": ", ".join(paths), **call.args})
        return Call(call.id, name, call.args)

    def plain_result(self, ok: bool, text: str) -> tuple[bool, str]:
        found = _HEADER.match(text)
        header = found[0] if found else ""
        lines = [_unwrapped(line) for line in text.removeprefix(header).split("\n")]
        has_failed = bool(_FAILURE.search(header)) or any(code for code, _ in lines)
        return ok and not has_failed, "\n".join(output for _, output in lines)

    def shell_call(self, command: str) -> tuple[str, str]:
        return "exec", f"text(await tools.exec_command({json.dumps({'cmd': command, 'yield_time_ms': 30_000})}));"


def _settings(start: Start) -> Json:
    gateway = {"name": "goalkeep", "base_url": f"{start.url}/v1", "env_key": "GOALKEEP_KEY", "wire_api": "responses"}
    no_retries = {"request_max_retries": 0, "stream_max_retries": 0, "stream_idle_timeout_ms": A_DAY_IN_MS}
    # Left in scripts, our tools could not be told from the logged reply. Deferred, they are not in the prompt.
    tools = {"url": f"{start.url}/mcp", "required": True, "omit_tools_from": ["deferred", "code_mode"]}
    return {
        "model": start.model,
        **({"model_reasoning_effort": start.effort} if start.effort else {}),
        "developer_instructions": start.contract,
        "model_provider": "goalkeep",
        "model_providers": {"goalkeep": gateway | no_retries},
        "mcp_servers": {"goalkeep": tools | {"startup_timeout_sec": 120, "tool_timeout_sec": A_DAY_IN_MS // 1000}},
        "model_auto_compact_token_limit": CONTEXT_TOKENS,
        "web_search": "disabled",
        "allow_login_shell": False,  # /etc/profile would take the project's tools off PATH
        "agents": {"enabled": False},
        "features": {"plugins": False, "apps": False},
        "analytics": {"enabled": False},
    }


def _is_its_own(process: psutil.Process) -> bool:
    return process.name().startswith("codex")


def _unquoted(literal: str) -> str:
    with suppress(ValueError):
        return json.loads(literal)
    return literal[1:-1]


def _unwrapped(line: str) -> tuple[int | None, str]:
    """The exit code and the output, if the line is a command's result as a script prints it."""
    if line.startswith("{") and '"wall_time_seconds"' in line:
        with suppress(ValueError, LookupError):
            result = json.loads(line)
            return result.get("exit_code"), str(result["output"])
    return None, line
