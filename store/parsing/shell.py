"""Reads shell text far enough to tell which programs it starts, and what an interpreter among them would run."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

SHELLS = r"(a|ba|c|da|fi|k|tc|z)?sh"
# What can come before a program: a variable, or a wrapper's option, or its count or duration.
_PREAMBLE = r"(?s:\w+=.*)|-.*|[\d.]+[sm]?"
_FOLDER_OPTION = "-C|--directory|--chdir"
# A `cd` or an assignment inside one of these has no effect on what follows it.
_OWN_SCOPE = ("command", "subshell", "command_substitution", "process_substitution", "function_definition")
_LONGEST_VALUE = 4096  # a few lines of `A=$A$A` would fill the memory


class Source(NamedTuple):
    """Something that an interpreter runs."""

    kind: Literal["file", "code", "module"]
    text: str


class Interpreter(NamedTuple):
    """How a program is told what to run. Each field is a regular expression for a whole word."""

    names: str
    code_option: str = "(?!)"  # code follows it
    option_with_value: str = "(?!)"
    module_option: str = "(?!)"
    subcommand: str = "(?!)"  # it may stand before the file


class Wrapper(NamedTuple):
    """Words that start the program which follows them. Each field is a regular expression for a whole word."""

    names: str
    option_with_value: str = ""  # it is taken so after any wrapper
    own_option_with_value: str = ""  # a short one, which means something else to others


_INTERPRETERS = (Interpreter(SHELLS, r"-[A-Za-z]*c[a-z]*|--command", r"-[a-z]*o|-O"), Interpreter(r"source|\."))
_WRAPPERS = (
    Wrapper(r"(/usr/bin/)?env|time|nice|nohup|sudo|xargs|exec|xvfb-run", f"{_FOLDER_OPTION}|-u|--server-args"),
    Wrapper("timeout", own_option_with_value="-s"),
)


class Command(NamedTuple):
    """One simple command, without its redirections."""

    program: str
    arguments: Sequence[str]
    wrappers: Sequence[str] = ()  # the words before the program
    folder: str = "."  # where it runs
    interpreter: Interpreter | None = None  # if the program is one

    @property
    def name(self) -> str:
        return self.program.rpartition("/")[2]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if not word.startswith("-")]

    def runs(self, programs: str) -> bool:
        """Whether the program's name matches a regular expression, such as SHELLS."""
        return re.fullmatch(programs, self.name) is not None

    def values(self, option: str) -> list[str]:
        """What is given to the options that match a regular expression, up to any `--`."""
        found: list[str] = []
        for word, following in pairwise([*self.arguments, ""]):
            if word == "--":
                break
            name, _, attached = word.partition("=")
            if re.fullmatch(option, name) and (attached or following):
                found.append(attached or following)
        return found

    def after_options(self, option: str, option_with_value: str) -> Sequence[str]:
        """The arguments from the first one that is neither an option nor an option's value."""
        for position, (before, word) in enumerate(pairwise(["", *self.arguments])):
            if not re.fullmatch(option, word) and not re.fullmatch(option_with_value, before):
                return self.arguments[position:]
        return ()

    @property
    def sources(self) -> list[Source]:
        """What the program runs, if it is an interpreter. The arguments after those are only passed on."""
        return list(_sources(self.arguments, self.interpreter)) if self.interpreter else []

    @property
    def modules(self) -> list[str]:
        """What it runs by the name of a module."""
        return [source.text for source in self.sources if source.kind == "module"]


