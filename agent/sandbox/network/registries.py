"""Works out what `packages` stands for: the registries' hosts, and the variables and files that lead tools to them."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ....store import events as ev
from ....store.goal.hosts import parse_host
from .package_managers import PACKAGE_MANAGERS, Setting, User

# The hosts that the public registries send downloads to.
_DOWNLOAD_HOSTS = {
    "pypi.org:443": "files.pythonhosted.org:443",
    "test.pypi.org:443": "test-files.pythonhosted.org:443",
    "registry.yarnpkg.com:443": "registry.npmjs.org:443",
    "index.crates.io:443": "static.crates.io:443",
    "proxy.golang.org:443": "storage.googleapis.com:443",
}
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"\?[^\s,|]*")  # some registries take a token there


def resolve_registries(env: Mapping[str, str], search_path: str, project: Path | None) -> ev.RegistriesResolved:
    """Reads the user's settings, and the project's if one is given. Credentials are left out."""
    folders = [*reversed(project.parents), project] if project else []
    found = _settings(User(env, folders), search_path)
    settings = [(name, _QUERY.sub("", _LOGIN.sub("", value))) for name, value in found]
    words = [word for _, value in settings for word in re.split(r"[\s,|]+", value)]
    hosts = {host for word in words for host in _hosts_in(word)}
    hosts |= {_DOWNLOAD_HOSTS[host] for host in hosts & _DOWNLOAD_HOSTS.keys()}
    paths = {path for word in words if (path := word.removeprefix("file://")).startswith("/")}
    variables = {name: value for name, value in settings if name}
    return ev.RegistriesResolved(tuple(sorted(hosts)), variables, tuple(sorted(paths)))


def _settings(user: User, search_path: str) -> Iterator[Setting]:
    for programs, read in PACKAGE_MANAGERS.items():
        if any(shutil.which(program, path=search_path) for program in programs):
            with suppress(AttributeError, TypeError):  # a file of the wrong shape, which the tool itself will report
                yield from ((name, str(value)) for name, value in read(user))


def _hosts_in(word: str) -> Iterator[str]:
    if url := re.search(r"https?://[^/#*]+", word):
        with suppress(ValueError):
            yield str(parse_host(url[0]))
