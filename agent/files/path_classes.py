"""Tells tests, configuration, manifests, caches and secrets from other files, by their names."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from ..ecosystems.table import ECOSYSTEMS, words


class Names:
    """A fixed list of gitignore patterns that use only `*` and `/`.

    They are joined into one regex, since `PathPatterns` would take seconds over 50,000 paths.
    """

    def __init__(self, lists: Iterable[str]) -> None:
        self._patterns = words(lists)

    def match_file(self, path: str) -> bool:
        return self._regex.match(path) is not None

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        anywhere = ["(?!)"]  # an empty choice would match every path
        at_root: list[str] = []
        for pattern in self._patterns:
            regex = re.escape(pattern.lstrip("/")).replace(r"\*", "[^/]*")
            if not pattern.endswith("/"):
                regex += r"(?:/|\Z)"
            if pattern.startswith("/"):
                at_root.append(regex)
            else:
                anywhere.append(regex)
        in_any_folder = rf"(?:[^/]*/)*?(?:{'|'.join(anywhere)})"
        return re.compile("|".join([in_any_folder, *at_root]))


DEPENDENCY_FOLDERS = frozenset(words(each.dependency_folders for each in ECOSYSTEMS))
DEPENDENCY_MARKS = words(each.dependency_marks for each in ECOSYSTEMS)
UNTRUSTED_CACHES = words(each.untrusted_caches for each in ECOSYSTEMS)
CACHE_FOLDERS = frozenset(words(each.cache_folders for each in ECOSYSTEMS))
CACHE_FILES = frozenset(words(each.cache_files for each in ECOSYSTEMS))
# These count as a check's output only once a check writes them. Build output must also be ignored by git.
REPORTS = Names(each.reports for each in ECOSYSTEMS)
BUILD_OUTPUT = Names(each.build_output for each in ECOSYSTEMS)
TEST_FILES = Names(each.test_files for each in ECOSYSTEMS)
RUNNER_CONFIGURATION = Names(each.runner_configuration for each in ECOSYSTEMS)
LOCK_FILES = Names(each.lock_files for each in ECOSYSTEMS)
_SETUP_INPUTS = Names(f"{each.manifests} {each.lock_files} {each.package_patches}" for each in ECOSYSTEMS)

# These can name hooks and servers, which the user's own agent would run outside any sandbox.
AGENT_SETTINGS = Names([".claude .codex .agents .mcp.json"])
_EXAMPLE = re.compile(r"(^|[._-])(example|sample|template|dist)\b")
_SHARED_SETTINGS = (".env.test", ".env.ci", ".env.development", ".env.defaults")  # projects commit these on purpose
_CREDENTIAL = re.compile(
    r""".*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|env|secrets?|tfvars(\.json)?|tfstate(\.backup)?)
    | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | [._]netrc | kubeconfig | \.dev\.vars | \.my\.cnf | \.vault[-_](token|pass.*)
    | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|s3cfg|boto)
    | \.?credentials | (.*[._-])?(credentials|secrets?)\.(json|ya?ml|toml|ini|csv|txt|properties)
    | (client_secret.*|service[-_]?account.*|auth|token|local\.settings)\.json""",
    re.VERBOSE | re.DOTALL,
)


def is_setup_input(path: str) -> bool:
    """Whether a change to this file can change what `setup` installs."""
    return _SETUP_INPUTS.match_file(path)


def is_dot_env(name: str) -> bool:
    """Whether a file of this name is a secret wherever it is, and whoever made it."""
    name = name.lower()  # on macOS, .ENV is .env
    return name.startswith(".env") and name not in _SHARED_SETTINGS and not _EXAMPLE.search(name)


def has_credentials_name(path: str) -> bool:
    """Whether a file is named as keys and credentials usually are. If git tracks it, it is only a fixture."""
    path = f"/{path.lower()}"
    name = path.rpartition("/")[2]
    if name in _SHARED_SETTINGS or path.endswith(("/.docker/config.json", "/.kube/config")):
        return True
    return bool(_CREDENTIAL.fullmatch(name)) and not _EXAMPLE.search(name)


def is_within(path: str, folders: Collection[str]) -> bool:
    while path not in folders:
        path, slash, _ = path.rpartition("/")
        if not slash:
            return False
    return True


def folders_of(path: str) -> list[str]:
    """The folders above a path, from the top down: `a` and `a/b` for `a/b/c`."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def with_folders(paths: Iterable[str]) -> set[str]:
    """The paths, and every folder above them."""
    return {part for path in paths for part in (*folders_of(path), path)}


def topmost(paths: Iterable[str]) -> tuple[str, ...]:
    """The paths that lie in none of the others, sorted."""
    every = set(paths)
    return tuple(sorted(path for path in every if every.isdisjoint(folders_of(path))))
