"""Finds the source file of a Rust test binary, which cargo and nextest name without its package's folder."""

from __future__ import annotations

import posixpath
import tomllib
from contextlib import suppress
from typing import Any, NamedTuple

from ..project_files import ProjectFiles


class Package(NamedTuple):
    name: str
    folder: str
    binaries: set[str]  # the names of its library and programs, with _ for -

    def path(self, source: str) -> str:
        return posixpath.join(self.folder, source)


def packages(project: ProjectFiles) -> list[Package]:
    """The project's packages, sorted by name, which is the order in which cargo tests them."""
    found = list[Package]()
    for path in project.named("Cargo.toml"):
        with suppress(tomllib.TOMLDecodeError, LookupError, TypeError, AttributeError):  # no package, or a broken one
            manifest = tomllib.loads(project.read(path))
            targets: list[dict[str, Any]] = [manifest["package"], manifest.get("lib", {}), *manifest.get("bin", [])]
            binaries = {target["name"].replace("-", "_") for target in targets if "name" in target}
            found.append(Package(manifest["package"]["name"], posixpath.dirname(path), binaries))
    return sorted(found, key=lambda package: package.name)


def has_source(project: ProjectFiles, package: Package, source: str) -> bool:
    return package.path(source) in project.named(posixpath.basename(source))
