"""Claude Code."""

import json
from collections.abc import Mapping
from pathlib import Path

from .....store.records import Json
from ....models.metering.budget import CONTEXT_TOKENS
from .base import A_DAY_IN_MS, LONGEST_COMMAND, STAND_IN_KEY, USUAL_COMMAND, Invocation, Program, Start

_TOOLS = "Bash,Read,Edit,Write,Skill"  # its others reach the web from the vendor's side, or work beside the main thread
_TIMEOUTS = (
    "API_TIMEOUT_MS",
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS",
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS",
    "MCP_TOOL_TIMEOUT",
)
_SWITCHES = {
    "IS_SANDBOX": "1",  # without it, root may not skip the permission prompts
    "API_FORCE_IDLE_TIMEOUT": "0",
    "CLAUDE_ENABLE_STREAM_WATCHDOG": "0",
    "CLAUDE_ENABLE_BYTE_WATCHDOG": "0",
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
    "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
    "BASH_DEFAULT_TIMEOUT_MS": str(USUAL_COMMAND * 1000),
    "BASH_MAX_TIMEOUT_MS": str(LONGEST_COMMAND * 1000),
}


class ClaudeCode(Program):
    executable = "claude"
    how_to_install = "Install Claude Code (`npm install -g @anthropic-ai/claude-code`)"
    tested_version = "2.1.358"
    keeps_session = True
    compacts = True
    convention_file = "CLAUDE.md"

    def invocation(self, start: Start) -> Invocation:
        """The project's settings are left unread. CLAUDE.md comes by `--add-dir`, skills and rules as the user's."""
        projects = [start.workspace]
        if start.repository:
            projects += [folder for folder in start.workspace.parents if folder.is_relative_to(start.repository)]
        mcp = {"mcpServers": {"goalkeep": {"type": "http", "url": f"{start.url}/mcp", "alwaysLoad": True}}}
        argv = [
            *(start.executable, "--print", "--permission-mode", "bypassPermissions", "--tools", _TOOLS),
            *("--model", start.model, "--thinking-display", "summarized", "--autocompact", str(CONTEXT_TOKENS)),
            *("--settings", json.dumps({"disableAllHooks": True})),  # a skill or a plugin can bring its own
            *("--setting-sources", "user", "--add-dir", *map(str, projects)),
            *("--strict-mcp-config", "--mcp-config", json.dumps(mcp)),
            *("--append-system-prompt-file", str(start.folder / "contract.md")),
            *("--resume" if start.resume else "--session-id", start.session),
        ]
        if start.effort:
            argv += ["--effort", start.effort]
        env = {
            "ANTHROPIC_BASE_URL": start.url,
            "ANTHROPIC_API_KEY": STAND_IN_KEY,
            "CLAUDE_CONFIG_DIR": str(start.folder),
        }
        files = {
            "contract.md": start.contract,
            "settings.json": "{}",
            "skills": _nearest(projects, ".claude/skills"),
            "rules": _nearest(projects, ".claude/rules"),
        }
        timeouts = dict.fromkeys(_TIMEOUTS, str(A_DAY_IN_MS))
        return Invocation(argv, env | _SWITCHES | timeouts, start.prompt, files)

    def housekeeping(self, headers: Mapping[str, str]) -> str:
        purpose = headers.get("x-claude-code-request-class", "")
        return purpose if purpose in ("compaction", "auxiliary") else ""

    def shell_call(self, command: str) -> tuple[str, Json]:
        return "Bash", {"command": command}


def _nearest(projects: list[Path], name: str) -> Path:
    folders = [project / name for project in projects]
    return next(filter(Path.is_dir, folders), folders[0])
