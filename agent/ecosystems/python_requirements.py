"""The packages that a Python project's manifest newly asks for, and that its environment lacks."""

import json
import posixpath
import re
import shlex
import tomllib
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
    before = _requirements(manifest.path, manifest.before)
    after = _requirements(manifest.path, manifest.after)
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
    """Each requirement, and whether it belongs to an extra, which need not be installed."""
    name = posixpath.basename(path)
    if name.endswith((".txt", ".in")):
        lines = [re.sub(r"(^|\s)(#|--hash|\\$).*", "", line).strip() for line in text.splitlines()]
        return dict.fromkeys(filter(None, lines), name.startswith("constraints"))
    if name == "pyproject.toml":
        with suppress(tomllib.TOMLDecodeError, AttributeError, TypeError):  # the installer will say so
            return _in_pyproject(tomllib.loads(text))
    return {}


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
