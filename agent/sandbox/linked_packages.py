"""Finds Node packages that are linked out of `node_modules` to another checkout than this one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...store.errors import UserError
from ..ecosystems.node import Package
from ..ecosystems.user import read_text
from ..files.location import Location

_NAME = re.compile(r"(@[\w.-]+/)?\w[\w.-]*")


def check_links_stay_inside(location: Location, root: Path, files: Iterable[str]) -> None:
    """Refuses checks that would load one of this workspace's own packages from another checkout."""
    manifests = [root / name for name in files if name.rpartition("/")[2] == "package.json"]
    packages = {manifest.parent: Package.parse(read_text(manifest)) for manifest in manifests}
    own = {package.name for package in packages.values() if _NAME.fullmatch(package.name)}
    wanted = [(root, name) for name in sorted(own)]  # npm and yarn link them all at the top, and pnpm where needed
    wanted += [(folder, name) for folder, package in packages.items() for name in sorted(own & package.needs)]
    for folder, name in wanted:
        found = _find_package(location, location.as_seen(folder), name)
        if found and not found.is_relative_to(location.copy) and "node_modules" not in found.parts:
            raise UserError(
                f"The checks would load `{name}` from another checkout, {found}, and never see this workspace's. "
                "Give this one a node_modules of its own, with your package manager's install command."
            )


def _find_package(location: Location, folder: Path, name: str) -> Path | None:
    """Where Node would load it from."""
    places = (location.resolve(above / "node_modules" / name) for above in (folder, *folder.parents))
    return next((place for place in places if os.access(location.source(place), os.F_OK)), None)
