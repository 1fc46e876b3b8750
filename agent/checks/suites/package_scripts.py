"""Follows a command into the scripts of package.json, to tell which programs it comes to."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ....store.parsing.shell import SHELLS, Command, command_of, commands

_PACKAGE_MANAGERS = "npm|pnpm|yarn"
_WRAPPERS = "cross-env|nyc|c8|dotenv|pnpx|bunx|corepack|xvfb-run"
_OPTION_WITH_A_VALUE = re.compile(r"-[wCF]|--(workspace|filter|prefix|dir|cwd)")
_WHERE_PACKAGES_ARE = ("*/package.json", "*/*/package.json", "*/*/*/package.json")
_BEFORE_A_SCRIPT = ("run", "run-script", "exec", "dlx", "workspace", "workspaces", "foreach")
_ALIASES = {"t": "test", "tst": "test"}


def commands_reached(script: str, root: Path) -> Iterator[Command]:
    """The commands of a shell script, and those of the package scripts that it runs."""
    return _Scripts(root).follow(commands(script), [root / "package.json"])


class _Scripts:
    def __init__(self, root: Path) -> None:
        self._root, self._followed = root, set[tuple[Path, str]]()

    def follow(self, found: Sequence[Command | None], manifests: list[Path]) -> Iterator[Command]:
        for command in filter(None, found):
            yield command
            if command.runs("cd") and command.operands:
                manifests = [manifest.parent / command.operands[0] / "package.json" for manifest in manifests]
            elif command.runs(_WRAPPERS):
                yield from self.follow(_wrapped(command), manifests)
            elif command.runs(SHELLS):
                code = "\n".join(source.text for source in command.sources if source.kind == "code")
                yield from self.follow(commands(code), manifests)
            elif command.runs(_PACKAGE_MANAGERS):
                yield from self._follow_manager(command, manifests)

    def _follow_manager(self, command: Command, manifests: list[Path]) -> Iterator[Command]:
        words, is_for_others = _without_options(command)
        if not words:
            return
        name = _ALIASES.get(words[0], words[0])
        manifests = self._packages() if is_for_others else manifests
        scripts = {manifest: script for manifest in manifests if (script := _script(manifest, name))}
        for manifest, script in scripts.items():
            if (manifest, name) not in self._followed:
                self._followed.add((manifest, name))
                yield from self.follow(commands(script), [manifest])
        if not scripts:  # as in `yarn jest` and `npm exec mocha`
            yield from self.follow([command_of(words)], manifests)

    def _packages(self) -> list[Path]:
        found = (path for pattern in _WHERE_PACKAGES_ARE for path in self._root.glob(pattern))
        return [path for path in found if "node_modules" not in path.relative_to(self._root).parts]


def _wrapped(wrapper: Command) -> list[Command | None]:
    """What a wrapper may start. Its options may take values, so the program may be any word."""
    candidates = (command_of(wrapper.arguments[start:]) for start in range(len(wrapper.arguments)))
    return [command for command in candidates if command and not command.runs(_WRAPPERS)]


def _without_options(command: Command) -> tuple[list[str], bool]:
    """A package manager's words from the script's name on, and whether it is told to work in other packages."""
    words = list(command.arguments)
    own = words[: words.index("--")] if "--" in words else command.arguments
    elsewhere = r"-r|-ws?|-[CF]|--(recursive|workspaces?|filter|prefix|dir|cwd)(=.*)?|workspaces?"
    while words and (words[0].startswith("-") or words[0] in _BEFORE_A_SCRIPT):
        word = words.pop(0)
        if words and (word == "workspace" or _OPTION_WITH_A_VALUE.fullmatch(word)):
            words.pop(0)
    return words, any(re.fullmatch(elsewhere, word) for word in own)


def _script(manifest: Path, name: str) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads(manifest.read_bytes())["scripts"][name]) if manifest.is_file() else None
