"""Reads which registries each package manager is set to use, from its files and variables. None of them is run."""

from __future__ import annotations

import configparser
import json
import os
import re
import tomllib
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any

Table = dict[str, Any]
# A variable that passes a setting on to commands, and its value. With no variable, the value is only to be reached.
Setting = tuple[str | None, str]

PYPI, NPM, YARN = "https://pypi.org/simple", "https://registry.npmjs.org", "https://registry.yarnpkg.com"
CRATES, GO_PROXY = "https://index.crates.io", "https://proxy.golang.org"


@dataclass(frozen=True)
class User:
    """Where settings come from. `project` holds the workspace and the folders above it, the nearest last."""

    env: Mapping[str, str]
    project: list[Path]

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())

    def path(self, variable: str, in_home: str) -> Path:
        return Path(self.env.get(variable) or self.home / in_home)

    def config(self, name: str) -> list[Path]:
        """The file in the machine's and the user's configuration folders, the strongest last."""
        shared = map(Path, ["/etc", *(self.env.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)])
        own = [self.home / "Library/Application Support", self.path("XDG_CONFIG_HOME", ".config")]
        return [folder / name for folder in (*shared, *own)]

    def in_project(self, name: str) -> list[Path]:
        return [folder / name for folder in self.project]

    def variables(self, pattern: str) -> dict[str, str]:
        return {name: value for name, value in self.env.items() if value and re.fullmatch(pattern, name)}


def pip(user: User) -> Iterator[Setting]:
    found: dict[str, str] = {}
    files = [Path("/etc/pip.conf"), user.home / ".pip/pip.conf", *user.config("pip/pip.conf")]
    for file in [*files, Path(user.env.get("PIP_CONFIG_FILE") or os.devnull)]:
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            parser.read_string(_text(file))
        for section in filter(parser.has_section, ("global", "install")):
            found |= {f"PIP_{key.upper().replace('-', '_')}": " ".join(v.split()) for key, v in parser.items(section)}
    found |= user.variables("PIP_.*")
    yield from _only(found, "PIP_(INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS|CERT|TRUSTED_HOST)")
    yield None, found.get("PIP_INDEX_URL", PYPI)


def uv(user: User) -> Iterator[Setting]:
    files = [*user.config("uv/uv.toml"), Path(user.env.get("UV_CONFIG_FILE") or os.devnull)]
    found = {name: value for file in files for name, value in _uv_variables(_toml(file)).items()}
    pyprojects = [_toml(file).get("tool", {}).get("uv", {}) for file in user.in_project("pyproject.toml")]
    default = PYPI
    for table in [*pyprojects, *map(_toml, user.in_project("uv.toml"))]:
        # uv reads these itself, and a variable made of the user's files would wrongly override them.
        yield from ((None, index.get("url", "")) for index in table.get("index", []))
        yield from ((None, value) for value in _uv_variables(table).values())
        if own := _uv_variables(table).get("UV_DEFAULT_INDEX"):
            default = own
            found.pop("UV_DEFAULT_INDEX", None)
    if legacy := user.env.get("UV_INDEX_URL"):
        found["UV_DEFAULT_INDEX"] = legacy
    found |= user.variables("UV_(DEFAULT_INDEX|INDEX|EXTRA_INDEX_URL|FIND_LINKS|NATIVE_TLS|INDEX_STRATEGY)")
    yield from found.items()
    yield None, found.get("UV_DEFAULT_INDEX", default)


def poetry(user: User) -> Iterator[Setting]:
    tables = [_toml(file).get("tool", {}).get("poetry", {}) for file in user.in_project("pyproject.toml")]
    yield from ((None, source.get("url", PYPI)) for table in tables for source in table.get("source", []))
    yield None, PYPI


def npm(user: User) -> Iterator[Setting]:
    """npm's settings, which pnpm, corepack and Yarn 1 read too."""
    found: dict[str, str] = {}
    for file in [user.path("NPM_CONFIG_USERCONFIG", ".npmrc"), *user.in_project(".npmrc")]:
        for key, value in re.findall(r"""^\s*([^\s=#;]+)\s*=\s*["']?([^\s"']+)""", _text(file), re.MULTILINE):
            found[f"npm_config_{key}"] = re.sub(r"\$\{(\w+)\}", lambda name: _url_part(user, name[1]), value)
    found |= {name.lower(): value for name, value in user.variables("(?i)npm_config_.*").items()}
    yield from _only(found, r"npm_config_(registry|@[\w.-]+:registry|cafile)")
    yield from user.variables("COREPACK_NPM_REGISTRY").items()
    yield None, found.get("npm_config_registry", NPM)


