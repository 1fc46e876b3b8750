"""Rust, with cargo and rustup. runners/cargo.py reads its tests."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .ecosystem import Ecosystem, Setting, Store
from .user import Table, User, read_toml

_BLIND_EQUALITY = r"\bfn (?:eq|ne)\(&self, *\w+:[^{]*\{\s*(?:true|false)\s*\}"


def _test_command(root: Path) -> str | None:
    return "cargo test" if (root / "Cargo.toml").exists() else None


def _guards(root: Path) -> dict[str, str]:
    if not (root / "Cargo.toml").exists():
        return {}
    by_program = {"cargo-fmt": "cargo fmt --check", "cargo-clippy": "cargo clippy --all-targets -- -D warnings"}
    return {program: command for program, command in by_program.items() if shutil.which(program)}


def _cargo_home(user: User) -> Path:
    return user.path("CARGO_HOME", user.home / ".cargo")


def _folder_variables(user: User, _cache: Path) -> dict[str, str]:
    """HOME may be a stand-in, and cargo would build every dependency again if it found them by another path."""
    return {} if "CARGO_HOME" in user.env else {"CARGO_HOME": str(_cargo_home(user))}


def _registries(user: User) -> Iterator[Setting]:
    """Commands can read cargo's own files, so few settings need a variable to pass them on."""
    variables = user.variables(r"CARGO_REGISTRIES_\w+_INDEX|CARGO_HTTP_CAINFO")
    yield from variables.items()
    sources: dict[str, Table] = {}
    registries: list[Table] = []
    for file in [_cargo_home(user) / "config.toml", *user.project_files(".cargo/config.toml")]:
        table = read_toml(file)
        sources |= table.get("source", {})
        registries += table.get("registries", {}).values()
        yield None, table.get("http", {}).get("cainfo", "")
    indexes = [entry.get("registry") or entry.get("index", "") for entry in (*sources.values(), *registries)]
    yield from ((None, index) for index in indexes)
    if "replace-with" not in sources.get("crates-io", {}):
        yield None, "https://index.crates.io"


def _download_host(index: str) -> str:
    """Where a sparse registry keeps its crates, which only the registry itself can say."""
    from http.client import HTTPException
    from urllib.request import urlopen

    if not index.startswith("sparse+http"):
        return ""
    url = index.removeprefix("sparse+").rstrip("/") + "/config.json"
    try:
        with urlopen(url, timeout=5) as response:
            downloads = str(json.loads(response.read(1 << 16))["dl"])
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return ""
    host = re.match(r"https?://[^/\s,|]+", downloads)
    return host[0] if host else ""


RUST = Ecosystem(
    manifests="Cargo.toml",
    lock_files="Cargo.lock",
    source_suffixes=".rs",
    test_files="*_test.rs tests.rs",
    runner_configuration="""
        Cargo.toml **/.cargo/config* rust-toolchain* **/.config/nextest.toml
        clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml
    """,
    build_output="target",
    movable_build_marks=".rustc_info.json",
    build_folder_variables="CARGO_BUILD_BUILD_DIR",
    installers={"Cargo.lock": "cargo fetch --locked", "Cargo.toml": "cargo fetch"},
    test_command=_test_command,
    guards=_guards,
    program_configuration={"cargo": "Cargo.toml .cargo rust-toolchain rust-toolchain.toml"},
    # The rest of cargo's home holds its credentials.
    toolchain=lambda user: {user.home: ".rustup", _cargo_home(user): "bin config.toml"},
    stores=lambda user: [Store(_cargo_home(user) / name, "Cargo.toml") for name in ("registry", "git")],
    path_variables="RUSTUP_HOME",
    kept_variables="CARGO_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUSTDOCFLAGS RUST_TEST_THREADS RUST_MIN_STACK",
    folder_variables=_folder_variables,
    offline={"CARGO_NET_OFFLINE": "true"},
    offline_messages=["--offline was specified", "using offline mode"],
    registries={"cargo": _registries},
    ask_download_host=_download_host,
    download_hosts={"index.crates.io:443": "static.crates.io:443"},
    import_code=[r"^[ \t]*use +(?P<module>[\w:]+)::(?P<names>\w+|\{[\w\s,:]*\});"],
    equality_code=[r"impl\b.*\bPartialEq"],
    runner_code=[r"cfg!\(test\)"],
    silencing_code=[r"#!?\[allow\("],
    disabling_code=[r"#\[ignore"],
    tricks=lambda text, _: [("equality", " ".join(code.split())) for code in re.findall(_BLIND_EQUALITY, text)],
    tests_in_source=r"(?m)^[ \t]*//[/!].*|(?s:#\[(?:cfg\(test\)|test)\].*)",
    assertion=r"(?s)\bassert\w*!\(.*?\)\s*[;}]",
    marks_its_tests=True,
    inline_tests=[r"(?s:#\[cfg\(test\)\].*)", r"//[/!] *```(?s:.*?)```"],
    crash_messages=["' panicked at "],
)
