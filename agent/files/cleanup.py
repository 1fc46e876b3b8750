"""Deletes the private trees that no run needs any longer."""

from contextlib import suppress
from pathlib import Path

from ...store.log.database import Log
from ...store.log.runs import list_runs
from ...store.log.watches import get_watch
from .disk import remove_tree


def remove_trees(folder: Path) -> None:
    """Deletes the trees and caches that a run or a sandbox keeps in this folder."""
    for name in ("copy", "checks", "setup", "review", "fitting", "layers", "caches", "scratch", "tmp"):
        remove_tree(folder / name)


def remove_unused_trees(log: Log, watch: str) -> None:
    """Deletes the trees that a watch's cycles share, once it has ended and none of them can go on."""
    if get_watch(log, watch).pid:
        return
    if all(run.status == "success" for run in list_runs(log) if run.summary.trees_owner == watch):
        with suppress(OSError):  # the watch and its last cycle may both be at it
            remove_trees(log.home.run_folder(watch))
