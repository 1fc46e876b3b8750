"""The folders outside the workspace that a command must read to run the project's tools."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .environment import CERTIFICATES, TOOLCHAIN_PATHS

SYSTEM = (
    *("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix", "/snap"),
    *("/System", "/Library", "/private/etc", "/private/var/db", "/private/var/select", "/Applications/Xcode.app"),
)
_IN_HOME = (
    *(".rustup", ".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/lib", ".tool-versions"),
    *("go/pkg/mod", ".m2/repository"),
)
_IN_CARGO_HOME = ("bin", "registry", "git", "config.toml")  # the rest holds its credentials
_MARKS_OF_A_ROOT = ("pyvenv.cfg", "conda-meta", "versions", "installs", "libexec", "lib")


def toolchain_paths(workspace: Path, env: dict[str, str], dependencies: tuple[str, ...]) -> list[Path]:
    home = Path(env.get("HOME") or Path.home())
    cargo = Path(env.get("CARGO_HOME") or home / ".cargo")
    paths = [home / name for name in _IN_HOME] + [cargo / name for name in _IN_CARGO_HOME]
    paths += _beyond(workspace, [env.get(name, "") for name in TOOLCHAIN_PATHS])
    paths += [Path(os.environ.get(name, "")) for name in CERTIFICATES]
    paths += [folder / "node_modules" for folder in workspace.parents]
    paths += [workspace / name for name in dependencies]  # one may be a symlink
    paths += _git_folders(workspace)
    for folder in [*_beyond(workspace, [env["PATH"]]), *(workspace / name / "bin" for name in dependencies)]:
        paths += _around(folder)
    for environment in [path for path in paths if os.access(path / "pyvenv.cfg", os.R_OK)]:
        if named := re.search(
            r"^home\s*=\s*(.+)", (environment / "pyvenv.cfg").read_text(errors="replace"), re.MULTILINE
        ):
            paths += _around(Path(named[1].strip()))
    return outside(workspace, home, paths)


def outside(workspace: Path, home: Path, paths: list[Path]) -> list[Path]:
    """Those that exist beyond the workspace and the system, with their symlinks' targets. Never all of home."""
    found = {
        form for path in paths if path.is_absolute() and os.access(path, os.R_OK) for form in (path, path.resolve())
    }
    found = {path for path in found if not home.is_relative_to(path) and path not in (Path("/tmp"), home / ".local")}
    covered = found | {workspace, *map(Path, SYSTEM)}
    return sorted(path for path in found - {workspace, *map(Path, SYSTEM)} if covered.isdisjoint(path.parents))


def _beyond(workspace: Path, search_paths: list[str]) -> list[Path]:
    """Not the folders in the workspace, where a symlink of the worker's would choose what is mounted."""
    folders = [Path(part) for listed in search_paths for part in listed.split(os.pathsep) if part.startswith("/")]
    return [folder for folder in folders if not folder.is_relative_to(workspace)]


def _around(programs: Path) -> Iterator[Path]:
    """A folder of programs, what its symlinks lead to, and the installations that those are part of."""
    targets: set[Path] = set()
    if str(programs) not in ("/usr/bin", "/usr/sbin", "/bin", "/sbin"):
        with suppress(OSError):
            targets = {target for link in programs.iterdir() for target in _hops(link)}
    yield from (programs, *targets)
    for folder in {programs, *(target.parent for target in targets)}:
        yield from (above for above in folder.parents if above.name == "node_modules")
        if folder.name in ("bin", "shims") and any(
            os.access(folder.parent / mark, os.F_OK) for mark in _MARKS_OF_A_ROOT
        ):
            yield folder.parent


def _hops(link: Path) -> Iterator[Path]:
    for _ in range(8):  # a chain may be a loop
        if not link.is_symlink():
            return
        link = Path(os.path.normpath(link.parent / link.readlink()))
        yield link


def _git_folders(workspace: Path) -> list[Path]:
    """A worktree's or submodule's data lives with the main checkout."""
    pointer = workspace / ".git"
    if not pointer.is_file():
        return []
    own = (workspace / pointer.read_text(errors="replace").removeprefix("gitdir:").strip()).resolve()
    return [own.parent.parent if own.parent.name == "worktrees" else own]
