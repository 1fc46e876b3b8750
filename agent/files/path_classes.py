"""Tells tests, configuration, manifests, caches and secrets from other files, by their names."""

import re
from collections.abc import Iterable

from ..ecosystems.table import ECOSYSTEMS, words
from ..paths import PathPatterns


def named(lists: Iterable[str]) -> PathPatterns:
    """The patterns in one list of each ecosystem."""
    return PathPatterns(words(lists))


DEPENDENCY_FOLDERS = frozenset(words(each.dependency_folders for each in ECOSYSTEMS))
DEPENDENCY_MARKS = words(each.dependency_marks for each in ECOSYSTEMS)
UNTRUSTED_CACHES = words(each.untrusted_caches for each in ECOSYSTEMS)
CACHE_FOLDERS = frozenset(words(each.cache_folders for each in ECOSYSTEMS))
CACHE_FILES = frozenset(words(each.cache_files for each in ECOSYSTEMS))
# These count as a check's output only once a check writes them. Build output must also be ignored by git.
REPORTS = named(each.reports for each in ECOSYSTEMS)
BUILD_OUTPUT = named(each.build_output for each in ECOSYSTEMS)
MOVABLE_BUILD_MARKS = words(each.movable_build_marks for each in ECOSYSTEMS)
TEST_FILES = named(each.test_files for each in ECOSYSTEMS)
RUNNER_CONFIGURATION = named(each.runner_configuration for each in ECOSYSTEMS)
LOCK_FILES = named(each.lock_files for each in ECOSYSTEMS)
SETUP_INPUTS = named(f"{each.manifests} {each.lock_files} {each.package_patches}" for each in ECOSYSTEMS)

_EXAMPLE = re.compile(r"(^|[._-])(example|sample|template|dist)\b")
_SHARED_SETTINGS = (".env.test", ".env.ci", ".env.development", ".env.defaults")  # projects commit these on purpose
_COPY = re.compile(r"(\.(bak|backup|old|orig|save|local)|~)+$")
_CREDENTIAL = re.compile(
    r""".*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|env|secrets?|tfvars(\.json)?|tfstate)
    | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | [._]netrc | kubeconfig | \.dev\.vars | \.my\.cnf | \.vault[-_](token|pass.*)
    | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|s3cfg|boto|terraformrc|yarnrc(\.yml)?)
    | pip\.(conf|ini)
    | \.?api[-_]?keys?(\.txt)? | \.token | \.dockerconfigjson
    | \.?credentials | (.*[._-])?(credentials|secrets?)\.(json|ya?ml|toml|ini|csv|txt|properties|sh)
    | (client_secret.*|service[-_]?account.*|auth|token|local\.settings)\.json""",
    re.VERBOSE | re.DOTALL,
)


def is_setup_input(path: str) -> bool:
    """Whether a change to this file can change what `setup` installs."""
    return SETUP_INPUTS.matches(path)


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
    return bool(_CREDENTIAL.fullmatch(_COPY.sub("", name))) and not _EXAMPLE.search(name)
