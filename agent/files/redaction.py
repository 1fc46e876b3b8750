"""Takes the values of a project's secrets out of a text that is on its way to a model or the log."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from ...store.errors import UserError
from ...store.git import Git, split_fields
from ...store.goal.contract import Goal
from ...store.text import REDACTED
from .path_classes import is_dot_env
from .project import Project
from .secrets import SecretFinder

SHORTEST = 8  # characters
MOST_FILES = 200  # of the project's secrets
MOST_BYTES = 64 << 10  # of each
MOST_ENTRIES_OUTSIDE = 20_000  # that are searched for secrets in a folder that the goal lets commands read
MOST_COMMITS = 2_000  # that are searched for their earlier versions

_SETTING = re.compile(r"""(?P<name>[^\s=]*?[\w"'])\s*(?:=(?!=|$)|:\s)\s*(?P<value>.*)""")
_BEFORE_A_SETTING = re.compile(r"^[#; ]*((export|set|declare -x|-)\s+)?")
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|`[^`]*`""")
_PASSWORD = re.compile(
    r"://[^\s/:]*:([^\s/]+)@"  # in a URL
    r"|://([^\s/:@]{20,})@"  # a token in the place of its user
    r"|(?:password|passwd|pwd|token|secret|key|sig)=([^\s&;\"']+)"  # in a query or a connection string
    r"|\bpassword[ \t]+([^\s=:]\S*)"  # in .netrc
    r"|^[^\s:]+:(?:\d+|\*):[^\s:]+:[^\s:]+:(\S+)",  # in .pgpass
    re.IGNORECASE | re.MULTILINE,
)
_CREDENTIAL_NAME = re.compile(r"(?i)pass|secret|token|key|auth|credential|pin\b")
# To hide these would garble ordinary text, and they open nothing.
_EVERYDAY = re.compile(
    r"(?i)development|production|postgres(ql)?|password|changeme|disabled|\$\{?\w+\}?"
    r"|(\w+://)?(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?(/[a-z/]{0,12}\d?)?"
)


class Redactor:
    """Call it with a text. It follows the secrets as they change, and goes on hiding a value that was replaced."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._goal: Goal | None = None
        self._goal_text = ""  # a value that stands in it is no secret
        self._values: list[str] = []  # the longest first
        self._versions: dict[Path, object] = {}  # of the files that were read
        self._is_ordinary: dict[str, bool] = {}
        self._has_read_history = False

    @property
    def has_values(self) -> bool:
        return bool(self._values)

    def __call__(self, text: str) -> str:
        for value in self._values:
            if value in text and value not in self._goal_text and not self._is_in_ordinary_use(value):
                text = text.replace(value, REDACTED)
        return text

    def follow(self, goal: Goal) -> None:
        """Hides the credentials that a goal lets commands see, and no value that the goal itself spells out."""
        if goal is self._goal:
            return
        self._goal = goal
        self._goal_text = repr(goal)
        for name in goal.allow.env:
            value = os.environ.get(name, "")
            self._add([value] if _CREDENTIAL_NAME.search(name) else _passwords_in(value))
        granted = [path for each in (*goal.checks, *goal.tools) for path in each.reads]
        for path in map(Path, (*goal.allow.read, *granted)):
            if not path.is_relative_to(self.project.checkout):
                found = SecretFinder(path.parent).search(path.name, most=MOST_ENTRIES_OUTSIDE)
                self.read(path.parent / name for name in islice(found, MOST_FILES))

    def refresh(self) -> None:
        """Reads the secrets that are new or have changed."""
        project = self.project
        names = sorted(project.layout.secrets, key=lambda name: not is_dot_env(Path(name).name))[:MOST_FILES]
        self.read(project.checkout / name for name in names)
        if not self._has_read_history:
            self._has_read_history = True
            with suppress(UserError):
                for name, data in _committed(project.git, names) if project.git else ():
                    self._add(values_in(data, is_settings=is_dot_env(Path(name).name)))

    def read(self, files: Iterable[Path]) -> None:
        """Hides the values in these files too."""
        for file in files:
            with suppress(OSError):
                status = file.stat()
                version = (status.st_ctime_ns, status.st_size)
                if self._versions.get(file) != version and file.is_file():  # a secret store may serve it by a pipe
                    self._versions[file] = version
                    with file.open("rb") as opened:
                        self._add(values_in(opened.read(MOST_BYTES), is_settings=is_dot_env(file.name)))

    def _add(self, values: Iterable[str]) -> None:
        new = {value for value in values if len(value) >= SHORTEST and not _EVERYDAY.fullmatch(value)}
        if new:
            in_json = {json.dumps(value)[1:-1] for value in new}
            self._values = sorted({*self._values, *new, *in_json}, key=lambda value: (-len(value), value))

    def _is_in_ordinary_use(self, value: str) -> bool:
        """Whether it names a file, or a starting file that git tracks holds it. Few values are ever asked about."""
        project = self.project
        if value not in self._is_ordinary and project.start:
            is_path = "/" in value and os.path.exists(project.checkout / value)  # noqa: PTH110 (Path's can raise)
            with suppress(UserError):
                self._is_ordinary[value] = is_path or self._is_in_tracked_file(value)
        return self._is_ordinary.get(value, False)

    def _is_in_tracked_file(self, value: str) -> bool:
        project = self.project
        start = project.whole(project.start)
        store = Git(project.snapshots.folder, {"GIT_DIR": str(project.snapshots.folder)})
        found = store.attempt("grep", "-I", "-l", "-z", "-F", "-f", "-", start, stdin=value.encode())
        paths = [field.removeprefix(f"{start}:") for field in split_fields(found.stdout)]
        return any(map(SecretFinder(project.checkout).is_tracked, paths))


def values_in(data: bytes, *, is_settings: bool) -> Iterator[str]:
    """What a secret holds: the values of its settings, the passwords inside those, and its other lines whole."""
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = data.decode(encoding, errors="replace")
    if "\0" in text:
        return
    yield from _passwords_in(text)
    for line in map(str.strip, text.splitlines()):
        setting = _SETTING.fullmatch(_BEFORE_A_SETTING.sub("", line))
        if line.startswith(("{", "[")):
            yield from _values_in_json(line)
        elif setting:
            yield from _values_of(setting["name"], setting["value"])
            if 0 < len(setting["value"].strip("\"'")) < SHORTEST and _CREDENTIAL_NAME.search(setting["name"]):
                yield line  # too short to be hidden everywhere, but it can be beside its name
        elif not line.startswith(("#", ";", "-----", "<")) and not (is_settings and " " in line):
            yield line.strip("\"',")


def _values_of(name: str, written: str) -> Iterator[str]:
    quoted = _QUOTED.match(written)
    value = quoted[0][1:-1] if quoted else re.split(r"\s#", written)[0].strip(" \t\"'")
    yield from _values_in_json(value)
    yield from (part for part in value.split("\\n") if not part.startswith("-----"))  # a key on one line
    if _CREDENTIAL_NAME.search(name):  # it may be `Bearer …`, or a list of keys
        yield from (word for word in re.split(r"[\s,]+", value) if re.search(r"\d", word))


def _values_in_json(text: str) -> Iterator[str]:
    for value in re.findall(r'"\s*:\s*"([^"]+)"', text):
        yield value
        yield from (part for part in value.split("\\n") if not part.startswith("-----"))


def _passwords_in(text: str) -> Iterator[str]:
    for groups in _PASSWORD.findall(text):
        password = "".join(groups)
        yield password
        yield unquote(password)


def _committed(git: Git, names: list[str]) -> Iterator[tuple[str, bytes]]:
    """The versions of these secrets, and of any `.env`, that a command could have git print."""
    git = git.offline()
    paths = [":(glob,icase)**/.env*", *(f":(literal){name}" for name in names)]
    commits = git.attempt("rev-list", "--all", f"--max-count={MOST_COMMITS}").stdout
    options = ("-r", "-z", "--no-renames", "--no-abbrev")
    history = ("diff-tree", "--stdin", "--root", "--no-commit-id")
    listed = git.attempt(*history, *options, "--", *paths, stdin=commits).stdout
    listed += git.attempt("diff-index", "--cached", *options, "HEAD", "--", *paths).stdout
    fields = split_fields(listed)
    blobs: dict[str, str] = {}
    for change, name in zip(fields[::2], fields[1::2], strict=False):
        if name in names or is_dot_env(Path(name).name):
            blobs |= {blob: name for blob in change.split()[2:4] if blob.strip("0")}
    asked = list(blobs)[:MOST_FILES]
    if not asked:
        return
    rest = git.attempt("cat-file", "--batch", stdin="\n".join(asked).encode()).stdout
    for blob in asked:
        header, _, rest = rest.partition(b"\n")
        if b" blob " in header:
            size = int(header.split()[2])
            yield blobs[blob], rest[: min(size, MOST_BYTES)]
            rest = rest[size + 1 :]
