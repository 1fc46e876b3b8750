"""Where a run's files are on disk, and at which path its commands see them.

A run in place has one folder. A run on a branch has a private copy, which bubblewrap mounts at the checkout's own
path, with some of the checkout's folders showing through.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...store.errors import UserError
from ...store.home import Home
from ...store.state.run import RunState

# Tools keep what they made of the project's own files in these, inside a dependency folder. A copy starts without them.
BUILD_CACHES_OF_DEPENDENCIES = (".cache", ".vite")
_MOST_LINKS = 40  # as in the kernel


@dataclass(frozen=True)
class Location:
    """Maps paths between the checkout and the copy. The methods leave a path that is in neither as it is."""

    checkout: Path  # the user's folder
    copy: Path  # the same folder, for a run in place
    mounted: bool = False
    borrowed: frozenset[Path] = frozenset()  # in the copy, these only stand for the checkout's

    @classmethod
    def of(cls, home: Home, state: RunState) -> Location:
        if not state.starting_point:
            return cls(Path(state.goal.workspace), Path(state.goal.workspace))
        checkout, copy, copied = Path(state.starting_point.checkout), home.copy_of(state.id), state.files.copied
        if not copied:
            return cls(checkout, copy)
        return cls(checkout, copy, copied.mounted, frozenset(copy / name for name in copied.borrowed))

    @property
    def is_private(self) -> bool:
        return self.copy != self.checkout

    @property
    def objects(self) -> Path:
        """The link through which a private copy's repository finds the checkout's objects."""
        return self.copy.with_name("objects")

    def is_borrowed(self, path: Path) -> bool:
        own = self.in_copy(path)
        return not self.borrowed.isdisjoint((own, *own.parents))

    def in_copy(self, path: Path) -> Path:
        return _moved(path, self.checkout, self.copy)

    def in_checkout(self, path: Path) -> Path:
        return _moved(path, self.copy, self.checkout)

    def as_seen(self, path: Path) -> Path:
        """The path that commands know it by."""
        return self.in_checkout(path) if self.mounted else self.in_copy(path)

    def source(self, path: Path) -> Path:
        """The file or folder on disk that commands find at this path."""
        if not self.is_private or path == self.objects:
            return path
        if not (own := self.in_copy(path)).is_relative_to(self.copy):
            own = self.in_copy(Path(os.path.realpath(path)))  # a symlink may be another way into the checkout
        if not own.is_relative_to(self.copy):
            return path
        return self.in_checkout(own) if self.is_borrowed(own) else own

    def resolve(self, path: Path, source: Callable[[Path], Path] | None = None) -> Path:
        """Follows symlinks as a command would, so that none leads from the copy back into the checkout.

        `source` takes the place of `self.source`, for a command that has layers of its own.
        """
        if not self.is_private:
            return Path(os.path.realpath(path))
        resolved, rest, links = Path("/"), list(self.as_seen(path).parts[1:]), 0
        while rest:
            resolved = Path(os.path.normpath(resolved / rest.pop(0)))
            on_disk = (
                (source or self.source)(resolved) if self.in_copy(resolved).is_relative_to(self.copy) else resolved
            )
            if os.path.islink(on_disk) and (links := links + 1) <= _MOST_LINKS:  # noqa: PTH114 (Path's can raise)
                resolved, rest = resolved.parent, [*on_disk.readlink().parts, *rest]
        return self.in_copy(resolved)

    def check_usable(self, *, mounts: bool) -> None:
        """Refuses a copy that was made to be mounted in a sandbox that cannot mount, and the other way round."""
        self.check_checkout()
        if mounts != self.mounted:
            made = "for bubblewrap" if self.mounted else "for a sandbox other than bubblewrap"
            raise UserError(f"The run's copy was made {made}. Put `sandbox` back as it was, and resume the run.")

    def check_checkout(self) -> None:
        """Refuses to go on if the checkout is gone, since the copy uses its dependencies and git objects."""
        if self.is_private and not os.path.lexists(self.checkout / ".git"):
            raise UserError(f"The checkout {self.checkout} was moved or deleted. Put it back to go on.")


IN_PLACE = Location(Path("/"), Path("/"))  # leaves every path as it is


def _moved(path: Path, old: Path, new: Path) -> Path:
    return new / path.relative_to(old) if old != new and path.is_relative_to(old) else path
