"""Where the user's tools keep packages and settings outside any project."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..ecosystems import node
from ..ecosystems.table import package_stores as package_stores
from ..ecosystems.user import User


class UserFolders:
    of = User


def pnpm_store(env: Mapping[str, str]) -> Path:
    return node.pnpm_store(User(env))
