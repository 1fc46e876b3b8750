"""How a command sees the dependency folders. No command changes the user's own, unless a person allowed it to."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from .bubblewrap import can_discard
from .layers import Stack
from .view import View

# Tools that merely use node_modules write in these.
_NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")


def guard(view: View, folder: Path) -> None:
    """Throws away what a command writes in a dependency folder. With no overlays, only its caches can be written."""
    source = view.location.source(folder)
    if can_discard(source):
        view.stacks.append(Stack(folder, (source,)))
        return
    view.sealed.append(folder)
    for name in _NODE_CACHES if folder.name == "node_modules" else ():
        with suppress(OSError):
            (source / name).mkdir(exist_ok=True)  # a place to mount an empty folder
            view.masked += [] if (source / name).is_symlink() else [folder / name]
