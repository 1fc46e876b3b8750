"""Makes a private copy of the repository from a start."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import replace

from ....store import events as ev
from ....store.records import Layout, StartingPoint
from ...sandbox.folders import clone_tree, remove_tree
from ..location import BUILD_CACHES_OF_DEPENDENCIES, Location
from ..path_classes import topmost
from ..snapshots import Snapshots
from ..snapshots.restore import is_folder
from .inventory import INVENTORY, Inventory, read_inventory
from .own_repository import link_objects
from .relocation import Relocation
from .unpacking import unpack


def make_copy(
    snapshots: Snapshots, point: StartingPoint, copy: Path, branch: str, *, mounted: bool, overlays: bool
) -> ev.Copied:
    """Writes the start's files to `copy`, in place of anything there.

    `mounted` says that commands will see it at the checkout's path.
    """
    checkout, inventory = Path(point.checkout), read_inventory(snapshots, point.tree)
    layout, relocation = inventory.layout, None if mounted else Relocation(checkout, copy)
    dependencies = [name for name in layout.dependencies if not snapshots.find(point.tree, name)]  # not the symlinks
    borrowed = (*layout.large_ignored, *(dependencies if overlays else ()))
    remove_tree(copy)
    try:
        _write_files(snapshots, point.tree, inventory, copy, relocation)
        link_objects(copy, checkout, Location(checkout, copy).objects)
        for name in (name for name in layout.caches if (checkout / name).is_dir()):
            (copy / name).mkdir(exist_ok=True)
        for name in borrowed:
            _stand_in(checkout, copy, name, mounted=mounted)
        for name in (name for name in dependencies if not overlays and (checkout / name).is_dir()):
            clone_dependency(checkout / name, copy / name, relocation)
        _set_folders(inventory, copy)
    except BaseException:
        remove_tree(copy)  # on a full disk, this gives the room back
        raise
    return ev.Copied(point, branch, _with_submodules_read_only(layout), inventory.secrets, borrowed, mounted)


def layout_inside(copied: ev.Copied, workspace: str) -> Layout:
    """The part of the repository's layout that lies in the workspace, with paths from there."""
    layout, folder = copied.layout, Path(workspace).relative_to(copied.point.checkout)

    def inside(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(Path(path).relative_to(folder)) for path in paths if folder in Path(path).parents)

    return Layout(*map(inside, (layout.dependencies, layout.caches, layout.large_ignored, layout.repositories)))


def _with_submodules_read_only(layout: Layout) -> Layout:
    """The layout with nested repositories as bulk, which is read-only: a branch cannot hold a change to one."""
    nested = [name.removesuffix("/.git") for name in layout.repositories if name != ".git"]
    return replace(layout, large_ignored=topmost([*layout.large_ignored, *nested]), repositories=(".git",))


def _write_files(snapshots: Snapshots, tree: str, inventory: Inventory, copy: Path, moved: Relocation | None) -> None:
    files = [(name, node) for name, node in snapshots.files(tree) if name != INVENTORY]
    links = {name: node for name, node in files if node.is_link}
    unpack(snapshots, [(name, node) for name, node in files if name not in links], str(copy), inventory.times)
    for folder in sorted({*inventory.folders, *(name.rpartition("/")[0] for name in links)}):
        if not (folder and snapshots.find(tree, folder)):  # a file may have been put in where the folder was
            os.makedirs(f"{copy}/{folder}", exist_ok=True)
    for name, link in links.items():
        target = snapshots.link_target(link)
        os.symlink(moved.link_target(copy / name, target) if moved else target, copy / name)
        if time := inventory.times.get(name):
            os.utime(copy / name, ns=(time, time), follow_symlinks=False)


def _set_folders(inventory: Inventory, copy: Path) -> None:
    """Gives folders their modes and times. It comes last, since filling a folder changes its time and needs access."""
    for name, mode in inventory.folders.items():
        if not os.path.islink(path := f"{copy}/{name}") and os.path.isdir(path):
            os.chmod(path, mode)
            os.utime(path, ns=(inventory.times[name], inventory.times[name]))


def _stand_in(checkout: Path, copy: Path, name: str, *, mounted: bool) -> None:
    """Makes a place to mount one of the checkout's folders or files at. With no mounts, it is a link to that one."""
    (copy / name).parent.mkdir(parents=True, exist_ok=True)
    if not mounted:
        (copy / name).symlink_to(checkout / name)
        with open(copy / ".git/info/exclude", "ab") as excludes:  # a pattern such as `data/` matches no symlink
            excludes.write(os.fsencode(f"/{name}\n"))
    elif (checkout / name).is_file():
        (copy / name).touch()
    else:
        (copy / name).mkdir(exist_ok=True)


def clone_dependency(source: Path, target: Path, relocation: Relocation | None) -> None:
    """Copies a dependency folder, without the build caches in it."""
    clone_tree(source, target)
    for name in BUILD_CACHES_OF_DEPENDENCIES:
        if is_folder(target / name):
            remove_tree(target / name)
    if relocation:
        relocation.apply(target)
