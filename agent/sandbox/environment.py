"""The variables that commands see. It is an allowlist, so no credential is among them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ...store.goal.hosts import PACKAGES
from ..files.location import Location
from ..files.workspace import Workspace
from .editable import import_roots, linked_sources
from .stores import moved_stores

# Commands may read the paths in these.
TOOLCHAIN_PATHS = (
    *("VIRTUAL_ENV", "PYENV_ROOT", "PYTHONPATH", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON_INSTALL_DIR"),
    *("CONDA_PREFIX", "CONDA_EXE", "MAMBA_ROOT_PREFIX", "MAMBA_EXE"),
    *("NVM_DIR", "NODE_PATH", "COREPACK_HOME", "VOLTA_HOME", "PLAYWRIGHT_BROWSERS_PATH"),
    *("RUSTUP_HOME", "JAVA_HOME", "GOROOT", "LD_LIBRARY_PATH", "ASDF_DATA_DIR", "DEVELOPER_DIR"),
)
CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "PIP_CERT", "GIT_SSL_CAINFO"),
)
_FROZEN = (
    *(*TOOLCHAIN_PATHS, "HOME", "USER", "LANG", "LC_ALL", "TZ", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
    *("CARGO_HOME", "GOPATH", "GOMODCACHE", "PNPM_HOME", "POETRY_VIRTUALENVS_PATH"),
    *("RUSTUP_TOOLCHAIN", "PYENV_VERSION", "GOTOOLCHAIN", "CGO_ENABLED", "CONDA_DEFAULT_ENV", "CC", "CXX"),
    "COREPACK_INTEGRITY_KEYS",  # public keys, or none for a mirror that does not sign
)
# A command with the whole network gets these as the user has them.
_ONLINE = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL"),
    *("UV_DEFAULT_INDEX", "UV_NATIVE_TLS", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY", "GOPROXY", *CERTIFICATES),
)
_OFFLINE = {"UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true", "npm_config_offline": "true"}
_UNATTENDED = {
    "CI": "1",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "PAGER": "cat",
    "EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GOFLAGS": "-count=1",  # Go would reuse a test's result without seeing what its subprocesses read
    "COREPACK_ENABLE_AUTO_PIN": "0",  # or it would edit package.json
    "PYTHONDONTWRITEBYTECODE": "1",  # two edits within a second can leave bytecode that looks current
    "PYTHONUNBUFFERED": "1",  # so that a command that times out has shown how far it got
}


def freeze_environment(first_on_path: Path | None = None) -> dict[str, str]:
    """Returns what a run keeps of the shell that started it, so that a resume from any other has the same tools."""
    folders = [str(first_on_path or ""), *os.get_exec_path()]
    path = os.pathsep.join(dict.fromkeys(folder for folder in folders if folder.startswith("/")))
    return {"LANG": "C.UTF-8", **moved_stores(os.environ), **_users_own(_FROZEN), "PATH": path}


def project_environment(workspace: Workspace) -> dict[str, str]:
    """The frozen variables, with the project's own tools first on PATH, the nearest before the hoisted ones."""
    env, location, dependencies = workspace.state.env, workspace.location, workspace.dependency_folders
    own = [
        str(folder / name / (".bin" if name == "node_modules" else "bin"))
        for folder in (workspace.root, *workspace.root.parents)
        for name in (".venv", "venv", "env", "node_modules")
        if folder / name in dependencies
    ]
    added = {"PATH": os.pathsep.join([*own, env["PATH"]])}
    if location.is_private and not location.mounted:
        added |= _editable_installs(env, location.checkout)
    return _as_seen(env | added, location)


def command_environment(workspace: Workspace, added: dict[str, str]) -> dict[str, str]:
    """Returns all of a command's variables. Those that the goal names have the last word."""
    named = _as_seen(_users_own(workspace.state.goal.allow.env), workspace.location)
    return project_environment(workspace) | _UNATTENDED | added | named


def _editable_installs(env: dict[str, str], checkout: Path) -> dict[str, str]:
    """An environment outside the checkout is not rewritten for the copy, so PYTHONPATH must get ahead of its links."""
    outside = [folder for folder in env["PATH"].split(os.pathsep) if not Path(folder).is_relative_to(checkout)]
    roots = import_roots(linked_sources(os.pathsep.join(outside), ""), checkout)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *map(str, roots)]))} if roots else {}


def _as_seen(env: dict[str, str], location: Location) -> dict[str, str]:
    """The same variables, with each path of the checkout or the copy as commands know it."""

    def moved(part: str) -> str:
        seen = location.as_seen(Path(part))
        return part if seen == Path(part) else str(seen)

    return {name: os.pathsep.join(map(moved, value.split(os.pathsep))) for name, value in env.items()}


def online_variables() -> dict[str, str]:
    return _users_own([*_ONLINE, *map(str.lower, _ONLINE)])


def confined_variables(hosts: tuple[str, ...], proxy: dict[str, str]) -> dict[str, str]:
    """Returns the variables for a command that reaches only these hosts. Tools are told not to try for more."""
    reaching = proxy | _users_own(CERTIFICATES) if proxy else {}
    if PACKAGES in hosts:
        return reaching
    return (reaching or _OFFLINE) | {"UV_NO_SYNC": "1"}


def _users_own(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
