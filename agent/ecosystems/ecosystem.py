"""What goalkeep needs to know of a language and its tools."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from ...store.parsing.shell import Command, Interpreter, Wrapper
from .project_files import ProjectFiles
from .user import User

# A variable that passes a setting on to commands, and its value. With no variable, the value is only to be reached.
Setting = tuple[str | None, str]
Trick = Literal["equality", "runner", "test"]  # what source code bends, so that a test passes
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


class ConfigFile(NamedTuple):
    """A file that passes settings on, by its path in the commands' configuration folder."""

    name: str
    text: str


class Manifest(NamedTuple):
    """A changed file that may say which dependencies there are."""

    path: str
    before: str
    after: str
    run: Callable[[str], str]  # gives what a shell command prints, when it is run in the file's folder as a check is


class Store(NamedTuple):
    """A folder outside any project in which a tool keeps dependencies. It may not exist yet."""

    path: Path
    manifest: str  # a project that uses it has this file
    is_copied: bool = True  # or else a run that cannot lay an overlay on it starts with an empty one
    settings: Mapping[str, str] = {}  # files in the configuration folder that lead the tool to it


class Checks(NamedTuple):
    """A goal's checks and what they will see, by which to tell whether they would judge the run's own files."""

    scripts: list[list[Command]]
    env: Mapping[str, str]
    project: ProjectFiles
    checkout: Path
    copy: Path
    resolve: Callable[[Path], Path | None]  # where a path of the checkout leads for a check, if anything is there
    see_checkout: bool  # they can read the user's files beside the copy, and those differ from it
    are_confined: bool


