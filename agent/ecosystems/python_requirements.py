"""The packages that a Python project's manifest newly asks for, and that its environment lacks."""

import ast
import json
import posixpath
import re
import shlex
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .ecosystem import Manifest
from .user import Table
from .versions import fits_npm_range

_LIST = (
    "import importlib.metadata as m, json, platform; "
    "print(json.dumps([platform.python_version(), [(d.metadata['Name'] or '', d.version) for d in m.distributions()]]))"
)
_CHOOSE_PYTHON = "python=python3; [ -f poetry.lock ] && command -v poetry >/dev/null && python='poetry run python'"


def not_installed(manifest: Manifest) -> Iterator[str]:
    before = _requirements(manifest.path, manifest.before.replace("\r", ""))
    after = _requirements(manifest.path, manifest.after.replace("\r", ""))
    new = [line for line in after if line not in before]
    if not new:
        return
    printed = manifest.run(f"{_CHOOSE_PYTHON}; $python -c {shlex.quote(_LIST)} 2>/dev/null")
    try:
        python, packages = json.loads(printed)
    except ValueError:
        return  # the checks have no Python, so they do not depend on this file
    installed = {canonicalize_name(name): version for name, version in reversed(packages)}
    for line in new:
        if not _is_met(line, installed, python, is_optional=after[line]):
            yield line


def _is_met(line: str, installed: dict[Any, str], python: str, *, is_optional: bool) -> bool:
    name, _, poetry_range = line.partition(" ")
    if re.match(r"[\^~]\d|[\d*]", poetry_range):  # Poetry writes these as npm does
        version = installed.get(canonicalize_name(name))
        return fits_npm_range(version, poetry_range) if version else is_optional
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return True  # an option or a path, or else the installer will say so
    here = {"python_full_version": python, "python_version": ".".join(python.split(".")[:2]), "extra": ""}
    if requirement.marker and not requirement.marker.evaluate(here):
        return True
    version = installed.get(canonicalize_name(requirement.name))
    return requirement.specifier.contains(version, prereleases=True) if version else is_optional


def _requirements(path: str, text: str) -> dict[str, bool]:
    """Each requirement, and whether it may be absent, as an extra's or a lock file's may."""
    name = posixpath.basename(path)
    if name.endswith((".txt", ".in")):
        lines = [re.sub(r"(^|\s)(#|--hash|\\$).*", "", line).strip() for line in text.splitlines()]
        return dict.fromkeys(filter(None, lines), name.startswith("constraints"))
    with suppress(ValueError, SyntaxError, LookupError, AttributeError, TypeError):  # the installer will say so
        if name == "pyproject.toml":
            return _in_pyproject(tomllib.loads(text))
        if name in ("uv.lock", "poetry.lock", "pdm.lock"):
            return dict.fromkeys(_in_lock_file(tomllib.loads(text)), True)
        if name == "setup.py":
            return dict.fromkeys(_in_setup_script(text), False)
        if name == "setup.cfg":
            block = "".join(re.findall(r"(?m)^install_requires *=(.*(?:\n(?:[ \t#].*)?$)*)", text))
            return _requirements("requirements.txt", block)
    return {}


def _in_lock_file(table: Table) -> Iterator[str]:
    """A package that is locked twice depends on the platform, and one from a folder is the project's own."""
    times = Counter(package["name"] for package in table["package"])
    for package in table["package"]:
        is_from_a_registry = "source" not in package or "registry" in package["source"]
        if is_from_a_registry and times[package["name"]] == 1 and "path" not in package:
            yield f"{package['name']}=={package['version']}"


def _in_setup_script(text: str) -> Iterator[str]:
    """Those in a list that is given as `install_requires`, directly or by a variable."""
    with warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(text.removeprefix("\ufeff"))))
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "install_requires":
            yield from map(str, ast.literal_eval(variables.get(ast.unparse(node.value), node.value)))


def _in_pyproject(table: Table) -> dict[str, bool]:
    project = table.get("project", {})
    tools = table.get("tool", {})
    lists = [
        project.get("dependencies", []),
        tools.get("uv", {}).get("dev-dependencies", []),
        *table.get("dependency-groups", {}).values(),
    ]
    found = {line: True for extra in project.get("optional-dependencies", {}).values() for line in extra}
    found |= {line: False for lines in lists for line in lines if isinstance(line, str)}
    poetry = tools.get("poetry", {})
    for group in (poetry, *poetry.get("group", {}).values()):
        for name, wanted in group.get("dependencies", {}).items():
            details: Table = {"version": wanted} if isinstance(wanted, str) else wanted
            if name != "python" and "version" in details:
                is_conditional = not details.keys().isdisjoint(("optional", "python", "platform", "markers"))
                found[f"{name} {details['version']}"] = is_conditional
    return found
