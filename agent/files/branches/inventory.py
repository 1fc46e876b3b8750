"""What a private copy needs besides the bytes of its files. It is one more file in the start's snapshot."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Collection
from pathlib import Path

import msgspec

from ....store.records import Layout, Record
from ..path_classes import CACHE_FOLDERS
from ..snapshots import Node, Snapshots

INVENTORY = ".git/goalkeep-manifest"


class Inventory(Record, frozen=True):
    """The checkout's layout, secrets, modes and times. Paths are from the top of the repository."""

    layout: Layout
    secrets: tuple[str, ...]  # the copy has an empty file for each
    folders: dict[str, int]  # their modes
    times: dict[str, int]  # when each file and folder was last modified, in nanoseconds

    def as_file(self, snapshots: Snapshots) -> Node:
        return put_file(snapshots, json.dumps(msgspec.structs.asdict(self), default=msgspec.to_builtins).encode())


def describe_checkout(checkout: Path, layout: Layout, secrets: Collection[str]) -> Inventory:
    left_out = {*layout.dependencies, *layout.caches, *layout.large_ignored, *layout.repositories}
    folders, times, waiting = dict[str, int](), dict[str, int](), [""]
    while waiting:
        prefix = waiting.pop()
        for name, status in _listing(f"{checkout}/{prefix}"):
            if (path := prefix + name) in left_out or name in CACHE_FOLDERS:
                continue
            times[path] = status.st_mtime_ns
            if stat.S_ISDIR(status.st_mode):
                folders[path] = stat.S_IMODE(status.st_mode)
                waiting.append(f"{path}/")
    return Inventory(layout, tuple(sorted(secrets)), folders, times)


def read_inventory(snapshots: Snapshots, tree: str) -> Inventory:
    node = snapshots.find(tree, INVENTORY)
    assert node
    fields = json.loads(snapshots.objects.read_whole(node.sha))  # not msgspec: a name may not be UTF-8
    return Inventory(**fields | {"layout": msgspec.convert(fields["layout"], Layout)})


def put_file(snapshots: Snapshots, data: bytes) -> Node:
    return Node(stat.S_IFREG | 0o644, snapshots.objects.put(data))


def _listing(folder: str) -> list[tuple[str, os.stat_result]]:
    """A folder's entries, or none if the operator is deleting files there meanwhile. That only loses some times."""
    try:
        with os.scandir(folder) as entries:
            return [(entry.name, entry.stat(follow_symlinks=False)) for entry in entries]
    except FileNotFoundError:
        return []
