"""Tells which files in a folder of the user's are secrets."""

import os
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...store.git import Git, folders_up_to_repository
from ..paths import PathPatterns, folders_of
from .path_classes import CACHE_FOLDERS, has_credentials_name, is_dot_env

DENY_LISTS = (".claude/settings.json", ".claude/settings.local.json")
LARGEST_KEY = 64 << 10  # bytes
MOST_ENTRIES = 300_000  # that `search` looks at in one folder, those nearest its top first
MOST_OPENED = 2_000  # of those, only to see how they begin

_PRIVATE_KEY = rb"----[- ]BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-|AGE-SECRET-KEY-"
# A key file may begin with a byte order mark, comments, a curve's parameters, or what `openssl pkcs12` says of it.
_PREAMBLE = rb"\xef\xbb\xbf|\s|#[^\n]*\n|Bag Attributes[^\0]*?\n(?=-----)|-+BEGIN EC PARAMETERS-+[^-]*-+END[^\n]*"
_BEGINS_AS_KEY = re.compile(rb"(?:%s)*+(?:%s)" % (_PREAMBLE, _PRIVATE_KEY))
_SERVICE_ACCOUNT = re.compile(rb'\s*\{\s*"type"\s*:\s*"(service_account|authorized_user)"')
_PUBLIC = re.compile(rb"-----BEGIN [A-Z0-9 ]*(CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)")
# The settings are not parsed as JSON, so that a stray comma does not lift what they deny.
_DENY_LIST = re.compile(r'"deny"\s*:\s*\[((?:"(?:\\.|[^"\\])*"|[^\]"])*)')
_DENIED_READ = re.compile(r'"Read\(\s*([^"]+?)\s*\)"')


class SecretFinder:
    """Paths are from its root. It remembers what git tracks and what is denied, so make a new one to look afresh."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._tracked: dict[Path, frozenset[str]] = {}  # by the folder in which git was asked
        self._denied: dict[str, list[tuple[str, PathPatterns]]] = {}

    def is_secret(self, path: str, *, by_name: bool = False) -> bool:
        """Whether a file is a secret. With `by_name`, one that has no credential's name is not opened."""
        if is_dot_env(path.rpartition("/")[2]) or self.is_denied(path):
            return True
        if has_credentials_name(path):
            return not self.is_tracked(path) and not _is_only_public(self._root / path)
        if by_name or path in self._tracked.get(self._root, ()):
            return False
        return _begins_as_key(f"{self._root}/{path}") and not self.is_tracked(path)

    def secrets_among(self, paths: Iterable[str]) -> Iterator[str]:
        """For many files. It asks git first, so that none of those that it tracks is opened."""
        self.tracked_in(self._root)
        return filter(self.is_secret, paths)

    def is_denied(self, path: str) -> bool:
        """Whether the project's settings for Claude Code forbid it to read this path."""
        whole = f"{self._root}/{path}"
        rules = self._rules_in(path.rpartition("/")[0])
        return any(whole.startswith(base) and patterns.matches(whole.removeprefix(base)) for base, patterns in rules)

    def is_tracked(self, path: str) -> bool:
        """It asks the nearest repository, which may be a submodule."""
        above = [self._root / folder for folder in reversed(folders_of(path))]
        top = next((folder for folder in above if folder in self._tracked or _is_repository(folder)), self._root)
        return f"{self._root}/{path}".removeprefix(f"{top}/") in self.tracked_in(top)

    def tracked_in(self, folder: Path) -> frozenset[str]:
        """The paths that git tracks, from this folder."""
        if folder not in self._tracked:
            self._tracked[folder] = Git(folder).tracked()
        return self._tracked[folder]

    def search(self, top: str, *, is_installed: bool = False, most: int = MOST_ENTRIES) -> Iterator[str]:
        """The secrets at or below a path that no snapshot holds. A folder that is denied whole stands for its files.

        With `is_installed` it is a dependency folder, where only `.env` files and private keys count. A rule against
        reading there only saves tokens, and a name such as `credentials.json` is a package's own data.
        """
        is_secret = self._is_installed_secret if is_installed else self.is_secret
        if (self._root / top).is_file():
            yield from filter(is_secret, [top])
            return
        waiting = deque([top])
        seen = 0
        while waiting and seen < most:
            folder = waiting.popleft()
            if not is_installed and self.is_denied(f"{folder}/\1"):  # a name that only a wildcard matches
                yield folder
                continue
            for entry in _listing(f"{self._root}/{folder}"):
                seen += 1
                path = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    if entry.name != ".git" and entry.name not in CACHE_FOLDERS:
                        waiting.append(path)
                elif entry.is_file(follow_symlinks=False) and is_secret(path, by_name=seen > MOST_OPENED):
                    yield path

    def _is_installed_secret(self, path: str, *, by_name: bool = True) -> bool:
        name = path.rpartition("/")[2]
        if is_dot_env(name):
            return True
        if not has_credentials_name(name):
            return False
        return bool(re.search(_PRIVATE_KEY + rb"|_authToken\s*=\s*[^$\s]", _head(f"{self._root}/{path}", LARGEST_KEY)))

    def _rules_in(self, folder: str) -> list[tuple[str, PathPatterns]]:
        """The rules that hold in a folder, each with the absolute path that its patterns start from."""
        if folder not in self._denied:
            if folder:
                rules = [*self._rules_in(folder.rpartition("/")[0]), *_denied_by(self._root / folder)]
            else:
                rules = [rule for above in folders_up_to_repository(self._root) for rule in _denied_by(above)]
            self._denied[folder] = rules
        return self._denied[folder]


def files_with_secrets(checkout: Path, names: Collection[str]) -> tuple[str, ...]:
    """The files in the project that have these names, or that symlinks with these names lead to."""
    files = {Path(os.path.realpath(checkout / name)) for name in names}
    inside = [file for file in files if file.is_relative_to(checkout) and file.exists() and not file.is_dir()]
    return tuple(sorted(str(file.relative_to(checkout)) for file in inside))


def _denied_by(folder: Path) -> Iterator[tuple[str, PathPatterns]]:
    for name in DENY_LISTS:
        text = _head(f"{folder}/{name}", 1 << 20).decode(errors="replace")
        for pattern in _DENIED_READ.findall(" ".join(_DENY_LIST.findall(text))):
            if pattern.startswith("//"):
                yield "/", PathPatterns([pattern[1:]])
            elif pattern.startswith("~/"):
                yield f"{Path.home().resolve()}/", PathPatterns([pattern[1:]])
            else:
                yield f"{folder}/", PathPatterns([re.sub(r"^\./", "/", pattern)])


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(f"{folder}/.git")


def _begins_as_key(file: str) -> bool:
    head = _head(file, 2_000)
    return bool(_BEGINS_AS_KEY.match(head) or _SERVICE_ACCOUNT.match(head))


def _is_only_public(file: Path) -> bool:
    """Whether a file named as keys are has only certificates or public keys in it."""
    text = _head(str(file), 4 << 20) if file.suffix.lower() in (".pem", ".key") else b""
    return bool(_PUBLIC.search(text)) and not re.search(_PRIVATE_KEY, text)


def _head(file: str, size: int) -> bytes:
    with suppress(OSError):
        if os.path.isfile(file):  # noqa: PTH113 (a Path for each of many files is slow)
            with open(file, "rb", buffering=0) as opened:  # noqa: PTH123
                return opened.read(size)
    return b""


def _listing(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(islice(entries, MOST_ENTRIES))
    return []
