"""`cargo test` and `cargo nextest run`, which are read from what they print. Both give a test the same id.

injected/cargo has them print every test, also behind `make`.
"""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ....store.parsing.shell import Command
from ....store.records import TestOutcome
from ..project_files import ProjectFiles
from .base import Invocation, Output, Runner
from .ids import Case, Tests, numbered

_BY_ITS_PATH = re.compile(r"(?<![^\s;&|(])[^\s;&|(=]*/cargo(?= (\+\S+ )?(test|nextest)\b)")
_HEADING = re.compile(r"(?m)Running (?:unittests )?(?P<source>.+?)(?: \((?:.*/)?(?P<binary>.*?)(?:-\w+)?\))?$")
_NEXTEST_LINE = re.compile(r"(?m)^ *(?P<status>[^\[\n]+?) +\[.*?\] +(?:\([^)\n]*\) +)?(?P<binary>\S+) +(?P<name>.+)")


class _Package(NamedTuple):
    name: str
    folder: str
    binaries: set[str]  # the names of its library and programs, with _ for -

    def path(self, source: str) -> str:
        return posixpath.join(self.folder, source)

    def has(self, source: str, project: ProjectFiles) -> bool:
        return self.path(source) in project.named(posixpath.basename(source))


def _packages(project: ProjectFiles) -> list[_Package]:
    """The project's packages, sorted by name, which is the order in which cargo tests them."""
    found: list[_Package] = []
    for path in project.named("Cargo.toml"):
        with suppress(tomllib.TOMLDecodeError, LookupError, TypeError, AttributeError):  # no package, or a broken one
            manifest = tomllib.loads(project.text(path))
            targets: list[dict[str, Any]] = [manifest["package"], manifest.get("lib", {}), *manifest.get("bin", [])]
            binaries = {target["name"].replace("-", "_") for target in targets if "name" in target}
            found.append(_Package(manifest["package"]["name"], posixpath.dirname(path), binaries))
    return sorted(found, key=lambda package: package.name)


def _starts(subcommand: str, command: Command) -> bool:
    words = command.after_options("[-+].*", "--config|--color|-[CZ]")
    return command.runs("cargo") and re.match(rf"({subcommand})( |$)", " ".join(words)) is not None


def _prepare(invocation: Invocation) -> None:
    if "GOALKEEP_CARGO" not in invocation.env:
        stand_in = r'env GOALKEEP_REAL_CARGO=\g<0> "$GOALKEEP_CARGO/cargo-bin/cargo"'
        invocation.command = _BY_ITS_PATH.sub(stand_in, invocation.command)
        invocation.stand_in_for("cargo", "cargo")


def _read_test(output: Output) -> Tests | None:
    counts = re.findall(r"(?m)^running (\d+) tests?$", output.text)
    if not counts:
        return None
    targets = re.split(r"(?m)^ +(?=Running |Doc-tests )", output.text)[1:]
    cases: list[Case] = []
    for text, source in zip(targets, _sources(targets, output.project), strict=True):
        cases += _cases(text, source)
    return numbered(cases) if cases or set(counts) == {"0"} else None


def _sources(targets: list[str], project: ProjectFiles) -> Iterator[str | None]:
    """Each target's source file from the workspace's root, or None for doctests, which name their own.

    cargo leaves out the package's folder. A `src/lib.rs` is told by its binary's name. A file in `tests/` is in the
    same package as the target before it, or else in the next one that has such a file.
    """
    packages = _packages(project)
    seen: set[str] = set()
    current: _Package | None = None
    for heading in map(_HEADING.match, targets):
        if not heading:
            yield None
            continue
        source = heading["source"]
        binary = heading["binary"]
        owners = [package for package in packages if package.has(source, project)]
        owners.sort(key=lambda owner: (binary not in owner.binaries, owner.path(source) in seen, owner != current))
        current = next(iter(owners), None)
        path = current.path(source) if current else source
        seen.add(path)
        yield path


def _cases(text: str, source: str | None) -> Iterator[Case]:
    """One target's tests. Their own output can come between a name and its `ok`, so the list of failures decides."""
    listing, _, details = text.partition("\nfailures:\n")
    failures = {line.strip() for line in details.rpartition("\nfailures:\n")[2].splitlines()}
    has_ended = re.search(r"(?m)^test result: ", text)
    for name, status in re.findall(r"(?m)^test (.+?)(?: - should panic)? \.\.\. ?(.*)", listing):
        test = f"{source}::{name}" if source else _doctest_id(name)
        if status.startswith("ignored"):
            yield test, "skipped"
        elif status == "FAILED" or name in failures or not (has_ended or status == "ok"):
            yield test, "failed"
        else:
            yield test, "passed"


def _doctest_id(name: str) -> str:
    """cargo prints `file - item (line 5)`, and the line moves with every edit above it."""
    return re.sub(r" ?\(line \d+\)", "", name).replace(" -", "::doctest", 1)


def _read_nextest(output: Output) -> Tests | None:
    """Reads the closing summary, since the project's profile decides where JUnit goes."""
    summaries = re.findall(r"(?m)^ +Summary \[.*?\] +(?:\d+/)?(\d+) tests? run.*\n((?: .*\n)*)", output.text)
    lines = list(_NEXTEST_LINE.finditer("".join(listing for _, listing in summaries)))
    if not summaries or len(lines) < sum(int(total) for total, _ in summaries):
        return None  # by default it lists only the failures
    packages = {package.name: package for package in _packages(output.project)}
    cases: list[Case] = []
    for line in lines:
        source = _nextest_source(line["binary"], packages, output.project)
        cases.append((f"{source}::{line['name']}", _nextest_outcome(line["status"])))
    return numbered(cases)


def _nextest_outcome(status: str) -> TestOutcome:
    if re.fullmatch(r"PASS|LEAK|SLOW|SLOW \+ LEAK|FLAKY \d+/\d+|TRY \d+ (PASS|LEAK)", status):
        return "passed"
    return "skipped" if status == "SKIP" else "failed"


def _nextest_source(binary: str, packages: dict[str, _Package], project: ProjectFiles) -> str:
    """The file of `PACKAGE`, `PACKAGE::TEST` or `PACKAGE::bin/NAME`."""
    name, _, target = binary.partition("::")
    if not target:
        usual = ["src/lib.rs"]
    elif target.startswith("bin/"):
        usual = [f"src/{target}.rs", f"src/{target}/main.rs", "src/main.rs"]
    else:
        usual = [f"tests/{target}.rs", f"tests/{target}/main.rs"]
    package = packages.get(name)
    for source in usual:
        if package and package.has(source, project):
            return package.path(source)
    return binary


CARGO_TEST = Runner("cargo test", partial(_starts, "t|test"), _prepare, _read_test)
NEXTEST = Runner("nextest", partial(_starts, "nextest r(un)?"), _prepare, _read_nextest)
