"""The variables that commands see. It is an allowlist, so no credential is among them."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...store.goal.contract import Goal
from ...store.goal.hosts import PACKAGES
from ..ecosystems.table import ECOSYSTEMS, merged, words
from ..ecosystems.user import User
from ..files.project import Project
from .view import Location

TOOLCHAIN_PATHS = words(each.path_variables for each in ECOSYSTEMS)  # commands may read the paths in these
CERTIFICATES = words(each.certificate_variables for each in ECOSYSTEMS)
_FROZEN = TOOLCHAIN_PATHS + words(each.kept_variables for each in ECOSYSTEMS)
_ONLINE = CERTIFICATES + words(each.online_variables for each in ECOSYSTEMS)
_PROGRAM_FOLDERS = words(each.program_folders for each in ECOSYSTEMS)
_OFFLINE = merged(each.offline for each in ECOSYSTEMS)
_WITHOUT_PACKAGES = merged(each.without_packages for each in ECOSYSTEMS)
_UNATTENDED = merged(each.unattended for each in ECOSYSTEMS)


def freeze_environment(first_on_path: Path | None = None) -> dict[str, str]:
    """Returns what a run keeps of the shell that started it, so that a resume from any other has the same tools."""
    folders = [str(first_on_path or ""), *os.get_exec_path()]
    folders = [each for folder in folders for each in (*_inside_snaps(Path(folder)), folder)]
    path = os.pathsep.join(dict.fromkeys(folder for folder in folders if folder.startswith("/")))
    saved = merged(each.saved_variables(User(os.environ)) for each in ECOSYSTEMS)
    return {"LANG": "C.UTF-8", **saved, **users_own(_FROZEN), "PATH": path}


def _inside_snaps(folder: Path) -> list[str]:
    """For `/snap/bin`, the folders with the real programs of the toolchains there.

    Its own entries go through snapd, which no sandbox can reach. A classic snap's programs also run without that.
    """
    if folder.parts[-2:] != ("snap", "bin"):
        return []
    descriptions = sorted(folder.parent.glob("*/current/meta/snap.yaml"))
    classic = [file.parents[1] for file in descriptions if b"confinement: classic" in file.read_bytes()]
    return [str(top / "bin") for top in classic if (top / "bin" / top.parent.name).exists()]


def project_environment(env: dict[str, str], project: Project, location: Location) -> dict[str, str]:
    """The frozen variables, with the project's own tools first on PATH, the nearest before the hoisted ones."""
    dependencies = {project.checkout / name for name in project.layout.dependencies}
    own: list[str] = []
    for folder in (project.workspace, *project.workspace.parents):
        own += [str(folder / name) for name in _PROGRAM_FOLDERS if (folder / name).parent in dependencies]
    added = {"PATH": os.pathsep.join([*own, env["PATH"]])}
    if location.seen_at != project.checkout:
        added |= merged(each.variables_for_copy(env, project.checkout) for each in ECOSYSTEMS)
    return _all_as_seen(env | added, location)


def users_environment(env: dict[str, str], project: Project) -> dict[str, str]:
    """The same for the user's own folder, and not for a tree of it."""
    checkout = project.checkout
    return project_environment(env, project, Location(checkout, checkout, checkout))


def command_environment(env: dict[str, str], added: dict[str, str], goal: Goal, location: Location) -> dict[str, str]:
    """Returns all of a command's variables. Those that the goal names have the last word."""
    return _UNATTENDED | env | added | _all_as_seen(users_own(goal.allow.env), location)


def as_seen(word: str, location: Location) -> str:
    """The word, or if it is a path in the project, that path as commands know it."""
    path = Path(word)
    if not path.is_relative_to(location.checkout) or location.seen_at == location.checkout:
        return word
    return str(location.seen_at) + word.removeprefix(str(location.checkout))


def _all_as_seen(env: dict[str, str], location: Location) -> dict[str, str]:
    parts = {name: value.split(os.pathsep) for name, value in env.items()}
    return {name: os.pathsep.join(as_seen(part, location) for part in parts[name]) for name in env}


def online_variables() -> dict[str, str]:
    return users_own([*_ONLINE, *map(str.lower, _ONLINE)])


def confined_variables(hosts: tuple[str, ...], proxy: dict[str, str]) -> dict[str, str]:
    """Returns the variables for a command that reaches only these hosts. Tools are told not to try for more."""
    reaching = proxy | users_own(CERTIFICATES) if proxy else {}
    if PACKAGES in hosts:
        return reaching
    return (reaching or _OFFLINE) | _WITHOUT_PACKAGES


def users_own(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
