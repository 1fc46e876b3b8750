"""What makes a well-formed goal unusable."""

import json
import re
from collections import Counter
from collections.abc import Iterable

import msgspec

from ...store.errors import UserError
from ...store.goal.contract import (
    BUILT_IN_TOOLS,
    EVIDENCE_KINDS,
    PLACEHOLDER,
    DeclaredTool,
    Evidence,
    Goal,
    Threshold,
)
from ...store.goal.hosts import check_domain
from ...store.parsing.documents import Table, check_argv, suggestion
from ...store.text import shorten
from ..ecosystems.table import SHELL_READER
from ..files.patterns import check_patterns
from ..models.choice import is_private
from ..workers.terms import terms_of

MAX_ENTRIES = 100  # of evidence, and of tools


_COMMAND_OPTIONS = {"timeout", "hidden", "reads", "writes", "network"}
_OPTIONS = {
    "tests": {"may_fail", "new", "or_exit_code", *_COMMAND_OPTIONS},
    "run": {"expect", "guard", *_COMMAND_OPTIONS},
    "metric": {"pattern", "min", "max", *_COMMAND_OPTIONS},
    "file": {"expect", "timeout", "hidden"},
    "absent": {"paths", "timeout", "hidden"},
}
# Keywords of JSON Schema that have no validator: notes, and those that another keyword reads.
_SCHEMA_NOTES = ("description", "title", "examples", "default", "$comment")
_SCHEMA_HELPERS = ("then", "else", "minContains", "maxContains")


def check_sizes(goal: Goal) -> None:
    """Refuses no evidence, or too much. It is called first, since the other rules take time for each entry."""
    if not goal.success_evidence:
        raise UserError('success_evidence is empty; add what proves that the goal is met, such as tests = "pytest -q"')
    for key, size in (("success_evidence", len(goal.success_evidence)), ("tools", len(goal.tools))):
        if size > MAX_ENTRIES:
            raise UserError(f"{key} has {size:,} entries, and the limit is {MAX_ENTRIES}; let one script cover several")


def check_goal(goal: Goal) -> None:
    ids = [item.id for item in goal.success_evidence]
    if not goal.objective:
        raise UserError("objective is empty; say what should be true at the end")
    if not goal.agent:
        raise UserError('agent is empty; name one, such as "builtin", "claude" or "codex", or leave it out')
    if not goal.budget.usd:
        raise UserError("budget.usd must be more than 0")
    _check_unique("evidence id", ids)
    _check_unique("tool name", [tool.name for tool in goal.tools])
    _check_known("done_condition", goal.done_condition, ids)
    if all(item.guard for item in goal.required):
        raise UserError("only guards are required, and they prove nothing; add evidence that the objective is met")
    _check_known("allow.tools", goal.allow.tools, [*BUILT_IN_TOOLS, *(tool.name for tool in goal.tools)])
    _check_permissions(goal)
    for item in goal.success_evidence:
        _check_evidence(item)
    for tool in goal.tools:
        _check_tool(tool, [item.id for item in goal.checks if not item.guard])
    for rule in goal.stuck.__struct_fields__:
        threshold: Threshold = getattr(goal.stuck, rule)
        if threshold.alert >= threshold.stop:
            raise UserError(
                f"stuck.{rule}: alert ({threshold.alert}) must be less than stop ({threshold.stop}); set both"
            )


def check_kind(item: Evidence, where: str) -> None:
    kinds = [kind for kind in EVIDENCE_KINDS if getattr(item, kind) is not None]
    if len(kinds) != 1:
        raise UserError(
            f"{where} needs exactly one of {', '.join(EVIDENCE_KINDS)}; it has {' and '.join(kinds) or 'none'}"
        )
    if not item.subject.strip():
        raise UserError(f"{where}: `{item.kind}` is empty; fill it in, or remove this evidence")


