"""Works out what `packages` stands for: the registries' hosts, and the variables and files that lead tools to them."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ....store import events as ev
from ....store.goal.hosts import parse_host
from ...ecosystems.ecosystem import Setting
from ...ecosystems.table import ECOSYSTEMS, merged
from ...ecosystems.user import User

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"\?[^\s,|]*")  # some registries take a token there


def resolve_registries(env: Mapping[str, str], search_path: str, project: Path | None) -> ev.RegistriesResolved:
    """Reads the user's settings, and the project's if one is given. Credentials are left out."""
    folders = [*reversed(project.parents), project] if project else []
    variables: dict[str, str] = {}
    words: list[str] = []
    for name, value in _settings(User(env, folders), search_path):
        public = _QUERY.sub("", _LOGIN.sub("", value))
        words += re.split(r"[\s,|]+", public)
        if name:
            variables[name] = public
    hosts = {host for word in words for host in _hosts_in(word)}
    downloads = merged(each.download_hosts for each in ECOSYSTEMS)
    hosts |= {downloads[host] for host in hosts if host in downloads}
    paths = {word.removeprefix("file://") for word in words if word.startswith(("/", "file:///"))}
    return ev.RegistriesResolved(tuple(sorted(hosts)), variables, tuple(sorted(paths)))


def _settings(user: User, search_path: str) -> Iterator[Setting]:
    """What the installed package managers are set to use. None of them is run."""
    for programs, read in merged(each.registries for each in ECOSYSTEMS).items():
        if any(shutil.which(program, path=search_path) for program in programs.split()):
            with suppress(AttributeError, TypeError):  # a file of the wrong shape, which the tool itself will report
                yield from ((name, str(value)) for name, value in read(user))


def _hosts_in(word: str) -> Iterator[str]:
    url = re.search(r"https?://[^/#*]+", word)
    if url:
        with suppress(ValueError):
            yield str(parse_host(url[0]))
