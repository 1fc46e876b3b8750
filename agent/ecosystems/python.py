"""Python, with pip, uv and Poetry. runners/pytest.py and runners/unittest.py read its tests."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...store.errors import UserError
from ...store.parsing.shell import Command, commands
from .ecosystem import Checks, Ecosystem, Manifest, Setting, Store, UsedFile
from .project_files import ProjectFiles
from .user import Table, User, matching, read_text, read_toml

if TYPE_CHECKING:
    from .runners.base import Runner

_PYPI = "https://pypi.org/simple"
_UV_CHOICES = {
    key: "UV_" + key.upper().replace("-", "_")
    for key in ("exclude-newer", "index-strategy", "prerelease", "resolution", "no-build")
}
_TEST_GLOBS = ("test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py", "*/test*/test_*.py")
_JOB_FILES = ("Makefile", "justfile", ".pre-commit-config.yaml", "tox.ini", "noxfile.py", ".github/workflows/*.y*ml")
_CHECKING_MODULES = ("ruff", "mypy", "flake8", "pylint", "coverage", "doctest", "tox", "nox", "black", "pyright")


def _runners() -> list[Runner]:
    from .runners.pytest import PYTEST
    from .runners.unittest import UNITTEST

    return [PYTEST, UNITTEST]


def _not_installed(manifest: Manifest) -> Iterator[str]:
    from .python_requirements import not_installed

    return not_installed(manifest)


def _configured_pytest(root: Path) -> str | None:
    has_own_file = any((root / name).exists() for name in ("pytest.ini", "pytest.toml", "conftest.py"))
    is_mentioned = any("pytest" in read_text(root / name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    return _pytest_command(root) if has_own_file or is_mentioned else None


def _pytest_for_test_files(root: Path) -> str | None:
    has_tests = any(any(root.glob(pattern)) for pattern in _TEST_GLOBS)
    return _pytest_command(root) if has_tests else None


def _pytest_command(root: Path) -> str:
    """Uses `python -m` where that works, since it lets tests import from the project's root."""
    if (root / "uv.lock").exists():
        return "uv run pytest -q"
    pytest = _which("pytest", root)
    for name in ("python", "python3"):
        python = _which(name, root)
        if python and (pytest is None or python.parent == pytest.parent or python.parent in _program_folders(root)):
            return f"{name} -m pytest -q"
    return "pytest -q"


def _program_folders(root: Path) -> list[Path]:
    return [root / folder for folder in PYTHON.program_folders.split()]


def _which(program: str, root: Path) -> Path | None:
    """Finds a program as a check will."""
    path = os.pathsep.join([*map(str, _program_folders(root)), *os.get_exec_path()])
    found = shutil.which(program, path=path)
    return Path(found) if found else None


def _guards(root: Path) -> dict[str, str]:
    locked = read_text(root / "uv.lock")
    guards: dict[str, str] = {}
    for name, command in _configured_guards(root).items():
        program = command.split()[0]
        if f'name = "{program}"' in locked:
            guards[name] = f"uv run {command}"
        elif _which(program, root):
            guards[name] = command
    return guards


def _configured_guards(root: Path) -> dict[str, str]:
    """A tool counts if it has settings, or if one of the project's own jobs runs it."""
    tables = read_toml(root / "pyproject.toml").get("tool", {})
    jobs = "\n".join(read_text(file) for pattern in _JOB_FILES for file in root.glob(pattern))
    jobs = re.sub(r"(?m)(^|\s)#.*", "", jobs)

    def is_used(tool: str, *own_files: str) -> bool:
        has_settings = tool in tables or any((root / name).exists() for name in own_files)
        return has_settings or re.search(rf"\b{tool}\b", jobs) is not None

    guards: dict[str, str] = {}
    ruff_settings = "".join(read_text(root / name) for name in ("pyproject.toml", "ruff.toml", ".ruff.toml"))
    if is_used("ruff", "ruff.toml", ".ruff.toml"):
        guards["ruff"] = "ruff check --no-fix ."
        # Many projects lint with ruff, and format with another tool or with none.
        if re.search(r"(?m)\bruff\W{1,4}format\b|^\[format\]", f"{ruff_settings}\n{jobs}"):
            guards["ruff-format"] = "ruff format --check ."
    if is_used("black") and "ruff-format" not in guards:
        guards["black"] = "black --check ."
    if is_used("mypy", "mypy.ini", ".mypy.ini") or "[mypy]" in read_text(root / "setup.cfg"):
        guards["mypy"] = _mypy_command(root)
    for program in ("pyright", "basedpyright"):
        if is_used(program, "pyrightconfig.json"):
            guards[program] = program
    return guards


