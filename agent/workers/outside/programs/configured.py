"""Any other program, from its table in config.toml. It may remember nothing, so each start is given the contract."""

import os
import re
from pathlib import Path

from .....store.errors import UserError
from .....store.settings import AgentProgram
from .base import STAND_IN_KEY, Invocation, Program, Start

LONGEST_ARGUMENT = 120_000  # bytes; the kernel takes 128 KB
_PLACEHOLDER = re.compile(r"\{(prompt|url|model)\}")


class Configured(Program):
    def __init__(self, table: AgentProgram, config_folder: Path) -> None:
        """Relative paths in the table start from `config_folder`."""
        self._table = table
        self._folder = config_folder
        self.executable = table.argv[0]
        if "/" in self.executable:
            self.executable = str(self._path(self.executable))

    def invocation(self, start: Start) -> Invocation:
        """With no `{prompt}` anywhere in its table, it gets the prompt on its standard input."""
        prompt = f"{start.contract}\n\n{start.prompt}".replace("\0", "")
        values = {"prompt": prompt, "url": start.url, "model": start.model}

        def filled(text: str) -> str:
            return _PLACEHOLDER.sub(lambda found: values[found[1]], text)

        env = {
            "ANTHROPIC_BASE_URL": start.url,
            "OPENAI_BASE_URL": f"{start.url}/v1",
            "ANTHROPIC_API_KEY": STAND_IN_KEY,
            "OPENAI_API_KEY": STAND_IN_KEY,
            "XDG_CONFIG_HOME": str(Path.home() / ".config"),  # where `reads` puts its own settings
        } | {name: filled(value) for name, value in self._table.env.items()}
        takes_prompt = any("{prompt}" in text for text in (*self._table.argv, *self._table.env.values()))
        if takes_prompt and len(prompt.encode(errors="replace")) > LONGEST_ARGUMENT:
            raise UserError(
                f"The prompt is over {LONGEST_ARGUMENT:,} bytes, which is too long for an argument. Take {{prompt}} "
                "out of the agent's table in config.toml, and it gets the prompt on its standard input."
            )
        argv = [start.executable, *map(filled, self._table.argv[1:])]
        return Invocation(argv, env, stdin="" if takes_prompt else prompt)

    def reads(self, executable: Path) -> list[Path]:
        return [self._path(path) for path in self._table.reads]

    def _path(self, written: str) -> Path:
        return Path(os.path.normpath(self._folder / os.path.expanduser(written)))  # noqa: PTH111 (it never raises)
