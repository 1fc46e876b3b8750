"""The variables that commands see. It is an allowlist, so no credential is among them."""

from __future__ import annotations

import os
from pathlib import Path

from ..workspace.workspace import Workspace

TOOLCHAIN_PATHS = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYTHONPATH", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON_INSTALL_DIR"),
    *("RUSTUP_HOME", "JAVA_HOME", "GOROOT", "GOMODCACHE", "NVM_DIR", "NODE_PATH", "LD_LIBRARY_PATH"),
)
CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "CURL_CA_BUNDLE",
)
_FROZEN = (*TOOLCHAIN_PATHS, "HOME", "USER", "LANG", "LC_ALL", "TZ", "CARGO_HOME", "RUSTUP_TOOLCHAIN", "PYENV_VERSION")
_ONLINE = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL"),
    *("UV_DEFAULT_INDEX", "UV_NATIVE_TLS", "NPM_CONFIG_REGISTRY", "GOPROXY", *CERTIFICATES),
)
_OFFLINE = {"UV_NO_SYNC": "1", "UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true", "npm_config_offline": "true"}
_UNATTENDED = {
    "CI": "1",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "PAGER": "cat",
    "EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "PYTHONDONTWRITEBYTECODE": "1",  # two edits within a second can leave bytecode that looks current
    "PYTHONUNBUFFERED": "1",  # so that a command that times out has shown how far it got
}


def freeze_environment(first_on_path: Path | None = None) -> dict[str, str]:
    """What a run keeps of the shell that started it, so that a resume from any other finds the same tools."""
    folders = [str(first_on_path or ""), *os.get_exec_path()]
    path = os.pathsep.join(dict.fromkeys(folder for folder in folders if folder.startswith("/")))
    return {"LANG": "C.UTF-8", **{name: os.environ[name] for name in _FROZEN if name in os.environ}, "PATH": path}


def project_environment(workspace: Workspace) -> dict[str, str]:
    """The frozen variables, with the project's own tools first on PATH, the nearest before the hoisted ones."""
    env, location, dependencies = workspace.state.env, workspace.location, workspace.dependency_folders
    own = [
        str(folder / name / (".bin" if name == "node_modules" else "bin"))
        for folder in (workspace.root, *workspace.root.parents)
        for name in (".venv", "venv", "env", "node_modules")
        if folder / name in dependencies
    ]

    def as_seen(value: str) -> str:
        parts = value.split(os.pathsep)
        return os.pathsep.join(str(location.as_seen(Path(part))) if part.startswith("/") else part for part in parts)

    env = env | {"PATH": os.pathsep.join([*own, env["PATH"]])}
    return {name: as_seen(value) for name, value in env.items()} if location.is_private else env


def command_environment(workspace: Workspace, tmp: str, *, network: bool) -> dict[str, str]:
    state = workspace.state
    passed = [*state.goal.allow.env, *(spelling for name in _ONLINE if network for spelling in (name, name.lower()))]
    return {
        **project_environment(workspace),
        **_UNATTENDED,
        **({} if network else _OFFLINE),
        "TMPDIR": tmp,
        "XDG_CACHE_HOME": f"{tmp}/.cache",
        "XDG_CONFIG_HOME": f"{tmp}/.config",
        "npm_config_cache": f"{tmp}/.cache/npm",
        **{name: os.environ[name] for name in passed if name in os.environ},
    }