class Shell:
    """A reader of shell text. By itself it knows only shells, and the wrappers of the operating system."""

    def __init__(self, interpreters: Iterable[Interpreter] = (), wrappers: Iterable[Wrapper] = ()) -> None:
        self._interpreters = (*_INTERPRETERS, *interpreters)
        self._wrappers = (*_WRAPPERS, *wrappers)
        self._option_with_value = "|".join(each.option_with_value for each in self._wrappers if each.option_with_value)

    def commands(self, script: str, folder: str = ".", path: str = "") -> list[Command]:
        """The simple commands in shell text that starts in `folder`, in order. `path` is the script's own.

        Variables that the text itself sets are filled in. Any other expansion stays as it is written.
        """
        import tree_sitter_bash
        from tree_sitter import Language, Parser

        tree = Parser(Language(tree_sitter_bash.language())).parse(script.encode(errors="replace"))
        variables = {"PWD": folder}
        if path:
            variables |= {"0": path, "BASH_SOURCE": path, "BASH_SOURCE[0]": path}
        return self.commands_in(tree.root_node, variables)

    def command(self, program: str, arguments: Sequence[str]) -> Command:
        """This very program, even if it is a wrapper."""
        command = Command(program, arguments)
        interpreter = next((each for each in self._interpreters if command.runs(each.names)), None)
        return command._replace(interpreter=interpreter)

    def command_of(self, words: Sequence[str], folder: str = ".") -> Command | None:
        """The command that a list of words starts, if there is more to them than variables and wrappers."""
        with_value = self._option_with_value
        for position, (before, word) in enumerate(pairwise(["", *words])):
            if re.fullmatch(with_value, before) or re.fullmatch(_PREAMBLE, word):
                continue
            wrapper = next((each for each in self._wrappers if re.fullmatch(each.names, word)), None)
            if wrapper is None:
                wrappers = words[:position]
                folder = posixpath.join(folder, *Command("", wrappers).values(_FOLDER_OPTION))
                return self.command(word, words[position + 1 :])._replace(wrappers=wrappers, folder=folder)
            if wrapper.own_option_with_value:
                with_value = f"{self._option_with_value}|{wrapper.own_option_with_value}"
        return None

    def commands_in(self, root: Node, variables: dict[str, str]) -> list[Command]:
        found: list[Command] = []
        pending = [(root, variables)]  # not by recursion, since a long chain of `&&` is a deep tree
        while pending:
            node, scope = pending.pop()
            children = node.named_children
            inner = dict(scope) if node.type in _OWN_SCOPE else scope
            if node.type == "variable_assignment" and len(children) == 2:
                scope[_text(children[0])] = _word(children[1], scope)[:_LONGEST_VALUE]
            elif node.type == "command":
                found += self._start(node, scope)
            pending += [(child, inner) for child in reversed(children)]
        return found

    def _start(self, node: Node, scope: dict[str, str]) -> list[Command]:
        """The command of a node, if it has one. A `cd` changes the scope."""
        parts = node.children_by_field_name("name") + node.children_by_field_name("argument")
        here_documents: list[Node] = []
        for redirection in _redirections(node):
            # The grammar takes the arguments that follow a redirection for a part of it.
            parts += redirection.children_by_field_name("destination")[1:]
            parts += redirection.children_by_field_name("argument")
            here_documents += [child for child in redirection.children if child.type == "heredoc_body"]
        words: list[str] = []
        for part in parts:
            word = _word(part, scope)
            is_unquoted_variable = re.fullmatch(r"\$(\w+|\{[^}]*\})", _text(part))
            words += word.split() if is_unquoted_variable else [word]
        command = self.command_of(words, scope["PWD"])
        if not command:
            return []
        if command.runs("cd|pushd|popd"):
            _change_folder(command, scope)
        if here_documents and command.runs(SHELLS) and not command.sources:
            return [command._replace(arguments=["-c", _text(here_documents[0])])]
        return [command]


def _redirections(command: Node) -> list[Node]:
    """The grammar gives those of the last command in a list or a pipeline to the whole."""
    node = command
    while node.parent and not node.next_sibling:
        node = node.parent
    statement = node.parent
    if statement and statement.child_by_field_name("body") == node:
        return statement.children_by_field_name("redirect")
    return []


def _change_folder(command: Command, scope: dict[str, str]) -> None:
    target = next(iter(command.operands), scope.get("OLDPWD", "."))
    scope["OLDPWD"] = scope["PWD"]
    if "$" not in target and "`" not in target:  # one that cannot be known is most often the project's root
        scope["PWD"] = posixpath.normpath(posixpath.join(scope["PWD"], target))


def _word(node: Node, scope: dict[str, str]) -> str:
    """A word as the program would get it."""
    text = _text(node)
    match node.type:
        case "command_name" | "concatenation":
            return "".join(_word(child, scope) for child in node.children)
        case "raw_string" | "ansi_c_string":
            return text.removeprefix("$")[1:-1]
        case "string":
            text = text[1:-1]
            for child in node.named_children:
                if child.type != "string_content":
                    text = text.replace(_text(child).strip(), _word(child, scope), 1)
            return re.sub(r'\\\n|\\(["\\$`])', r"\1", text)
        case "simple_expansion" | "expansion":
            name, _, default = text.strip(" ${}").partition(":-")
            return scope.get(name, default or text.strip())
        case "command_substitution":
            return _printed_path(node, scope) or text.strip()
        case _:
            return re.sub(r"\\\n|\\(.)", r"\1", text)


def _printed_path(substitution: Node, scope: dict[str, str]) -> str | None:
    """What `$(…)` comes to, if it is one of the ways in which a script finds its own folder."""
    if _text(substitution).count("(") > 4:
        return None
    match Shell().commands_in(substitution, scope):
        case [*_, last] if last.name == "pwd":
            return last.folder
        case [first, *_] if first.name == "dirname" and first.operands:
            return posixpath.dirname(first.operands[0]) or "."
        case [first, *_] if first.runs("realpath|readlink") and first.operands:
            return posixpath.join(first.folder, first.operands[0])
        case [first, *_] if "--show-toplevel" in first.arguments:
            return "."  # a command most often starts there
        case _:
            return None


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _sources(arguments: Sequence[str], interpreter: Interpreter) -> Iterator[Source]:
    expected: Literal["file", "code", "module"] | None = "file"
    for before, word in pairwise(["", *arguments]):
        if re.fullmatch(interpreter.option_with_value, before) or re.fullmatch(interpreter.subcommand, word):
            continue
        if re.fullmatch(interpreter.code_option, word):
            expected = "code"
        elif module_option := re.match(interpreter.module_option, word):
            expected = "module"
            if attached := word[module_option.end() :]:
                yield Source("module", attached)
                return
        elif word.startswith("-"):
            if joined := re.fullmatch(rf"(?:{interpreter.code_option})=?(?P<code>(?s:.*[^\w=./-].*))", word):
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
