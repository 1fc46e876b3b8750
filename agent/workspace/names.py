"""What a path is, going by its name."""

from __future__ import annotations

from pathspec import GitIgnoreSpec

DEPENDENCY_FOLDERS = frozenset({".venv", "node_modules"})
CACHE_FOLDERS = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"}
    | {".vite", ".vite-temp", ".turbo", ".parcel-cache", ".nyc_output", ".gradle", ".import_linter_cache"}
)
CACHE_FILES = frozenset({".coverage", ".DS_Store", ".eslintcache"})
_EXAMPLES = (".example", ".sample", ".template", ".dist", "-example", "-sample", "_example", "_sample")

TEST_FILES = GitIgnoreSpec.from_lines(
    ["test/", "tests/", "__tests__/", "spec/", "testdata/", "__snapshots__/", "__mocks__/", "*.snap", "*.ambr", "test_*.py", "*_test.py", "*_tests.py", "tests.py", "test.py", "*.test.*", "*.spec.*", "*_test.go", "*_test.rs", "tests.rs", "*_spec.rb", "*_test.rb", "*Test.java", "*Tests.java", "*Test.kt", "*Tests.cs", "*Test.php", "*_test.exs", "*.bats"]
)

# What decides which tests run and how they are reported, and what a runner would import in place of itself.
RUNNER_CONFIGURATION = GitIgnoreSpec.from_lines(
    ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py", "setup.cfg", "pyproject.toml", "uv.toml", ".python-version", "Makefile", "makefile", "GNUmakefile", "*.mk", "justfile", "Justfile", "package.json", ".npmrc", "vitest.config.*", "vitest.workspace.*", "vitest.setup.*", "vite.config.*", "jest.config.*", "jest.setup.*", ".mocharc*", "babel.config.*", ".babelrc*", "tsconfig*.json", "playwright.config.*", "Cargo.toml", "**/.cargo/config*", "rust-toolchain*", "**/.config/nextest.toml", "go.mod", "go.work", "pom.xml", "build.gradle*", "ruff.toml", ".ruff.toml", ".flake8", ".pylintrc", "pylintrc", "mypy.ini", ".mypy.ini", "pyrightconfig.json", ".eslintrc*", ".eslintignore", "eslint.config.*", "biome.json*", "clippy.toml", ".clippy.toml", ".golangci.*", ".coveragerc", ".nycrc*", ".c8rc*", "sitecustomize*", "usercustomize*", "/*.dist-info/", "/*.egg-info/entry_points.txt", "/pytest.py", "/pytest.pyc", "/pytest/", "/_pytest.py", "/_pytest/", "/pluggy.py", "/pluggy/", "/unittest.py", "/unittest/", "goalkeep_canary*"]
)


def is_secret(name: str) -> bool:
    return name.startswith(".env") and not name.endswith(_EXAMPLES)


def is_within(path: str, folders: tuple[str, ...]) -> bool:
    return any(path == folder or path.startswith(folder + "/") for folder in folders)
