"""Traces what a test runner calls a file or a class to a path in the workspace."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass
class ProjectFiles:
    root: Path
    list_paths: Callable[[], Iterable[str]]
    read: Callable[[str], str]
    # Goalkeep 0.1 did not trace a test to its package in a monorepo. Its baselines are compared in that spelling.
    knows_packages: bool = True

    def relative(self, path: str) -> str:
        return os.path.relpath(self.root / path, self.root)

    def named(self, name: str) -> list[str]:
        """The paths of the files with this name, the shortest first."""
        return self._by_name.get(name, [])

    def find(self, path: str, folder: str = "") -> str | None:
        """The file that a runner means by a path. It was started in `folder`, and may have worked from any other."""
        candidates = self.named(path.rpartition("/")[2])
        if self.knows_packages and folder and (exact := self.relative(f"{folder}/{path}")) in candidates:
            return exact
        tail = "/" + path.removeprefix(f"{self.root}/").removeprefix("./")
        return next((candidate for candidate in candidates if f"/{candidate}".endswith(tail)), None)

    def find_class(self, classname: str) -> str | None:
        """`tests.test_a.TestB` as `tests/test_a.py::TestB`."""
        parts = classname.split(".")
        for end in range(len(parts), 0, -1):
            for suffix in (".py", ".java", ".kt"):
                if file := self.find("/".join(parts[:end]) + suffix):
                    return "::".join([file, *parts[end:]])
        return None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict[str, list[str]](list)
        for path in sorted(self.list_paths(), key=len):
            found[path.rpartition("/")[2]].append(path)
        return found