def _mypy_command(root: Path) -> str:
    """mypy must be told what to check, unless its settings say."""
    table = read_toml(root / "pyproject.toml").get("tool", {}).get("mypy", {})
    ini = "\n".join(read_text(root / name) for name in ("mypy.ini", ".mypy.ini", "setup.cfg"))
    section = ini.partition("[mypy]")[2].partition("\n[")[0]
    keys = {*table, *re.findall(r"(?m)^(\w+)\s*[=:]", section)}
    if keys & {"files", "packages", "modules"}:
        return "mypy"
    return "mypy src" if (root / "src").is_dir() else "mypy ."


def _follow(command: Command, project: ProjectFiles) -> Iterator[UsedFile]:
    if not {"install", "download", "wheel", "sync", "add"}.isdisjoint(command.arguments):  # and not `rm -r build`
        for name in command.values("-[rc]|--(requirement|constraint)s?"):
            yield UsedFile(project.relative(command.folder, name), "requirements")
    if command.program.endswith(".py"):  # as in `uv run check.py`
        yield UsedFile(project.relative(command.folder, command.program), "program")
    for module in _modules_run(command):
        path = project.relative(command.folder, module.replace(".", "/"))
        programs = [file for file in (f"{path}.py", f"{path}/__main__.py") if project.read(file) is not None]
        if programs:
            yield UsedFile(programs[0], "program")
        elif module in _CHECKING_MODULES:
            for ending in (".py", "/__init__.py", "/__main__.py"):
                yield UsedFile(path + ending, "shadow")


def _modules_run(command: Command) -> list[str]:
    return [source.text for source in command.sources if source.kind == "module"]


# Environments, and editable installs, which may lead to another checkout than this one

_Sources = dict[Path, set[str]]  # a folder or module, and the top-level names that are imported from it


def _base_programs(environment: Path) -> Path | None:
    named = re.search(r"(?m)^home\s*=\s*(.+)", read_text(environment / "pyvenv.cfg"))
    return Path(named[1].strip()) if named else None


def _mend_shebang(script: bytes, folder: bytes) -> bytes:
    """Starts Python through `sh`, as pip does, if its path has a space. goalkeep's folder has one on macOS."""
    first, _, rest = script.partition(b"\n")
    if first.startswith(b"#!" + folder) and b" " in folder and b"python" in first:
        return b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (first[2:], rest)
    return script


def _has_copied_code(environment: Path, project: Path) -> bool:
    for record in environment.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            origin = json.loads(read_text(record))
            is_the_project = (origin["url"] + "/").startswith(project.as_uri() + "/")
            if is_the_project and not origin["dir_info"].get("editable"):
                return True
    return False


def _linked_sources(env: Mapping[str, str]) -> _Sources:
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


def _variables_for_copy(env: Mapping[str, str], checkout: Path) -> dict[str, str]:
    """An environment outside the checkout is not rewritten for a copy, so PYTHONPATH must get ahead of its links."""
    outside = [folder for folder in env["PATH"].split(os.pathsep) if not Path(folder).is_relative_to(checkout)]
    roots: list[str] = []
    for link, names in _linked_sources({"PATH": os.pathsep.join(outside)}).items():
        source = link.resolve()
        is_package = source.name in names and (source / "__init__.py").is_file()
        root = source.parent if is_package or source.is_file() else source
        if root.is_relative_to(checkout) and str(root) not in roots:
            roots.append(str(root))
    if not roots:
        return {}
    return {"PYTHONPATH": os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *roots]))}


def _check_links(checks: Checks) -> None:
    if checks.see_checkout:
        _check_nothing_leads_back(checks)
    workspace = checks.project.root
    own = _modules_in(workspace / "src")
    # `python -m` puts the workspace first on the path, so a package at its top is always the one imported.
    if not all(any(map(_modules_run, commands(script))) for script in checks.scripts):
        own |= _modules_in(workspace)
    sources = _linked_sources(checks.env)
    providers = [source for source, names in sources.items() if own & names]
    if providers and not any(source.resolve().is_relative_to(workspace) for source in providers):
        name = min(own & sources[providers[0]])
        raise UserError(
            f"The checks would import `{name}` from another checkout, {providers[0]}, and never see this workspace. "
            "Give this one its own environment: `uv sync`, or a `.venv` with `pip install -e .`."
        )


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
    for source in _linked_sources({"PATH": checks.env["PATH"]}):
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


# The user's settings


