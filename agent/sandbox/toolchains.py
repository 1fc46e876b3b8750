"""The folders outside the workspace that a command must read to run the project's tools."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..ecosystems.table import ECOSYSTEMS, package_stores, words
from ..ecosystems.user import User
from ..paths import is_within
from .environment import CERTIFICATES, TOOLCHAIN_PATHS

SYSTEM = (
    *("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix", "/snap"),
    *("/System", "/Library", "/Applications/Xcode.app"),
    # Seatbelt must be given both spellings of a path that a symlink leads to.
    *("/private/etc", "/private/var/db", "/private/var/select"),
    *(("/var/db", "/var/select") if sys.platform == "darwin" else ()),
)
_INSTALLATION_MARKS = words(each.installation_marks for each in ECOSYSTEMS)
_HOISTED = words(each.hoisted_folders for each in ECOSYSTEMS)


def toolchain_paths(workspace: Path, env: dict[str, str], dependencies: tuple[str, ...]) -> list[Path]:
    user = User(env)
    paths = list(_usual_places(user))
    paths += [store.path for store in package_stores(env)]
    paths += _search_folders_outside(workspace, [env.get(name, "") for name in TOOLCHAIN_PATHS])
    paths += [Path(os.environ.get(name, "")) for name in CERTIFICATES]
    paths += [folder / name for folder in workspace.parents for name in _HOISTED]
    paths += [workspace / name for name in dependencies]  # one may be a symlink
    program_folders = _search_folders_outside(workspace, [env["PATH"]])
    program_folders += [workspace / name / "bin" for name in dependencies]
    for folder in program_folders:
        paths += _with_installations(folder)
    for base in [each.base_programs(path) for each in ECOSYSTEMS for path in paths]:
        if base:
            paths += _with_installations(base)
    return outside(workspace, user.home, paths)


def installation(program: Path, workspace: Path, env: dict[str, str]) -> list[Path]:
    """What a program that may not be on PATH needs in order to run. Outside a `bin` folder, that is only itself."""
    paths = [program, *_link_chain(program)]
    if program.parent.name == "bin":
        paths += toolchain_paths(workspace, env | {"PATH": str(program.parent)}, ())
    return outside(workspace, User(env).home, paths)


def outside(workspace: Path, home: Path, paths: list[Path]) -> list[Path]:
    """Keeps the paths that exist outside the workspace and the system, with their links' targets, but never home."""
    found = {path for path in paths if path.is_absolute() and os.access(path, os.R_OK)}
    found |= {path.resolve() for path in found}
    found -= {home, *home.parents, home / ".local", Path("/tmp")}
    shown_anyway = {workspace, *map(Path, SYSTEM)}
    covered = set(map(str, found | shown_anyway))
    return sorted(path for path in found - shown_anyway if not is_within(str(path.parent), covered))


def _usual_places(user: User) -> Iterator[Path]:
    for ecosystem in ECOSYSTEMS:
        for folder, patterns in ecosystem.toolchain(user).items():
            for pattern in patterns.split():
                with suppress(OSError):
                    yield from folder.glob(pattern) if "*" in pattern else [folder / pattern]


def _search_folders_outside(workspace: Path, search_paths: list[str]) -> list[Path]:
    """The folders on these search paths, except in the workspace, where the worker could choose what is mounted."""
    folders = [Path(part) for listed in search_paths for part in listed.split(os.pathsep) if part.startswith("/")]
    return [folder for folder in folders if not folder.is_relative_to(workspace)]


def _with_installations(programs: Path) -> Iterator[Path]:
    """Yields a folder of programs, what its symlinks lead to, and the installations that those are part of."""
    targets: set[Path] = set()
    if str(programs) not in ("/usr/bin", "/usr/sbin", "/bin", "/sbin"):
        with suppress(OSError), os.scandir(programs) as entries:
            links = [Path(entry) for entry in entries if entry.is_symlink()]
            targets = {target for link in links for target in _link_chain(link)}
    yield from (programs, *targets)
    for folder in {programs, *(target.parent for target in targets)}:
        yield from (above for above in folder.parents if above.name in _HOISTED)
        is_for_programs = folder.name in ("bin", "shims", "condabin")
        if is_for_programs and any(os.access(folder.parent / mark, os.F_OK) for mark in _INSTALLATION_MARKS):
            yield folder.parent


def _link_chain(link: Path) -> Iterator[Path]:
    for _ in range(8):  # a chain may be a loop
        if not link.is_symlink():
            return
        link = Path(os.path.normpath(link.parent / link.readlink()))
        yield link
