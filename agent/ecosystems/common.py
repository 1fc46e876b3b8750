"""What belongs to no one language: make, other build tools, and the languages that have no file of their own."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ...store.parsing.shell import Command, Interpreter, Wrapper
from .ecosystem import Ecosystem, Script, UsedFile
from .project_files import ProjectFiles
from .user import read_text

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = r"(?m)^(?:export |override )?([\w.]+)[ \t]*[:?]*=(.*?)(?:#.*)?$"
_RULE = r"""(?mx)
    ^([\w.$%][^:=\#\n]*) ::?(?![:=]) ([^;\#\n]*) (?:;(.*)|\#.*)? \n  # targets, prerequisites, and a recipe on that line
    ((?: (?: \t.* | \#.* | (?:ifn?eq|ifn?def|else|endif)\b.* )? \n )*)  # the recipe, among comments and conditions
"""
_TASK_FILES = {"just": "justfile Justfile .justfile", "task": "Taskfile.yml Taskfile.yaml taskfile.yml taskfile.yaml"}
_TASK = r"(?m)^(?=( *)@?(?P<name>[\w:-]+)(?: [^:\n]*)?:(?!=)(?P<body>.*(?:\n(?:\1[ \t].*)?$)*))"


class _Rule(NamedTuple):
    targets: list[str]
    prerequisites: list[str]
    recipe: list[str]


class _Makefile:
    """Reads rules and plain variables. Both sides of a condition count."""

    def __init__(self, text: str, overrides: dict[str, str]) -> None:
        text = text.replace("\r\n", "\n").replace("\\\n", " ") + "\n"
        self._is_one_shell = ".ONESHELL" in text
        self._variables: dict[str, str] = {"MAKE": "make", "CURDIR": "$PWD", "PWD": "$PWD"}
        self._variables |= dict(re.findall(_ASSIGNMENT, text)) | overrides
        self.rules = [self._rule(*parts) for parts in re.findall(_RULE, text)]

    @property
    def targets(self) -> list[str]:
        return [target for rule in self.rules for target in rule.targets if not re.match(r"\.\w|.*%", target)]

    def scripts(self, targets: list[str]) -> Iterator[str]:
        """What is run to make these targets, or the default one. Each script gets a shell of its own."""
        wanted = targets or self._expand("$(.DEFAULT_GOAL)").split() or self.targets[:1]
        for target in wanted:  # grows as prerequisites are found
            for rule in self.rules:
                if any(fnmatchcase(target, name.replace("%", "?*")) for name in rule.targets if name != "%"):
                    wanted += [name for name in rule.prerequisites if name not in wanted]
                    yield from rule.recipe

    def _rule(self, targets: str, prerequisites: str, first_line: str, body: str) -> _Rule:
        lines = [first_line, *re.findall(r"(?m)^\t(.*)", body)]
        needed = self._expand(prerequisites).split()
        recipe = [self._expand(line).lstrip(" \t@+-") for line in lines if line]
        recipe = [line.replace("$<", "".join(needed[:1])).replace("$^", " ".join(needed)) for line in recipe]
        if self._is_one_shell:
            recipe = ["\n".join(recipe)]
        return _Rule(self._expand(targets).split(), needed, recipe)

    def _expand(self, text: str, within: tuple[str, ...] = ()) -> str:
        def value(reference: re.Match[str]) -> str:
            name = reference[1]
            if not name:
                return "$"
            if name in within:
                return ""
            known = self._variables.get(name, "")
            if re.fullmatch("PY(THON)?3?", name) and (not known or "$(shell" in known):
                return "python"
            return self._expand(known, (*within, name)).strip()

        return re.sub(r"\$\$|\$[({]([\w.]+)[)}]", value, text).replace("$(shell ", "$(")


def _follow(command: Command, project: ProjectFiles) -> Iterator[Script | UsedFile]:
    if command.runs("g?make"):
        yield from _follow_make(command, project)
    elif command.name in _TASK_FILES:
        yield from _follow_tasks(command, project)
    elif command.runs("pre-commit"):
        yield UsedFile(project.relative(command.folder, ".pre-commit-config.yaml"), "makefile")
    elif command.runs("eval"):
        yield Script(" ".join(command.arguments), command.folder)
    elif command.runs("mise|op|doppler|dotenvx|infisical") and "--" in command.arguments:
        yield Script(shlex.join(command.arguments[command.arguments.index("--") + 1 :]), command.folder)


def _follow_tasks(command: Command, project: ProjectFiles) -> Iterator[Script | UsedFile]:
    """A task is the indented block under its name. Any other task that it mentions is taken to run too."""
    for name in _TASK_FILES[command.name].split():
        path = project.relative(command.folder, name)
        tasks = {found["name"]: found["body"] for found in re.finditer(_TASK, project.text(path).replace("\r", ""))}
        if tasks:
            yield UsedFile(path, "makefile")
        wanted = command.operands or ["default", *list(tasks)[:1]]
        for task in wanted:  # grows as others are mentioned
            body = tasks.get(task, "")
            wanted += sorted(tasks.keys() & set(re.findall(r"[\w:-]+", body)) - set(wanted))
            yield Script(re.sub(r"(?m)^[ \t@-]*(cmds?: )?", "", body.partition("\n")[2]), command.folder, path)


def _follow_make(command: Command, project: ProjectFiles) -> Iterator[Script | UsedFile]:
    command = command._replace(arguments=[re.sub(r"^(-[Cf])(?=[^=])", r"\1=", word) for word in command.arguments])
    folders = command.values("-C|--directory")
    named = command.values("-f|--file|--makefile")
    folder = posixpath.join(command.folder, *folders)
    operands = [word for word in command.operands if word not in (*folders, *named) and not word.isdigit()]
    overrides = dict(word.split("=", 1) for word in operands if "=" in word)
    targets = [word for word in operands if "=" not in word]
    for name in named or _MAKEFILES:
        path = project.relative(folder, name)
        text = project.read(path)
        if text is None:
            continue
        yield UsedFile(path, "makefile")
        for included in " ".join(re.findall(r"(?m)^[-s]?include (.+)", text)).split():
            text += "\n" + project.text(project.relative(folder, included))
        for script in _Makefile(text, overrides).scripts(list(targets)):
            yield Script(script, folder, path)


def _make_command(root: Path) -> str | None:
    text = "\n".join(read_text(root / name) for name in _MAKEFILES)
    targets = _Makefile(text, {}).targets
    return next((f"make {name}" for name in ("test", "tests", "check") if name in targets), None)


COMMON = Ecosystem(
    manifests="Gemfile composer.json pom.xml build.gradle* CMakeLists.txt meson.build",
    lock_files="Gemfile.lock composer.lock",
    source_suffixes=".rb .java .kt .cs .php .exs .c .cc .cpp .sh .bats",
    test_files="""
        test/ tests/ /spec/ testdata/ __snapshots__/ *.snap *.test.* *.spec.* *.golden *.approved.*
        *_spec.rb *_test.rb test_*.rb *Test.java *Tests.java *Test.kt *Tests.cs *Test.php *_test.exs
        *.bats test_*.sh *_test.sh test_*.c *_test.c test_*.cpp *_test.cpp *_test.cc
    """,
    runner_configuration="""
        Makefile makefile GNUmakefile *.mk justfile Justfile pom.xml build.gradle* settings.gradle*
        CMakeLists.txt CMakePresets.json CTestConfig.cmake CTestCustom.cmake meson.build
        Rakefile .rspec phpunit.xml*
    """,
    reports="""
        coverage.xml coverage.json coverage.lcov lcov.info clover.xml **/coverage/*.html **/coverage/*/*.html
        junit.xml junit-*.xml test-results test-results.xml test-reports
    """,
    build_output="build _build .build builddir cmake-build-* dist out coverage reports logs *.log",
    cache_folders=".gradle",
    cache_files=".DS_Store",
    fallback_test_command=_make_command,  # a runner comes first, since it can name each test
    follow=_follow,
    program_configuration={"just": "justfile Justfile", "rake": "Rakefile"},
    toolchain=lambda user: {
        user.home: ".asdf .tool-versions .local/lib .m2/repository",
        user.data: "mise/installs",
        user.config: "git/ignore git/attributes",
    },
    installation_marks="versions installs libexec lib",
    writable_caches="ccache sccache",
    path_variables="JAVA_HOME LD_LIBRARY_PATH ASDF_DATA_DIR DEVELOPER_DIR",
    kept_variables="HOME USER LANG LC_ALL TZ XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME CC CXX",
    online_variables="HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY",
    certificate_variables="SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE GIT_SSL_CAINFO",
    unattended={
        "CI": "1",
        "NO_COLOR": "1",
        "TERM": "dumb",
        "PAGER": "cat",
        "EDITOR": "false",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_OPTIONAL_LOCKS": "0",
    },
    missing_program_endings=[r".*\nmake.*\*\*\* .*Error 127"],
    wrappers=[Wrapper("bundle|stdbuf|setsid"), Wrapper("conda|mamba|micromamba", "--name", "-[np]")],
    script_endings=".sh .bash .rb .pl",
    reading_programs="cat grep egrep rg test [ ls head tail wc jq echo true",
    interpreters=[
        Interpreter(r"perl[\d.]*|ruby[\d.]*", r"-[A-Za-z]*[eE]", r"-[Ir]"),
        Interpreter(r"php[\d.]*", r"-[rBRE]|--run", r"-[cd]"),
        Interpreter(r"lua[\d.]*|luajit|Rscript|julia|elixir|osascript", r"-[eE]|--eval", r"-l"),
        Interpreter(r"pwsh|powershell", r"(?i:-c|-command)", r"(?i:-executionpolicy)"),
        Interpreter(r"[gm]?awk", r"-e|--source", r"-[vF]"),
    ],
    # A marker, an early way out, a swallowed failure or a block comment.
    disabling_code=[r"skip|@(ignore|disabled)|\bexit\b|^\s*(return\b|/\*)|\bcatch\b"],
    runner_code=[r"(?i:goalkeep_\w+)"],
    missing_script_messages=[": 0: cannot open ", "^Can't open perl script"],
    crash_messages=[r"\.rb:\d+:in "],
)