def _poetry_environments(user: User) -> Path:
    cache = user.native(user.cache, "Library/Caches")
    return user.path("POETRY_VIRTUALENVS_PATH", cache / "pypoetry/virtualenvs")


def _stores(user: User) -> list[Store]:
    """The environments that lie outside the project. `setup` installs in a view of them."""
    stores = [Store(_poetry_environments(user), "poetry.lock")]
    for_uv = Path(user.env.get("UV_PROJECT_ENVIRONMENT", ""))
    if for_uv.is_absolute():
        stores.append(Store(for_uv, "uv.lock"))
    return stores


def _moved_poetry_environments(user: User) -> dict[str, str]:
    settings = read_toml(user.native(user.config, "Library/Application Support") / "pypoetry/config.toml")
    cache = user.env.get("POETRY_CACHE_DIR") or settings.get("cache-dir")
    path = settings.get("virtualenvs", {}).get("path", "{cache-dir}/virtualenvs")
    if "{cache-dir}" in path and not cache:
        return {}
    folder = Path(path.replace("{cache-dir}", str(cache))).expanduser()
    return {"POETRY_VIRTUALENVS_PATH": str(folder)}


def _pip_registries(user: User) -> Iterator[Setting]:
    import configparser

    found: dict[str, str] = {}
    files = [Path("/etc/pip.conf"), user.home / ".pip/pip.conf", *user.config_files("pip/pip.conf")]
    for file in [*files, user.path("PIP_CONFIG_FILE", Path(os.devnull))]:
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            parser.read_string(read_text(file))
        for section in filter(parser.has_section, ("global", "install")):
            for key, value in parser.items(section):
                found["PIP_" + key.upper().replace("-", "_")] = " ".join(value.split())
    found |= user.variables("PIP_.*")
    sources = "INDEX_URL|EXTRA_INDEX_URL|NO_INDEX|FIND_LINKS|CERT|TRUSTED_HOST|TIMEOUT|RETRIES"
    choices = "(ONLY|NO|PREFER)_BINARY|PRE|REQUIRE_HASHES|UPLOADED_PRIOR_TO"
    yield from matching(found, f"PIP_({sources}|{choices})").items()
    yield None, found.get("PIP_INDEX_URL", _PYPI)


def _uv_registries(user: User) -> Iterator[Setting]:
    found: dict[str, str] = {}
    for file in [*user.config_files("uv/uv.toml"), user.path("UV_CONFIG_FILE", Path(os.devnull))]:
        found |= _uv_variables(read_toml(file))
    default = _PYPI
    for table in [*_tool_tables(user, "uv"), *map(read_toml, user.project_files("uv.toml"))]:
        # uv reads the project's files itself, and a variable made of the user's would wrongly override them.
        own = _uv_variables(table)
        yield from ((None, index.get("url", "")) for index in table.get("index", []))
        yield from ((None, value) for value in own.values())
        if "UV_DEFAULT_INDEX" in own:
            default = own["UV_DEFAULT_INDEX"]
        for name in own.keys() - {"UV_INDEX", "UV_EXTRA_INDEX_URL"}:  # those two are added to the project's
            found.pop(name, None)
    if user.env.get("UV_INDEX_URL"):
        found["UV_DEFAULT_INDEX"] = user.env["UV_INDEX_URL"]
    found |= user.variables("UV_(DEFAULT_INDEX|INDEX|EXTRA_INDEX_URL|FIND_LINKS|NATIVE_TLS)")
    found |= user.variables("|".join(_UV_CHOICES.values()))
    yield from found.items()
    yield None, found.get("UV_DEFAULT_INDEX", default)


def _uv_variables(table: Table) -> dict[str, str]:
    indexes = [index for index in table.get("index", []) if not index.get("explicit")]
    defaults = [index.get("url", "") for index in indexes if index.get("default")]
    variables = {
        "UV_DEFAULT_INDEX": next(iter(defaults), table.get("index-url", "")),
        "UV_INDEX": " ".join(index.get("url", "") for index in indexes if not index.get("default")),
        "UV_EXTRA_INDEX_URL": " ".join(table.get("extra-index-url", [])),
        "UV_NATIVE_TLS": "true" if table.get("native-tls") else "",
    }
    variables |= {variable: table.get(key) for key, variable in _UV_CHOICES.items()}
    return {name: str(value) for name, value in variables.items() if value}


def _poetry_registries(user: User) -> Iterator[Setting]:
    for table in _tool_tables(user, "poetry"):
        for source in table.get("source", []):
            yield None, source.get("url", _PYPI)
    yield None, _PYPI


def _tool_tables(user: User, tool: str) -> list[Table]:
    return [read_toml(file).get("tool", {}).get(tool, {}) for file in user.project_files("pyproject.toml")]


