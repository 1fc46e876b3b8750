"""Reads shell text far enough to tell which programs it starts, and what an interpreter among them would run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

_TOKEN = re.compile(
    r"""\\\n | (?<!\S)\#.*                                                  # a continued line, or a comment
      | (?P<redirection>(\d*|&)[<>]+[&|-]?[ \t]*)?
        (?P<word>([^\s;&|()<>`'"\\]|\\.|'[^']*'|"([^"\\]|\\[\s\S])*+")++)
      | (?P<operator>[;&|()`\n])""",
    re.VERBOSE,
)
_HERE_DOCUMENT = re.compile(r"""(<<-?[ \t]*['"]?(\w+)['"]?.*\n)((?s:.*?))(?=^\s*\2$)""", re.MULTILINE)
# The words that can come before a program: variables, keywords, and wrappers with their options.
_PREAMBLE = re.compile(
    r"(?s:\w+=.*)|-.*|[\d.]+[sm]?|[!{}]|if|then|else|elif|fi|while|until|do|done|(/usr/bin/)?env|time|timeout|nice"
    r"|nohup|sudo|xargs|exec|npx|uv|poetry|pdm|pipenv|coverage|run"
)
_WRAPPER_OPTION_WITH_A_VALUE = re.compile(r"--(with|group|extra|python|project|package)")

SHELLS = r"(a|ba|c|da|fi|k|tc|z)?sh"
PYTHONS = r"python[\d.]*|pypy[\d.]*"
# Each interpreter's names, then the options that are followed by code, then other options that take a value.
_INTERPRETERS = (
    (SHELLS, r"-[A-Za-z]*c[a-z]*|--command", r"-[a-z]*o|-O"),
    (PYTHONS, r"-[A-Za-z]*c", r"-[WX]"),
    (r"node|nodejs|tsx|ts-node|bun", r"-e|-p|-pe|--eval|--print", r"-r|--require|--import|--loader|--preload"),
    (r"deno", r"eval|--eval", r"-c|--config"),
    (r"perl[\d.]*|ruby[\d.]*", r"-[A-Za-z]*[eE]", r"-[Ir]"),
    (r"php[\d.]*", r"-[rBRE]|--run", r"-[cd]"),
    (r"lua[\d.]*|luajit|Rscript|julia|elixir|osascript", r"-[eE]|--eval", r"-l"),
    (r"pwsh|powershell", r"(?i:-c|-command)", r"(?i:-executionpolicy)"),
    (r"[gm]?awk", r"-e|--source", r"-[vF]"),
    (r"source|\.", r"(?!)", r"(?!)"),
)


class Source(NamedTuple):
    """Something that an interpreter runs."""

    kind: Literal["file", "code", "module"]
    text: str


class Command(NamedTuple):
    """One simple command, without its redirections."""

    program: str
    arguments: Sequence[str]
    end: int = 0  # where its last word ends in the text, which is where another argument can be put
    wrappers: Sequence[str] = ()  # the words before the program

    @property
    def name(self) -> str:
        return self.program.rpartition("/")[2]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if not word.startswith("-")]

    def runs(self, programs: str) -> bool:
        """Whether the program's name matches a regular expression, such as SHELLS."""
        return re.fullmatch(programs, self.name) is not None

    @property
    def sources(self) -> list[Source]:
        """What the program runs, if it is an interpreter. The arguments after those are only passed on."""
        options = next((options for names, *options in _INTERPRETERS if self.runs(names)), None)
        return list(_sources(self, *options)) if options else []


def commands(script: str) -> list[Command]:
    """The simple commands in shell text, in order. Nothing is expanded, and a quote that never closes is ignored."""
    script = _HERE_DOCUMENT.sub(lambda found: found[1] + re.sub("['\"]", " ", found[3]), script)
    found, words, end = list[Command | None](), list[str](), 0
    for token in _TOKEN.finditer(script + "\n"):
        if token["operator"]:
            found.append(command_of(words, end))
            words = []
        elif token["word"] and not token["redirection"]:
            words.append("".join(shlex.split(token["word"])))
            end = token.end()
    return [command for command in found if command]


def command_of(words: Sequence[str], end: int = 0) -> Command | None:
    """The command that a list of words starts, if there is more to them than variables and wrappers."""
    for position, word in enumerate(words):
        is_value = position > 0 and _WRAPPER_OPTION_WITH_A_VALUE.fullmatch(words[position - 1])
        if not is_value and not _PREAMBLE.fullmatch(word):
            return Command(word, words[position + 1 :], end, words[:position])
    return None


def _sources(command: Command, code_option: str, option_with_value: str) -> Iterator[Source]:
    expected: Literal["file", "code", "module"] | None = "file"
    for before, word in zip(["", *command.arguments], command.arguments, strict=False):
        if re.fullmatch(option_with_value, before) or (word == "run" and command.runs("deno|bun")):
            continue
        if re.fullmatch(code_option, word):
            expected = "code"
        elif word == "-m" and command.runs(PYTHONS):
            expected = "module"
        elif word.startswith("-"):
            if word.startswith("-m") and command.runs(PYTHONS):
                yield Source("module", word[2:])
                return
            if joined := re.fullmatch(rf"(?:{code_option})=?(?P<code>(?s:.*[^\w=./-].*))", word):
                yield Source("code", joined["code"])
        elif expected is None:
            return
        else:
            yield Source(expected, word)
            # After a long option, a word that does not look like a path may be that option's value.
            may_be_a_value = re.fullmatch(r"--[\w-]+", before) and not re.search(r"[./]", word)
            if expected == "code":
                expected = None  # more code may follow, after another option
            elif expected == "module" or not may_be_a_value:
                return