def yarn(user: User) -> Iterator[Setting]:
    found: dict[str, str] = {}
    for folder in [user.home, *user.project]:
        text = _text(folder / ".yarnrc") + "\n" + _text(folder / ".yarnrc.yml")
        for key, url in re.findall(r"""^(.*(?:registry|RegistryServer))["':\s]+(http[^\s"']+)""", text, re.MULTILINE):
            if name := {"registry": "YARN_REGISTRY", "npmRegistryServer": "YARN_NPM_REGISTRY_SERVER"}.get(key):
                found[name] = url
            elif not key.lstrip().startswith("#"):
                yield None, url  # a scope's
    found |= user.variables("YARN_(REGISTRY|NPM_REGISTRY_SERVER)")
    yield from found.items() or [(None, YARN)]


def cargo(user: User) -> Iterator[Setting]:
    """cargo's registries. Commands can read its own files, so few settings need a variable to pass them on."""
    files = [user.path("CARGO_HOME", ".cargo") / "config.toml", *user.in_project(".cargo/config.toml")]
    tables, variables = [*map(_toml, files)], user.variables(r"CARGO_REGISTRIES_\w+_INDEX|CARGO_HTTP_CAINFO")
    sources = {name: source for table in tables for name, source in table.get("source", {}).items()}
    registries = [registry for table in tables for registry in table.get("registries", {}).values()]
    indexes = [entry.get("registry") or entry.get("index", "") for entry in (*sources.values(), *registries)]
    yield from variables.items()
    yield from ((None, table.get("http", {}).get("cainfo", "")) for table in tables)
    for index in (*indexes, *variables.values()):
        yield None, f"{index} {_cargo_downloads(index)}"
    if "replace-with" not in sources.get("crates-io", {}):
        yield None, CRATES


def go(user: User) -> Iterator[Setting]:
    files = [*user.config("go/env"), Path(user.env.get("GOENV") or os.devnull)]
    found = {name: value for file in files for name, value in re.findall(r"^(\w+)=(.+)", _text(file), re.MULTILINE)}
    found |= user.variables("GO.*")
    yield from _only(found, "GO(PROXY|SUMDB|PRIVATE|NOPROXY|NOSUMDB|INSECURE)")
    yield None, found.get("GOPROXY", GO_PROXY)
    if found.get("GOSUMDB", "sum.golang.org") == "sum.golang.org":
        yield None, "https://sum.golang.org"


# Each is read if one of these programs is installed.
PACKAGE_MANAGERS: dict[tuple[str, ...], Callable[[User], Iterator[Setting]]] = {
    ("pip", "pip3", "python3"): pip,
    ("uv",): uv,
    ("poetry",): poetry,
    ("npm", "pnpm", "yarn", "corepack"): npm,
    ("yarn", "corepack"): yarn,
    ("cargo",): cargo,
    ("go",): go,
}


def _uv_variables(table: Table) -> dict[str, str]:
    indexes = [index for index in table.get("index", []) if not index.get("explicit")]
    defaults = [index.get("url", "") for index in indexes if index.get("default")]
    variables = {
        "UV_DEFAULT_INDEX": next(iter(defaults), table.get("index-url", "")),
        "UV_INDEX": " ".join(index.get("url", "") for index in indexes if not index.get("default")),
        "UV_EXTRA_INDEX_URL": " ".join(table.get("extra-index-url", [])),
        "UV_NATIVE_TLS": "true" if table.get("native-tls") else "",
    }
    return {name: value for name, value in variables.items() if value}


def _url_part(user: User, variable: str) -> str:
    """The value of a variable that an .npmrc names, unless it is a credential."""
    return "" if re.search("TOKEN|KEY|SECRET|PASS|AUTH", variable, re.IGNORECASE) else user.env.get(variable, "")


def _cargo_downloads(index: str) -> str:
    """Where a sparse registry keeps its crates, which only the registry itself can say."""
    if index.startswith("sparse+http"):
        url = f"{index.removeprefix('sparse+').rstrip('/')}/config.json"
        with suppress(OSError, HTTPException, ValueError, LookupError, TypeError):
            with urllib.request.urlopen(url, timeout=5) as response:
                downloads = str(json.loads(response.read(1 << 16))["dl"])
            return next(iter(re.findall(r"^https?://[^/\s,|]+", downloads)), "")
    return ""


def _only(found: Mapping[str, str], pattern: str) -> Iterator[Setting]:
    return ((name, value) for name, value in found.items() if re.fullmatch(pattern, name))


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    return ""


def _toml(file: Path) -> Table:
    try:
        return tomllib.loads(_text(file))
    except tomllib.TOMLDecodeError:  # the tool itself will say so
        return {}
