"""Tells tests, configuration, manifests, caches and secrets from other files, by their names."""

from __future__ import annotations

import re
from collections.abc import Iterable


class Names:
    """A fixed list of gitignore patterns that use only `*` and `/`.

    They are joined into one regex, since `PathPatterns` would take seconds over 50,000 paths.
    """

    def __init__(self, patterns: str) -> None:
        anywhere, at_root = ["(?!)"], list[str]()  # an empty choice would match every path
        for pattern in patterns.split():
            regex = re.escape(pattern.lstrip("/")).replace(r"\*", "[^/]*")
            (at_root if pattern[0] == "/" else anywhere).append(regex if pattern[-1] == "/" else rf"{regex}(?:/|\Z)")
        self._regex = re.compile("|".join([rf"(?:[^/]*/)*?(?:{'|'.join(anywhere)})", *at_root]))

    def match_file(self, path: str) -> bool:
        return self._regex.match(path) is not None


DEPENDENCY_FOLDERS = frozenset({".venv", "node_modules"})
CACHE_FOLDERS = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"}
    | {".vite", ".vite-temp", ".turbo", ".parcel-cache", ".nyc_output", ".gradle", ".import_linter_cache"}
)
CACHE_FILES = frozenset({".coverage", ".DS_Store", ".eslintcache"})
# These count as a check's output only once a check writes them. Build output must also be ignored by git.
REPORTS = Names("""
    coverage.xml coverage.json coverage.out coverage.lcov lcov.info .coverage.* htmlcov junit.xml junit-*.xml
    test-results test-results.xml test-reports *.tsbuildinfo
    clover.xml coverage-final.json lcov-report coverage/*.html coverage/*/*.html
""")
BUILD_OUTPUT = Names("""
    build _build .build builddir cmake-build-* dist out target coverage reports logs .next *.egg-info *.log
""")
_EXAMPLE = re.compile(r"[._-](example|sample|template|dist)\b")

TEST_FILES = Names("""
    test/ tests/ __tests__/ /spec/ testdata/ __snapshots__/ __mocks__/ *.snap *.ambr
    test_*.py *_test.py *_tests.py tests.py test.py *.test.* *.spec.* *_test.go *_test.rs tests.rs
    *_spec.rb *_test.rb *Test.java *Tests.java *Test.kt *Tests.cs *Test.php *_test.exs *.bats
    test.js test.mjs test.cjs test.ts *_test.js *_test.ts *-test.js *.test-d.ts test_*.rb test_*.sh *_test.sh
    test_*.c *_test.c test_*.cpp *_test.cpp *_test.cc *.golden *.approved.*
""")

# What decides which tests run and how they are reported, and what a runner would import in place of itself.
RUNNER_CONFIGURATION = Names("""
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py setup.cfg pyproject.toml
    uv.toml .python-version Makefile makefile GNUmakefile *.mk justfile Justfile
    package.json .npmrc vitest.config.* vitest.workspace.* vitest.setup.* vite.config.* jest.config.* jest.setup.*
    .mocharc* babel.config.* .babelrc* tsconfig*.json playwright.config.*
    Cargo.toml .cargo/config* rust-toolchain* .config/nextest.toml go.mod go.work pom.xml build.gradle*
    CMakeLists.txt CMakePresets.json CTestConfig.cmake CTestCustom.cmake meson.build settings.gradle* Rakefile .rspec
    phpunit.xml* deno.json* bunfig.toml pnpm-workspace.yaml .pnpmfile.cjs .yarnrc*
    ruff.toml .ruff.toml .flake8 .pylintrc pylintrc mypy.ini .mypy.ini pyrightconfig.json
    .eslintrc* .eslintignore eslint.config.* biome.json* clippy.toml .clippy.toml .golangci.* .coveragerc .nycrc* .c8rc*
    sitecustomize* usercustomize* /*.dist-info/ /*.egg-info/entry_points.txt goalkeep_canary*
    /pytest.py /pytest.pyc /pytest.*so /pytest /_pytest.py /_pytest /pluggy.py /pluggy /unittest.py /unittest
""")

# What says which dependencies there are. The code needs the present ones, whichever tests are run on it.
MANIFESTS = Names("""
    pyproject.toml setup.cfg setup.py uv.toml Pipfile environment.y*ml requirements*.txt requirements*.in
    *-requirements.txt constraints*.txt requirements/*.txt .python-version package.json pnpm-workspace.yaml .npmrc
    .yarnrc* Cargo.toml go.mod go.work Gemfile composer.json pom.xml build.gradle* CMakeLists.txt meson.build
""")
LOCK_FILES = Names("""
    uv.lock poetry.lock pdm.lock Pipfile.lock pylock*.toml package-lock.json npm-shrinkwrap.json pnpm-lock.yaml
    yarn.lock bun.lock* deno.lock Cargo.lock go.sum go.work.sum Gemfile.lock composer.lock
""")
PACKAGE_PATCHES = Names("/patches/*.patch /.yarn/patches/ /.yarn/plugins/ /.yarn/releases/")

# These can name hooks and servers, which the user's own agent would run outside any sandbox.
AGENT_SETTINGS = Names(".claude .codex .agents .mcp.json")


def is_setup_input(path: str) -> bool:
    """Whether a change to this file can change what `setup` installs."""
    return any(names.match_file(path) for names in (MANIFESTS, LOCK_FILES, PACKAGE_PATCHES))


def is_secret(name: str) -> bool:
    return name[:4].lower() == ".env" and not _EXAMPLE.search(name.lower())  # on macOS, .ENV is .env


def is_within(path: str, folders: tuple[str, ...]) -> bool:
    return any(path == folder or path.startswith(folder + "/") for folder in folders)


def folders_of(path: str) -> list[str]:
    """The folders above a path, from the top down: `a` and `a/b` for `a/b/c`."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def with_folders(paths: Iterable[str]) -> set[str]:
    """The paths, and every folder above them."""
    return {part for path in paths for part in (*folders_of(path), path)}


def topmost(paths: Iterable[str]) -> tuple[str, ...]:
    """The paths that lie in none of the others, sorted."""
    every = set(paths)
    return tuple(sorted(path for path in every if every.isdisjoint(folders_of(path))))
