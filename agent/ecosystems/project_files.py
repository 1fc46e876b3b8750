"""A project's files, as they are in a snapshot or on disk, and what a test runner's names for them mean."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path


class ProjectFiles:
    def __init__(self, root: Path, list_paths: Callable[[], Iterable[str]], read: Callable[[str], str | None]) -> None:
        """`read` gives a file's text by its path from the root, or None if there is no such file."""
        self.root = root
        self.read = read
        self._list_paths = list_paths

    def text(self, path: str) -> str:
        return self.read(path) or ""

    def relative(self, *parts: str) -> str:
        """The path from the root that these parts lead to."""
        return os.path.relpath(self.root.joinpath(*parts), self.root)

    def named(self, name: str) -> list[str]:
        """The paths of the files with this name, the shortest first."""
        return self._by_name.get(name, [])

    def find(self, path: str, folder: str = "") -> str | None:
        """The file that a runner means by a path. It was started in `folder`, and may have worked from any other."""
        candidates = self.named(path.rpartition("/")[2])
        if not candidates:
            return None
        exact = folder and self.relative(f"{folder}/{path}")
        if exact in candidates:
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
        for path in sorted(self._list_paths(), key=len):
            found[path.rpartition("/")[2]].append(path)
        return found
