"""Python, with pip, uv and Poetry. runners/pytest.py and runners/unittest.py read its tests."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from ...store.parsing.shell import Command, Interpreter, Wrapper
from . import python_environments as environments
from . import python_settings as settings
from . import python_tricks
from .ecosystem import Ecosystem, Manifest, Script, UsedFile
from .project_files import ProjectFiles
from .user import read_text, read_toml

_TEST_GLOBS = ("test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py", "*/test*/test_*.py")
_JOB_FILES = ("Makefile", "justfile", ".pre-commit-config.yaml", "tox.ini", "noxfile.py", ".github/workflows/*.y*ml")
_LINTERS = "mypy|pyright|basedpyright|ruff|black|isort|flake8|pylint|pycodestyle|pydocstyle|codespell"
_CHECKING_MODULES = ("ruff", "mypy", "flake8", "pylint", "coverage", "doctest", "tox", "nox", "black", "pyright")


def _not_installed(manifest: Manifest) -> Iterator[str]:
    from .python_requirements import not_installed

    return not_installed(manifest)


def _configured_pytest(root: Path) -> str | None:
    has_own_file = any((root / name).exists() for name in ("pytest.ini", "pytest.toml", "conftest.py"))
    is_mentioned = any("pytest" in read_text(root / name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    return _pytest_command(root) if has_own_file or is_mentioned else None


def _command_for_test_files(root: Path) -> str | None:
    files = [file for pattern in _TEST_GLOBS for file in root.glob(pattern)]
    if not files:
        return None
    has_pytest = _which("pytest", root) or (root / "uv.lock").exists()
    if not has_pytest and all(_unittest_finds(file, root) for file in files):
        return "python3 -m unittest"
    return _pytest_command(root)


def _unittest_finds(file: Path, root: Path) -> bool:
    """Whether unittest's discovery reaches a file, and it has test cases."""
    folders = file.relative_to(root).parents[:-1]
    is_in_a_package = all((root / folder / "__init__.py").exists() for folder in folders)
    return is_in_a_package and file.name.startswith("test") and "TestCase" in read_text(file)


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


def _newly_configured(path: str, before: str, after: str) -> set[str]:
    if Path(path).name not in ("setup.cfg", "tox.ini", "pyproject.toml"):
        return set()
    linters: set[str] = set()
    rest: list[str] = []
    for section in re.split(r"(?m)^(?=[ \t]*\[)", after):
        heading = re.match(rf"\[\[?(?:tool[.:])?({_LINTERS})\b", section)
        if heading and heading[1] not in before:
            linters.add(heading[1])
        else:
            rest += section.splitlines()
    return linters if list(filter(None, rest)) == list(filter(None, before.splitlines())) else set()


def _follow(command: Command, project: ProjectFiles) -> Iterator[Script | UsedFile]:
    if command.runs("tox"):
        path = project.relative(command.folder, "tox.ini")
        for lines in re.findall(r"(?m)^commands\w* *=(.*(?:\n[ \t].*)*)", project.text(path)):
            yield Script(re.sub(r"\{tox_?(inidir|root)\}", ".", lines), command.folder, path)
    if not {"install", "download", "wheel", "sync", "add"}.isdisjoint(command.arguments):  # and not `rm -r build`
        for name in command.values("-[rc]|--(requirement|constraint)s?"):
            yield UsedFile(project.relative(command.folder, name), "requirements")
    if command.program.endswith(".py"):  # as in `uv run check.py`
        yield UsedFile(project.relative(command.folder, command.program), "program")
    for module in command.modules:
        path = project.relative(command.folder, module.replace(".", "/"))
        programs = [file for file in (f"{path}.py", f"{path}/__main__.py") if project.read(file) is not None]
        if programs:
            yield UsedFile(programs[0], "program")
        elif module in _CHECKING_MODULES:
            for ending in (".py", "/__init__.py", "/__main__.py"):
                yield UsedFile(path + ending, "shadow")


