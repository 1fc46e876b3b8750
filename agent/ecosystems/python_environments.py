"""Python environments and their editable installs, which may lead to another checkout than this one."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...store.errors import UserError
from ...store.parsing.shell import Command
from .ecosystem import Checks
from .user import read_text

_Sources = dict[Path, set[str]]  # a folder or module, and the top-level names that are imported from it


def base_programs(environment: Path) -> Path | None:
    named = re.search(r"(?m)^home\s*=\s*(.+)", read_text(environment / "pyvenv.cfg"))
    return Path(named[1].strip()) if named else None


def mend_shebang(script: bytes, folder: bytes) -> bytes:
    """Starts Python through `sh`, as pip does, if its path has a space. goalkeep's folder has one on macOS."""
    first, _, rest = script.partition(b"\n")
    if first.startswith(b"#!" + folder) and b" " in folder and b"python" in first:
        return b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (first[2:], rest)
    return script


def has_copied_code(environment: Path, project: Path) -> bool:
    for record in environment.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            origin = json.loads(read_text(record))
            is_the_project = (origin["url"] + "/").startswith(project.as_uri() + "/")
            if is_the_project and not origin["dir_info"].get("editable"):
                return True
    return False


def linked_sources(env: Mapping[str, str]) -> _Sources:
    """What the first Python on PATH imports from outside its own environment."""
    sources = _sources_in(env.get("PYTHONPATH", "").split(os.pathsep))
    python = shutil.which("python3", path=env["PATH"])
    sites = Path(python).parent.parent.glob("lib/python3*/site-packages") if python else ()
    for site in sites:
        for file in site.glob("*.pth"):
            sources |= _sources_in(read_text(file).splitlines())
        for finder in site.glob("__editable__*finder.py"):
            sources |= _mapped_sources(read_text(finder))
    return {source: names for source, names in sources.items() if os.access(source, os.R_OK)}


def variables_for_copy(env: Mapping[str, str], checkout: Path) -> dict[str, str]:
    """An environment outside the checkout is not rewritten for a copy, so PYTHONPATH must get ahead of its links."""
    outside = [folder for folder in env["PATH"].split(os.pathsep) if not Path(folder).is_relative_to(checkout)]
    roots: list[str] = []
    for link, names in linked_sources({"PATH": os.pathsep.join(outside)}).items():
        source = link.resolve()
        is_package = source.name in names and (source / "__init__.py").is_file()
        root = source.parent if is_package or source.is_file() else source
        if root.is_relative_to(checkout) and str(root) not in roots:
            roots.append(str(root))
    if not roots:
        return {}
    return {"PYTHONPATH": os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *roots]))}


def check_links(checks: Checks) -> None:
    if checks.see_checkout:
        _check_nothing_leads_back(checks)
    workspace = checks.project.root
    own = _modules_in(workspace / "src")
    # `python -m` puts the workspace first on the path, so a package at its top is always the one imported.
    if not all(map(_runs_a_module, checks.scripts)):
        own |= _modules_in(workspace)
    sources = linked_sources(checks.env)
    providers = [source for source, names in sources.items() if own & names]
    if providers and not any(source.resolve().is_relative_to(workspace) for source in providers):
        name = min(own & sources[providers[0]])
        raise UserError(
            f"The checks would import `{name}` from another checkout, {providers[0]}, and never see this workspace. "
            "Give this one its own environment: `uv sync`, or a `.venv` with `pip install -e .`."
        )


def _runs_a_module(script: list[Command]) -> bool:
    return any(command.modules for command in script)


def _check_nothing_leads_back(checks: Checks) -> None:
    """PYTHONPATH leads to the copy first, but a module that the worker deleted would still be found in the checkout."""
    folders = map(Path, checks.env["PATH"].split(os.pathsep))
    if any(folder.is_relative_to(checks.checkout) and (folder / "python3").exists() for folder in folders):
        return  # the project's own environment is pointed at each copy
    if checks.are_confined:  # without bubblewrap, only a `setup` with no sandbox at all can reach a registry
        or_set_up = ""
    elif (checks.checkout / "uv.lock").exists():
        or_set_up = ', or put setup = "UV_PROJECT_ENVIRONMENT=.venv uv sync" in the goal'
    else:
        or_set_up = ', or put setup = "python3 -m venv .venv && .venv/bin/pip install -e ." in the goal'
    for source in linked_sources({"PATH": checks.env["PATH"]}):
        if source.resolve().is_relative_to(checks.checkout):
            raise UserError(
                f"The checks could import from your checkout, {source}, in place of the run's copy: their "
                "Python environment is outside the repository, and only bubblewrap can put the copy at its path. "
                f"Install bubblewrap, or make a `.venv` in the project{or_set_up}."
            )


def _sources_in(entries: list[str]) -> _Sources:
    return {Path(entry): _modules_in(Path(entry)) for entry in entries if entry.startswith("/")}


def _mapped_sources(finder: str) -> _Sources:
    """Reads the table that setuptools writes for an editable install."""
    table = "".join(re.findall(r"(?m)^MAPPING.*", finder))
    sources: _Sources = {}
    for module, target in re.findall(r"'([\w.]+)': '(/[^']+)'", table):
        for ending in ("", ".py"):
            sources[Path(target + ending)] = {module.partition(".")[0]}
    return sources


def _modules_in(folder: Path) -> set[str]:
    names = {path.stem for path in folder.glob("*.py")}
    names |= {path.parent.name for path in folder.glob("*/__init__.py")}
    not_the_package = "tests?|docs|examples|scripts|tools|benchmarks|setup|conftest|noxfile"
    return {name for name in names if not re.fullmatch(not_the_package, name)}
