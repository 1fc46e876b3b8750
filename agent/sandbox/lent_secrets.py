"""Gives a check on a branch the secrets that it `reads`. At all other times the copy has empty files in their place."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ...store.goal.contract import Permissions
from ...store.state.run import RunState
from ..files.location import Location
from ..files.snapshots.restore import write_atomically


@contextmanager
def lent_secrets(state: RunState, location: Location, reach: Permissions) -> Generator[None]:
    """Fills the secrets that a command `reads` during the block, and empties all others, in case a crash left one."""
    in_copy = {location.copy / name for name in state.files.copied.secrets} if state.files.copied else set[Path]()

    def named_by(*reaches: Permissions) -> set[Path]:
        named = in_copy & {location.in_copy(Path(path)) for given in reaches for path in given.reads}
        return {path for path in named if path.is_file() and path.resolve() == path}  # the worker may have put a link

    _empty(named_by(*state.goal.success_evidence, *state.goal.tools))
    try:
        for path in named_by(reach):
            if (secret := location.in_checkout(path)).is_file():
                write_atomically(path, [secret.read_bytes()], 0o600)
        yield
    finally:
        _empty(named_by(reach))


def _empty(files: set[Path]) -> None:
    for file in (file for file in files if file.stat().st_size):
        write_atomically(file, [], 0o600)