PYTHON = Ecosystem(
    manifests="""
        pyproject.toml setup.cfg setup.py uv.toml Pipfile environment.y*ml .python-version
        requirements*.txt requirements*.in *-requirements.txt constraints*.txt **/requirements/*.txt
    """,
    lock_files="uv.lock poetry.lock pdm.lock Pipfile.lock pylock*.toml",
    source_suffixes=".py",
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
    mend_moved_script=environments.mend_shebang,
    has_copied_code=environments.has_copied_code,
    linked_sources=environments.linked_sources,
    variables_for_copy=environments.variables_for_copy,
    check_links=environments.check_links,
    installers={"uv.lock": "uv sync --frozen --inexact", "poetry.lock": "poetry install", "pdm.lock": "pdm sync"},
    unlocked_installers={
        "requirements.txt .venv/bin/pip": ".venv/bin/pip install -r requirements.txt",
        "requirements.txt venv/bin/pip": "venv/bin/pip install -r requirements.txt",
    },
    not_installed=_not_installed,
    test_command=_configured_pytest,
    fallback_test_command=_command_for_test_files,
    guards=_guards,
    newly_configured=_newly_configured,
    follow=_follow,
    program_configuration={
        "uv uvx poetry pdm hatch pipenv": "pyproject.toml uv.toml poetry.toml Pipfile .python-version",
        "tox nox": "tox.ini tox.toml noxfile.py pyproject.toml",
    },
    toolchain=lambda user: {
        user.home: ".pyenv .conda/envs",
        user.data: "uv/python uv/tools/[!.]* virtualenvs hatch/env pypoetry",
        user.config: "pypoetry/config.toml",
    },
    installation_marks="pyvenv.cfg conda-meta",
    base_programs=environments.base_programs,
    stores=settings.stores,
    writable_caches="pip uv pypoetry",
    path_variables="""
        VIRTUAL_ENV PYENV_ROOT PYTHONPATH UV_PROJECT_ENVIRONMENT UV_PYTHON_INSTALL_DIR
        CONDA_PREFIX CONDA_EXE MAMBA_ROOT_PREFIX MAMBA_EXE
    """,
    kept_variables="POETRY_VIRTUALENVS_PATH PYENV_VERSION CONDA_DEFAULT_ENV PYTEST_ADDOPTS DJANGO_SETTINGS_MODULE",
    online_variables="PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX UV_NATIVE_TLS",
    certificate_variables="REQUESTS_CA_BUNDLE PIP_CERT",
    saved_variables=settings.moved_poetry_environments,
    # Poetry makes a new, empty environment unless it finds the project's at the same path as ever.
    folder_variables=lambda user, _: {"POETRY_VIRTUALENVS_PATH": str(settings.poetry_environments(user))},
    unattended={
        "PYTHONDONTWRITEBYTECODE": "1",  # two edits within a second can leave bytecode that looks current
        "PYTHONUNBUFFERED": "1",  # so that a command that times out has shown how far it got
    },
    offline={"UV_OFFLINE": "1"},
    without_packages={"UV_NO_SYNC": "1"},
    offline_messages=["[Nn]etwork (connectivity is|was) disabled"],
    missing_program_endings=[".*No module named pytest", r"error: Failed to spawn.*\n.*"],
    registries={
        "pip pip3 python3": settings.pip_registries,
        "uv": settings.uv_registries,
        "poetry": settings.poetry_registries,
    },
    download_hosts={
        "pypi.org:443": "files.pythonhosted.org:443",
        "test.pypi.org:443": "test-files.pythonhosted.org:443",
    },
    script_endings=".py",
    script_runners="pytest",
    interpreters=[Interpreter(r"python[\d.]*|pypy[\d.]*", r"-[A-Za-z]*c", r"-[WX]", module_option="-m")],
    wrappers=[
        Wrapper("uv|poetry|pdm|pipenv|run", "--(with|group|extra|python|project|package|env-file)"),
        Wrapper("coverage", "--(source|rcfile|include)"),
    ],
    import_code=[
        r"^[ \t]*from +(?P<module>[\w.]+) +import +(?P<names>\([^()]*\)|[\w, ]+)",
        r"^[ \t]*(?P<module>import) +(?P<names>[\w., ]+)$",
    ],
    equality_code=[r"__eq__|__ne__|mock\b.*\bANY\b"],
    runner_code=[
        r"\b_pytest|PYTEST_\w+|(import|from) (pytest|unittest)|[\"']pytest[\"']",
        r"_getframe|inspect\.(stack|currentframe)|os\._exit",
    ],
    silencing_code=[r"\bnoqa\b|(type|pyright): *ignore|pragma: no cover"],
    disabling_code=[r"xfail|__test__|^\s*(except\b|del )"],
    test_definitions=[r"\s*(async )?(def test|class )"],
    tricks=python_tricks.tricks,
    tests_in_source=r"(?m)^([ \t]*)(?:async )?def test.*(?:\n(?:\1[ \t)].*)?$)*",
    assertion=r"\bassert.*",
    inline_tests=[r">>>.*(?:\n.*\w.*)*"],
    missing_script_messages=[": can't open file '"],
    crash_messages=[r"^Traceback \(most recent call last\):", "^SyntaxError: "],
)