PYTHON = Ecosystem(
    manifests="""
        pyproject.toml setup.cfg setup.py uv.toml Pipfile environment.y*ml .python-version
        requirements*.txt requirements*.in *-requirements.txt constraints*.txt requirements/*.txt
    """,
    lock_files="uv.lock poetry.lock pdm.lock Pipfile.lock pylock*.toml",
    test_files="test_*.py *_test.py *_tests.py tests.py test.py *.ambr",
    runner_configuration="""
        conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py
        setup.cfg pyproject.toml uv.toml .python-version .coveragerc
        ruff.toml .ruff.toml .flake8 .pylintrc pylintrc mypy.ini .mypy.ini pyrightconfig.json
        sitecustomize* usercustomize* /*.dist-info/ /*.egg-info/entry_points.txt goalkeep_canary*
        /pytest.py /pytest.pyc /pytest.*so /pytest /_pytest.py /_pytest /pluggy.py /pluggy /unittest.py /unittest
    """,
    reports=".coverage.* htmlcov",
    build_output="*.egg-info",
    cache_folders="__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .import_linter_cache",
    cache_files=".coverage",
    untrusted_caches="__pycache__",
    dependency_folders=".venv",
    dependency_marks="pyvenv.cfg",
    program_folders=".venv/bin venv/bin env/bin",
    dependency_scratch=".lock",
    installer_records="*.pth *.egg-link _*editable*.py direct_url.json pyvenv.cfg",
    mend_moved_script=_mend_shebang,
    has_copied_code=_has_copied_code,
    linked_sources=_linked_sources,
    variables_for_copy=_variables_for_copy,
    check_links=_check_links,
    installers={"uv.lock": "uv sync --frozen --inexact", "poetry.lock": "poetry install", "pdm.lock": "pdm sync"},
    unlocked_installers={
        "requirements.txt .venv/bin/pip": ".venv/bin/pip install -r requirements.txt",
        "requirements.txt venv/bin/pip": "venv/bin/pip install -r requirements.txt",
    },
    not_installed=_not_installed,
    test_command=_configured_pytest,
    fallback_test_command=_pytest_for_test_files,
    guards=_guards,
    follow=_follow,
    program_configuration={
        "uv uvx poetry pdm hatch pipenv": "pyproject.toml uv.toml poetry.toml Pipfile .python-version",
        "tox nox": "tox.ini tox.toml noxfile.py pyproject.toml",
    },
    runners=_runners,
    toolchain=lambda user: {
        user.home: ".pyenv .conda/envs",
        user.data: "uv/python uv/tools/[!.]* virtualenvs hatch/env pypoetry",
        user.config: "pypoetry/config.toml",
    },
    installation_marks="pyvenv.cfg conda-meta",
    base_programs=_base_programs,
    stores=_stores,
    writable_caches="pip uv pypoetry",
    path_variables="""
        VIRTUAL_ENV PYENV_ROOT PYTHONPATH UV_PROJECT_ENVIRONMENT UV_PYTHON_INSTALL_DIR
        CONDA_PREFIX CONDA_EXE MAMBA_ROOT_PREFIX MAMBA_EXE
    """,
    kept_variables="POETRY_VIRTUALENVS_PATH PYENV_VERSION CONDA_DEFAULT_ENV PYTEST_ADDOPTS DJANGO_SETTINGS_MODULE",
    online_variables="PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX UV_NATIVE_TLS",
    certificate_variables="REQUESTS_CA_BUNDLE PIP_CERT",
    saved_variables=_moved_poetry_environments,
    # Poetry makes a new, empty environment unless it finds the project's at the same path as ever.
    folder_variables=lambda user, _: {"POETRY_VIRTUALENVS_PATH": str(_poetry_environments(user))},
    unattended={
        "PYTHONDONTWRITEBYTECODE": "1",  # two edits within a second can leave bytecode that looks current
        "PYTHONUNBUFFERED": "1",  # so that a command that times out has shown how far it got
    },
    offline={"UV_OFFLINE": "1"},
    without_packages={"UV_NO_SYNC": "1"},
    offline_messages=["[Nn]etwork (connectivity is|was) disabled"],
    missing_program_endings=[".*No module named pytest", r"error: Failed to spawn.*\n.*"],
    registries={"pip pip3 python3": _pip_registries, "uv": _uv_registries, "poetry": _poetry_registries},
    download_hosts={
        "pypi.org:443": "files.pythonhosted.org:443",
        "test.pypi.org:443": "test-files.pythonhosted.org:443",
    },
)
