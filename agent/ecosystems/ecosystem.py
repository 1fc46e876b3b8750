"""What goalkeep needs to know of a language and its tools."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from ...store.parsing.shell import Command
from .project_files import ProjectFiles
from .user import User

if TYPE_CHECKING:
    from .runners.base import Runner

# A variable that passes a setting on to commands, and its value. With no variable, the value is only to be reached.
Setting = tuple[str | None, str]
Use = Literal["program", "makefile", "requirements", "configuration", "shadow"]


class Script(NamedTuple):
    """Shell text that a command goes on to run."""

    text: str
    folder: str  # where it starts, as an absolute path
    file: str | None = None  # the project's file that holds it, unless it is in the command's own words


class UsedFile(NamedTuple):
    """A path in the project that decides what a command does. A `shadow` would, if someone made it."""

    path: str
    use: Use


class Ecosystem(msgspec.Struct, frozen=True, kw_only=True):
    """A field of type `str` is a list of words. Those for files are gitignore patterns with only `*` and `/`."""

    # The project's files.
    manifests: str = ""  # they say which dependencies there are
    lock_files: str = ""
    package_patches: str = ""
    test_files: str = ""
    runner_configuration: str = ""  # it decides which tests run, or would be imported in a runner's place
    reports: str = ""
    build_output: str = ""
    cache_folders: str = ""
    cache_files: str = ""
    dependency_folders: str = ""

    # The project's commands.
    # The first of these files that the project has decides its `setup`, which must not change a lock file.
    installers: Mapping[str, str] = {}
    test_command: Callable[[Path], str | None] = lambda _: None
    fallback_test_command: Callable[[Path], str | None] = lambda _: None  # ranks below every `test_command`
    follow: Callable[[Command, ProjectFiles], Iterable[Script | UsedFile]] = lambda _command, _project: ()
    program_configuration: Mapping[str, str] = {}  # programs, and the files that can make them run other code
    runners: Callable[[], Iterable[Runner]] = tuple  # a function, so that their parsers are imported late

    # The user's folders.
    toolchain: Callable[[User], Mapping[Path, str]] = lambda _: {}  # globs for what is read there: never credentials
    stores: Callable[[User], Mapping[Path, str]] = lambda _: {}  # each with the file that marks a project as using it
    writable_caches: str = ""  # folders in the user's cache of which each run needs its own

    # The variables of commands.
    path_variables: str = ""  # kept from the user's shell, and commands may read the paths in them
    kept_variables: str = ""  # kept from the user's shell
    online_variables: str = ""  # passed on to a command that has the whole network
    certificate_variables: str = ""
    saved_variables: Callable[[User], Mapping[str, str]] = lambda _: {}  # from settings that commands cannot read
    cache_variables: Callable[[User, Path], Mapping[str, str]] = lambda _user, _cache: {}
    unattended: Mapping[str, str] = {}  # set for every command
    offline: Mapping[str, str] = {}  # set for a command that reaches no host
    without_packages: Mapping[str, str] = {}  # set for a command that reaches no registry

    # The package registries.
    registries: Mapping[str, Callable[[User], Iterable[Setting]]] = {}  # read if one of these programs is installed
    download_hosts: Mapping[str, str] = {}  # where a public registry sends downloads