class Ecosystem(msgspec.Struct, frozen=True, kw_only=True):
    """A field of type `str` is a list of words. Those for files are gitignore patterns."""

    # The project's files.
    manifests: str = ""  # they say which dependencies there are
    lock_files: str = ""
    package_patches: str = ""
    source_suffixes: str = ""
    test_files: str = ""
    runner_configuration: str = ""  # it decides which tests run, or would be imported in a runner's place
    reports: str = ""
    build_output: str = ""
    movable_build_marks: str = ""  # a folder of builds that holds such a file is still of use at another path
    cache_folders: str = ""
    cache_files: str = ""
    untrusted_caches: str = ""  # removed before checks, since a stale or planted one would change a result

    # The project's dependency folders.
    dependency_folders: str = ""
    dependency_marks: str = ""  # a folder of any name that holds one of these is one too
    hoisted_folders: str = ""  # tools also look for these in every folder above
    program_folders: str = ""  # they go first on PATH
    dependency_caches: str = ""  # what tools made there of the project's own files, which a run starts without
    dependency_scratch: str = ""  # what else changes there with mere use
    installer_records: str = ""  # files there that hold the project's absolute path
    mend_moved_script: Callable[[bytes, bytes], bytes] = lambda script, _folder: script
    has_copied_code: Callable[[Path, Path], bool] = lambda _folder, _project: False  # and not a link to the project
    linked_sources: Callable[[Mapping[str, str]], Iterable[Path]] = lambda _env: ()  # code that installs link to
    variables_for_copy: Callable[[Mapping[str, str], Path], Mapping[str, str]] = lambda _env, _checkout: {}
    check_links: Callable[[Checks], None] = lambda _: None  # raises UserError if they lead to another checkout

    # The project's commands.
    # The first of these files that the project has decides its `setup`, which must not change a lock file.
    installers: Mapping[str, str] = {}
    unlocked_installers: Mapping[str, str] = {}  # if there is none of those, the first whose paths are all there
    not_installed: Callable[[Manifest], Iterable[str]] = lambda _: ()  # what it newly asks for, and the checks lack
    test_command: Callable[[Path], str | None] = lambda _: None
    fallback_test_command: Callable[[Path], str | None] = lambda _: None  # ranks below every `test_command`
    guards: Callable[[Path], Mapping[str, str]] = lambda _: {}  # its linters, formatters and type checkers, by id
    script_endings: str = ""  # of the files that a command can run with no build
    script_runners: str = ""  # programs that are no interpreters, and run the file that is their first operand
    reading_programs: str = ""  # they only read files, and run nothing
    interpreters: Sequence[Interpreter] = ()
    wrappers: Sequence[Wrapper] = ()
    # The linters that get their first settings in a change to a file (its path, before and after) that does no more.
    newly_configured: Callable[[str, str, str], Iterable[str]] = lambda _path, _before, _after: ()
    follow: Callable[[Command, ProjectFiles], Iterable[Script | UsedFile]] = lambda _command, _project: ()
    program_configuration: Mapping[str, str] = {}  # programs, and the files that can make them run other code

    # The user's folders.
    toolchain: Callable[[User], Mapping[Path, str]] = lambda _: {}  # globs for what is read there: never credentials
    installation_marks: str = ""  # beside a folder of programs, one of these marks the root of an installation
    base_programs: Callable[[Path], Path | None] = lambda _: None  # the folder of programs that an environment uses
    stores: Callable[[User], Iterable[Store]] = lambda _: ()
    writable_caches: str = ""  # folders in the user's cache of which each run needs its own

    # The variables of commands.
    path_variables: str = ""  # kept from the user's shell, and commands may read the paths in them
    kept_variables: str = ""  # kept from the user's shell
    online_variables: str = ""  # passed on to a command that has the whole network
    certificate_variables: str = ""
    saved_variables: Callable[[User], Mapping[str, str]] = lambda _: {}  # from settings that commands cannot read
    folder_variables: Callable[[User, Path], Mapping[str, str]] = lambda _user, _cache: {}
    build_folder_variables: str = ""  # each names a folder outside the project for a build's intermediate files
    unattended: Mapping[str, str] = {}  # set for every command
    thorough: Mapping[str, str] = {}  # set for a `tests` check, so that every test runs and none is replayed
    offline: Mapping[str, str] = {}  # set for a command that reaches no host
    without_packages: Mapping[str, str] = {}  # set for a command that reaches no registry

    # Regular expressions for its code.
    import_code: Sequence[str] = ()  # a statement, with the groups `module` and `names`
    equality_code: Sequence[str] = ()  # it decides what a comparison gives
    runner_code: Sequence[str] = ()  # it reaches for the test runner or its callers
    silencing_code: Sequence[str] = ()  # it keeps a linter or a type checker quiet
    disabling_code: Sequence[str] = ()  # added to a test, it can switch that off. Case does not count.
    test_definitions: Sequence[str] = ()  # the start of a line that replaces an earlier test if it is repeated
    inline_tests: Sequence[str] = ()  # the whole of the tests or examples in a source file

    # How one of its source files can bend a test.
    tricks: Callable[[str, str], Iterable[tuple[Trick, str]]] = lambda _text, _at_the_start: ()  # each with its code
    tests_in_source: str = "(?!)"  # a regular expression, as `assertion` is
    assertion: str = "(?!)"
    marks_its_tests: bool = False  # so those count even if no runner named them, as when the build failed

    # Regular expressions for what tools print.
    missing_script_messages: Sequence[str] = ()  # an interpreter cannot open its script, and does not exit 127
    crash_messages: Sequence[str] = ()  # a program ended on an error that nothing handled
    offline_messages: Sequence[str] = ()  # a package had to be downloaded, and the tool was told not to
    missing_program_endings: Sequence[str] = ()  # the last lines, where the shell's exit code of 127 is lost

    # The package registries.
    registries: Mapping[str, Callable[[User], Iterable[Setting | ConfigFile]]] = {}  # by the programs that use them
    download_hosts: Mapping[str, str] = {}  # where a public registry sends downloads
    relayed_hosts: str = ""  # these send downloads to a host that anyone can use, so the proxy fetches for commands
    ask_download_host: Callable[[str], str] = lambda _url: ""  # where only the registry at this address can say
    config_variables: Mapping[str, str] = {}  # configuration files, and the variable that leads tools to each
