"""Works out what `packages` stands for: the registries' hosts, and the variables and files that lead tools to them."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ....store import events as ev
from ....store.goal.hosts import Host, named_hosts, parse_host
from ...ecosystems.ecosystem import ConfigFile, Setting
from ...ecosystems.table import ECOSYSTEMS, merged
from ...ecosystems.user import User

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"""\?[^\s,|"']*""")  # some registries take a token there


def resolve_registries(env: Mapping[str, str], search_path: str, project: Path | None) -> ev.RegistriesResolved:
    """Reads the user's settings, and the project's if one is given. Credentials are left out."""
    folders = [*reversed(project.parents), project] if project else []
    settings = list(_settings(User(env, folders), search_path))
    files = {each.name: each.text for each in settings if isinstance(each, ConfigFile)}
    variables = {name: value for name, value in settings if name and name not in files}
    words = _words(settings)
    words |= {each.ask_download_host(word) for each in ECOSYSTEMS for word in words}
    paths = {word.removeprefix("file://") for word in words if word.startswith(("/", "file:///"))}
    return ev.RegistriesResolved(tuple(sorted(_hosts(words))), variables, tuple(sorted(paths)), files)


def users_registries() -> list[Host]:
    """The hosts that the user's own settings name. No registry is asked, and no project has a say."""
    settings = _settings(User(os.environ), os.environ.get("PATH", os.defpath))
    return named_hosts(_hosts(_words(settings)))


def _settings(user: User, search_path: str) -> Iterator[Setting | ConfigFile]:
    """What the installed package managers are set to use. None of them is run."""
    for programs, read in merged(each.registries for each in ECOSYSTEMS).items():
        if any(shutil.which(program, path=search_path) for program in programs.split()):
            with suppress(AttributeError, TypeError):  # a file of the wrong shape, which the tool itself will report
                yield from map(_without_credentials, read(user))


def _without_credentials(setting: Setting | ConfigFile) -> Setting | ConfigFile:
    name, value = setting
    public = _QUERY.sub("", _LOGIN.sub("", str(value)))
    return setting._replace(text=public) if isinstance(setting, ConfigFile) else (name, public)


def _words(settings: Iterable[Setting | ConfigFile]) -> set[str]:
    return {word for _, value in settings for word in re.split(r"""[\s,|"']+""", value)}


def _hosts(words: set[str]) -> set[str]:
    hosts = {host for word in words for host in _hosts_in(word)}
    downloads = merged(each.download_hosts for each in ECOSYSTEMS)
    return hosts | {downloads[host] for host in hosts if host in downloads}


def _hosts_in(word: str) -> Iterator[str]:
    url = re.search(r"https?://[^/#*]+", word)
    if url:
        with suppress(ValueError):
            yield str(parse_host(url[0]))
