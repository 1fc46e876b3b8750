"""What makes a well-formed goal unusable."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable

import msgspec

from .documents import suggestion
from .errors import UserError
from .goal import BUILT_IN_TOOLS, EVIDENCE_KINDS, RULES, DeclaredTool, Evidence, Goal, Threshold

MAX_EVIDENCE = 100
MAX_USD = 1_000_000
PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_]\w*)\}")

_COMMAND_OPTIONS = {"timeout", "hidden", "reads", "writes", "network"}
_OPTIONS = {
    "tests": {"may_fail", "new", *_COMMAND_OPTIONS},
    "run": {"expect", *_COMMAND_OPTIONS},
    "metric": {"pattern", "min", "max", *_COMMAND_OPTIONS},
    "file": {"expect", "timeout", "hidden"},
    "absent": {"paths", "timeout", "hidden"},
}
_INTERPRETER = re.compile(r"(.*/)?((ba|da|z|k|fi|a)?sh|python[\d.]*|node|perl|ruby)")
_CODE_FLAG = re.compile(r"-[A-Za-z]*[ce]|--eval|--command")


def check_goal(goal: Goal) -> None:
    ids = [item.id for item in goal.success_evidence]
    if not goal.objective:
        raise UserError("objective is empty; say what should be true at the end")
    if not 0 < len(ids) <= MAX_EVIDENCE:
        raise UserError(f"success_evidence must list from 1 to {MAX_EVIDENCE} things that prove the goal is met")
    if not (goal.budget.usd.is_finite() and 0 < goal.budget.usd <= MAX_USD):
        raise UserError(f"budget.usd must be more than 0 and at most {MAX_USD:,}, not {goal.budget.usd:g}")
    _check_unique("evidence id", ids)
    _check_unique("tool name", [*BUILT_IN_TOOLS, *(tool.name for tool in goal.tools)])
    _check_known("done_condition", goal.done_condition, ids)
    _check_known("allow.tools", goal.allow.tools, [*BUILT_IN_TOOLS, *(tool.name for tool in goal.tools)])
    _check_permissions(goal)
    for item in goal.success_evidence:
        _check_evidence(item)
    for tool in goal.tools:
        _check_tool(tool, [item.id for item in goal.checks])
    for rule in RULES:
        threshold: Threshold = getattr(goal.stuck, rule)
        if threshold.alert >= threshold.stop:
            raise UserError(f"stuck.{rule}: alert ({threshold.alert}) must be less than stop ({threshold.stop})")


def check_kind(item: Evidence, where: str) -> None:
    kinds = [kind for kind in EVIDENCE_KINDS if getattr(item, kind) is not None]
    if len(kinds) != 1:
        raise UserError(
            f"{where} needs exactly one of {', '.join(EVIDENCE_KINDS)}; it has {' and '.join(kinds) or 'none'}"
        )
    if not item.subject.strip() or "\0" in item.subject:
        raise UserError(f"{where}: `{item.kind}` is empty or holds a NUL character")


def check_patterns(where: str, patterns: Iterable[str]) -> None:
    from pathspec import GitIgnoreSpec

    for pattern in patterns:
        try:
            matches_something = any(line.include is not None for line in GitIgnoreSpec.from_lines([pattern]).patterns)
        except (ValueError, re.error):
            matches_something = False
        if not matches_something or pattern.startswith(("./", "../")):
            raise UserError(f"{where}: `{pattern}` would match nothing; write a gitignore pattern such as src/**/*.py")


def _check_unique(what: str, names: list[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise UserError(f"the {what} `{name}` is taken twice; rename one")


def _check_known(where: str, names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{where}: unknown name `{name}`; {suggestion(name, known)}")


def _check_permissions(goal: Goal) -> None:
    check_patterns("allow.write", goal.allow.write)
    check_patterns("protect.add", goal.protect.add)
    check_patterns("protect.except", goal.protect.lifted)
    for name in goal.allow.env:
        if name.upper().startswith("ANTHROPIC_"):
            raise UserError(f"allow.env: commands never see {name}; remove it")
    for domain in goal.allow.domains:
        if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", domain):
            raise UserError(f"allow.domains: `{domain}` is not a host; write it like example.org or *.example.org")
    if "fetch" in goal.allow.tools and not goal.allow.domains:
        raise UserError("allow.tools names fetch, but allow.domains names no host that it may reach")


def _check_evidence(item: Evidence) -> None:
    where = f"evidence `{item.id}`"
    if item.id.startswith("@"):
        raise UserError(f"{where}: an id cannot start with @")
    for option in msgspec.to_builtins(item).keys() - {"id", item.kind, *_OPTIONS.get(item.kind, ())}:
        if getattr(item, option) != getattr(Evidence(), option):
            raise UserError(f"{where}: `{option}` does not apply to `{item.kind}`; remove it")
    for regex in filter(None, (item.expect, item.pattern, item.absent)):
        try:
            re.compile(regex)
        except re.error as error:
            raise UserError(f"{where}: `{regex}` is not a valid regular expression: {error}") from error
    check_patterns(f"{where}: paths", item.paths)
    bounds = [bound for bound in (item.min, item.max) if bound is not None]
    if item.metric and not (bounds and all(map(math.isfinite, bounds)) and bounds == sorted(bounds)):
        raise UserError(f"{where}: a metric needs `min`, `max` or both, with min no greater than max")


def _check_tool(tool: DeclaredTool, checks: list[str]) -> None:
    import jsonschema

    where = f"tool `{tool.name}`"
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
        raise UserError(f"{where}: a name is 1 to 64 letters, digits, _ or -")
    if not tool.argv or (len(tool.argv) == 1 and " " in tool.argv[0] and "/" not in tool.argv[0]):
        raise UserError(f'{where}: argv must list the program and each argument, like ["python", "pay.py"]')
    if tool.trust_after and not (tool.irreversible and tool.effect):
        raise UserError(f"{where}: trust_after needs `irreversible = true` and an `effect` that shows it worked")
    _check_known(f"{where}: requires", tool.requires, checks)
    for name, schema in tool.params.items():
        try:
            jsonschema.Draft202012Validator.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise UserError(f"{where}: params.{name} is not valid JSON Schema: {error.message}") from error
        if '"$ref"' in msgspec.json.encode(schema).decode():
            raise UserError(f"{where}: params.{name} uses $ref; write the schema out in place")
    for argv in filter(None, (tool.argv, tool.effect)):
        _check_known(f"{where}: placeholder", PLACEHOLDER.findall(" ".join(argv)), list(tool.params))
        if any(PLACEHOLDER.search(word) for word in _code_in(argv)):
            raise UserError(
                f"{where}: an argument would be run as code. "
                """Pass it after the script, like ["sh", "-c", 'pay "$1"', "sh", "{case}"]"""
            )


def _code_in(argv: tuple[str, ...]) -> list[str]:
    """The words that are run and not just passed: the program, and an interpreter's script."""
    code = [argv[0]]
    for position, word in enumerate(argv):
        if _INTERPRETER.fullmatch(word):
            rest = argv[position + 1 :]
            flag = next((n for n, later in enumerate(rest) if _CODE_FLAG.fullmatch(later)), -1)
            code += [later for later in rest[flag + 1 :] if not later.startswith("-")][:1]
            break
    return code
