"""Go. runners/go.py reads its tests."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .ecosystem import Ecosystem, Setting, Store
from .user import User, matching, read_text

_RUN_AFRESH = "-count=1"  # Go would reuse a test's result without seeing what its subprocesses read


def _test_command(root: Path) -> str | None:
    return "go test ./..." if (root / "go.mod").exists() else None


def _guards(root: Path) -> dict[str, str]:
    return {"go-vet": "go vet ./..."} if (root / "go.mod").exists() else {}


def _stores(user: User) -> list[Store]:
    first_on_path = user.env.get("GOPATH", "").partition(":")[0]
    go_path = Path(first_on_path or user.home / "go")
    modules = user.path("GOMODCACHE", go_path / "pkg/mod")
    return [Store(modules, "go.mod"), Store(go_path / "pkg/sumdb", "go.mod")]


def _written_settings(user: User) -> dict[str, str]:
    """What `go env -w` has saved."""
    files = [*user.config_files("go/env"), user.path("GOENV", Path(os.devnull))]
    text = "\n".join(map(read_text, files))
    return dict(re.findall(r"(?m)^(\w+)=(.+)", text))


def _saved_variables(user: User) -> dict[str, str]:
    """The settings that decide what is built, and so which tests there are."""
    names = r"GO(PATH|MODCACHE|TOOLCHAIN|FLAGS|EXPERIMENT|DEBUG|111MODULE|ARCH|AMD64)|CGO_(ENABLED|\w+FLAGS)"
    found = matching(_written_settings(user), names) | user.variables(names)
    if "GOFLAGS" in found:
        flags = [flag for flag in found["GOFLAGS"].split() if not flag.lstrip("-").startswith("failfast")]
        found["GOFLAGS"] = " ".join([_RUN_AFRESH, *flags])
    if user.env.get("GOWORK") == "off":
        found["GOWORK"] = "off"
    return found


def _registries(user: User) -> Iterator[Setting]:
    found = _written_settings(user) | user.variables("GO.*")
    found.setdefault("GOPROXY", "https://proxy.golang.org,direct")
    yield from matching(found, "GO(PROXY|SUMDB|PRIVATE|NOPROXY|NOSUMDB|INSECURE)").items()
    if found.get("GOSUMDB", "sum.golang.org") == "sum.golang.org":
        yield None, "https://sum.golang.org"


GO = Ecosystem(
    manifests="go.mod go.work",
    lock_files="go.sum go.work.sum",
    source_suffixes=".go",
    test_files="*_test.go",
    runner_configuration="go.mod go.work .golangci.*",
    reports="coverage.out",
    installers={"go.mod": "go mod download"},
    test_command=_test_command,
    guards=_guards,
    program_configuration={"go": "go.mod go.work"},
    stores=_stores,
    writable_caches="go go-build",
    path_variables="GOROOT",
    online_variables="GOPROXY",
    saved_variables=_saved_variables,
    folder_variables=lambda _, cache: {"GOCACHE": str(cache / "go-build")},
    unattended={"GOFLAGS": _RUN_AFRESH},
    registries={"go": _registries},
    relayed_hosts="proxy.golang.org",
    crash_messages=[r"^goroutine \d+ \["],
)
