"""The user's settings for pip, uv and Poetry: their registries, and where they keep environments."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .ecosystem import Setting, Store
from .user import Table, User, matching, read_text, read_toml

_PYPI = "https://pypi.org/simple"
_UV_CHOICES = {
    key: "UV_" + key.upper().replace("-", "_")
    for key in ("exclude-newer", "index-strategy", "prerelease", "resolution", "no-build")
}


def poetry_environments(user: User) -> Path:
    cache = user.native(user.cache, "Library/Caches")
    return user.path("POETRY_VIRTUALENVS_PATH", cache / "pypoetry/virtualenvs")


def stores(user: User) -> list[Store]:
    """The environments that lie outside the project. `setup` installs in a view of them."""
    found = [Store(poetry_environments(user), "poetry.lock")]
    for_uv = Path(user.env.get("UV_PROJECT_ENVIRONMENT", ""))
    if for_uv.is_absolute():
        found.append(Store(for_uv, "uv.lock"))
    return found


def moved_poetry_environments(user: User) -> dict[str, str]:
    settings = read_toml(user.native(user.config, "Library/Application Support") / "pypoetry/config.toml")
    cache = user.env.get("POETRY_CACHE_DIR") or settings.get("cache-dir")
    path = settings.get("virtualenvs", {}).get("path", "{cache-dir}/virtualenvs")
    if "{cache-dir}" in path and not cache:
        return {}
    folder = Path(path.replace("{cache-dir}", str(cache))).expanduser()
    return {"POETRY_VIRTUALENVS_PATH": str(folder)}


def pip_registries(user: User) -> Iterator[Setting]:
    import configparser

    found: dict[str, str] = {}
    files = [Path("/etc/pip.conf"), user.home / ".pip/pip.conf", *user.config_files("pip/pip.conf")]
    for file in [*files, user.path("PIP_CONFIG_FILE", Path(os.devnull))]:
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            parser.read_string(read_text(file))
        for section in filter(parser.has_section, ("global", "install")):
            for key, value in parser.items(section):
                found["PIP_" + key.upper().replace("-", "_")] = " ".join(value.split())
    found |= user.variables("PIP_.*")
    sources = "INDEX_URL|EXTRA_INDEX_URL|NO_INDEX|FIND_LINKS|CERT|TRUSTED_HOST|TIMEOUT|RETRIES"
    choices = "(ONLY|NO|PREFER)_BINARY|PRE|REQUIRE_HASHES|UPLOADED_PRIOR_TO"
    yield from matching(found, f"PIP_({sources}|{choices})").items()
    yield None, found.get("PIP_INDEX_URL", _PYPI)


def uv_registries(user: User) -> Iterator[Setting]:
    found: dict[str, str] = {}
    for file in [*user.config_files("uv/uv.toml"), user.path("UV_CONFIG_FILE", Path(os.devnull))]:
        found |= _uv_variables(read_toml(file))
    default = _PYPI
    for table in [*_tool_tables(user, "uv"), *map(read_toml, user.project_files("uv.toml"))]:
        # uv reads the project's files itself, and a variable made of the user's would wrongly override them.
        own = _uv_variables(table)
        yield from ((None, index.get("url", "")) for index in table.get("index", []))
        yield from ((None, value) for value in own.values())
        if "UV_DEFAULT_INDEX" in own:
            default = own["UV_DEFAULT_INDEX"]
        for name in own.keys() - {"UV_INDEX", "UV_EXTRA_INDEX_URL"}:  # those two are added to the project's
            found.pop(name, None)
    if user.env.get("UV_INDEX_URL"):
        found["UV_DEFAULT_INDEX"] = user.env["UV_INDEX_URL"]
    found |= user.variables("UV_(DEFAULT_INDEX|INDEX|EXTRA_INDEX_URL|FIND_LINKS|NATIVE_TLS)")
    found |= user.variables("|".join(_UV_CHOICES.values()))
    yield from found.items()
    yield None, found.get("UV_DEFAULT_INDEX", default)


def _uv_variables(table: Table) -> dict[str, str]:
    indexes = [index for index in table.get("index", []) if not index.get("explicit")]
    defaults = [index.get("url", "") for index in indexes if index.get("default")]
    variables = {
        "UV_DEFAULT_INDEX": next(iter(defaults), table.get("index-url", "")),
        "UV_INDEX": " ".join(index.get("url", "") for index in indexes if not index.get("default")),
        "UV_EXTRA_INDEX_URL": " ".join(table.get("extra-index-url", [])),
        "UV_NATIVE_TLS": "true" if table.get("native-tls") else "",
    }
    variables |= {variable: table.get(key) for key, variable in _UV_CHOICES.items()}
    return {name: str(value) for name, value in variables.items() if value}


def poetry_registries(user: User) -> Iterator[Setting]:
    for table in _tool_tables(user, "poetry"):
        for source in table.get("source", []):
            yield None, source.get("url", _PYPI)
    yield None, _PYPI


def _tool_tables(user: User, tool: str) -> list[Table]:
    return [read_toml(file).get("tool", {}).get(tool, {}) for file in user.project_files("pyproject.toml")]