def _check_unique(what: str, names: list[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise UserError(f"the {what} `{name}` is taken twice; rename one")


def _check_known(where: str, names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{where}: unknown name `{shorten(name)}`; {suggestion(name, known)}")


def _check_permissions(goal: Goal) -> None:
    check_patterns("allow.write", goal.allow.write)
    check_patterns("protect.add", goal.protect.add)
    check_patterns("protect.except", goal.protect.lifted)
    for name in goal.allow.env:
        if is_private(name, goal):
            raise UserError(f"allow.env: commands never see {name}; remove it")
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise UserError("allow.env: give only the name of each variable, like DATABASE_URL, and export its value")
    for domain in goal.allow.domains:
        check_domain(domain)
    left_out = [tool for tool in terms_of(goal).own_tools if tool not in goal.allow.tools]
    if left_out:
        raise UserError(
            f"allow.tools leaves out {', '.join(left_out)}, but the agent `{shorten(goal.agent)}` has its own tools, "
            'which cannot be narrowed; remove allow.tools, or use agent = "builtin"'
        )
    if "fetch" in goal.allow.tools and not goal.allow.domains:
        raise UserError("allow.tools names fetch, but allow.domains names no host that it may reach")


def _check_evidence(item: Evidence) -> None:
    where = f"evidence `{item.id}`"
    if item.id.startswith("@") or item.id == "all" or len(item.id) > 100 or not item.id.isprintable():
        raise UserError(
            f"evidence `{shorten(item.id, 40)}`: an id is one line of at most 100 characters, "
            "is not `all`, and does not start with @; rename it"
        )
    for option in msgspec.to_builtins(item).keys() - {"id", item.kind, *_OPTIONS.get(item.kind, ())}:
        if getattr(item, option) != getattr(Evidence(), option):
            raise UserError(f"{where}: `{option}` does not apply to `{item.kind}`; remove it")
    for regex in filter(None, (item.expect, item.pattern, item.absent)):
        _check_regex(where, regex)
    if item.absent and re.search(item.absent, ""):
        raise UserError(
            f"{where}: `{shorten(item.absent)}` matches even an empty line, so it is never absent; narrow it"
        )
    if item.file and "*" in item.file:
        raise UserError(
            f'{where}: `file` is one path, not a pattern; for a pattern use run = "ls {shorten(item.file)}"'
        )
    check_patterns(f"{where}: paths", item.paths)
    bounds = [bound for bound in (item.min, item.max) if bound is not None]
    if item.metric and not (bounds and bounds == sorted(bounds)):
        raise UserError(f"{where}: a metric needs `min`, `max` or both, with min no greater than max")


def _check_regex(where: str, regex: str) -> None:
    if "\b" in regex:
        raise UserError(f"{where}: \\b between double quotes is a backspace; write \\\\b for the edge of a word")
    try:
        re.compile(regex)
    except (re.error, OverflowError, RecursionError) as error:
        raise UserError(
            f"{where}: `{shorten(regex)}` is not a valid regular expression ({error}). "
            "A backslash makes ( [ * + ? plain text."
        ) from error


def _check_tool(tool: DeclaredTool, checks: list[str]) -> None:
    where = f"tool `{shorten(tool.name, 70)}`"
    if tool.name in BUILT_IN_TOOLS:
        raise UserError(f"{where}: a built-in tool has that name; choose another")
    if not tool.description.strip():
        raise UserError(f"{where}: `description` is empty; tell the worker what the tool does")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
        raise UserError(f"{where}: a name is 1 to 64 letters, digits, _ or -")
    check_argv(f"{where}: argv", tool.argv)
    if tool.effect:
        check_argv(f"{where}: effect", tool.effect)
    if tool.trust_after and not (tool.irreversible and tool.effect):
        raise UserError(f"{where}: trust_after needs `irreversible = true` and an `effect` that shows it worked")
    _check_known(f"{where}: requires", tool.requires, checks)
    for name, schema in tool.params.items():
        _check_parameter(f"{where}: params.{shorten(name, 70)}", name, schema)
    for argv in filter(None, (tool.argv, tool.effect)):
        _check_known(f"{where}: placeholder", PLACEHOLDER.findall(" ".join(argv)), list(tool.params))
        if any(PLACEHOLDER.search(word) for word in _code_in(argv)):
            raise UserError(
                f"{where}: an argument would be run as code. "
                """Pass it after the script, like ["sh", "-c", 'pay "$1"', "sh", "{case}"]"""
            )


def _check_parameter(where: str, name: str, schema: Table) -> None:
    import jsonschema

    if not re.fullmatch(r"[A-Za-z_]\w{0,63}", name, re.ASCII):
        raise UserError(f"{where}: a parameter's name is up to 64 letters, digits or _, and starts with no digit")
    validator = jsonschema.Draft202012Validator
    try:
        text = json.dumps(schema, allow_nan=False)
        validator.check_schema(schema)
    except (jsonschema.SchemaError, ValueError, TypeError, RecursionError) as error:
        problem = shorten(error.message if isinstance(error, jsonschema.SchemaError) else str(error))
        raise UserError(f'{where} is not valid JSON Schema ({problem}); write it like {{ type = "string" }}') from error
    if re.search(r'"\$(ref|dynamicRef)"', text):
        raise UserError(f"{where} uses $ref; write the schema out in place")
    # JSON Schema passes over a misspelt keyword, which would leave the argument unchecked.
    _check_known(where, schema, [*validator.VALIDATORS, *_SCHEMA_NOTES, *_SCHEMA_HELPERS])


def _code_in(argv: tuple[str, ...]) -> list[str]:
    """The words that are run and not just passed: the program, and what any interpreter is given to run."""
    started = SHELL_READER.command_of(argv) or SHELL_READER.command(argv[0], ())
    code = [argv[0], started.program, *(source.text for source in started.sources)]
    code += [word for word in started.wrappers if "=" not in word]  # as in `uv run --directory {x} pay.py`
    for position, word in enumerate(argv):
        # Further on, an interpreter's name may be only an argument, as in `asdf install python {version}`.
        is_started = not {"exec", "run", "--"}.isdisjoint(argv[:position])
        sources = SHELL_READER.command(word, argv[position + 1 :]).sources
        code += [text for kind, text in sources if is_started or kind != "file"]
    return code
