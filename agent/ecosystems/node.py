"""JavaScript and TypeScript, with npm, pnpm, Yarn and Bun. runners/javascript.py reads their tests."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ...store.errors import UserError
from ...store.parsing.shell import Command
from .ecosystem import Checks, Ecosystem, Script, Setting, Store
from .project_files import ProjectFiles
from .user import User, matching, read_text

if TYPE_CHECKING:
    from .runners.base import Runner

_PACKAGE_NAME = r"(@[\w.-]+/)?\w[\w.-]*"
_GUARD_SCRIPTS = ("lint", "typecheck", "type-check")


class _Package(msgspec.Struct, rename="camel"):
    """A package.json."""

    name: str = ""
    scripts: dict[str, object] = {}
    dependencies: dict[str, object] = {}
    dev_dependencies: dict[str, object] = {}
    peer_dependencies: dict[str, object] = {}

    @classmethod
    def parse(cls, text: str) -> _Package:
        try:
            return msgspec.json.decode(text.removeprefix("\ufeff"), type=cls)
        except (msgspec.DecodeError, UnicodeError, RecursionError):  # the package manager will say so
            return cls()

    @property
    def needs(self) -> set[str]:
        return {*self.dependencies, *self.dev_dependencies, *self.peer_dependencies}


def _runners() -> list[Runner]:
    from .runners.javascript import JEST, MOCHA, NODE_TEST, VITEST

    return [VITEST, JEST, MOCHA, NODE_TEST]


def _test_command(root: Path) -> str | None:
    script = _Package.parse(read_text(root / "package.json")).scripts.get("test")
    if not script or "no test specified" in str(script):  # what `npm init` writes
        return None
    return f"{_package_manager(root)} test"


def _guards(root: Path) -> dict[str, str]:
    scripts = _Package.parse(read_text(root / "package.json")).scripts
    manager = _package_manager(root)
    return {name: f"{manager} run {name}" for name in _GUARD_SCRIPTS if scripts.get(name)}


def _package_manager(root: Path) -> str:
    if (root / "pnpm-lock.yaml").exists():
        return "pnpm"
    return "yarn" if (root / "yarn.lock").exists() else "npm"


# Package scripts

_FOLDER_OPTION = "-C|--prefix|--dir|--cwd"
_PACKAGE_OPTION = "-F|--filter|--workspace|workspace"
_EVERY_PACKAGE = {"-r", "--recursive", "-ws", "--workspaces", "workspaces"}
_BEFORE_A_SCRIPT = "-.*|run|run-script|exec|dlx|workspaces?|foreach"
_INSTALL = "preinstall install postinstall prepare"
_STANDS_FOR = {"t": "test", "tst": "test", "ci": _INSTALL, "i": _INSTALL, "install": _INSTALL}


def _follow(command: Command, project: ProjectFiles) -> Iterator[Script]:
    if command.runs("npm|pnpm|yarn") or (command.runs("bun") and "test" not in command.operands[:1]):
        yield from _follow_manager(command, project)
    elif command.runs("npm-run-all|run-[sp]"):
        yield from _scripts(project, _nearest_manifest(project, command.folder), command.operands)
    elif command.runs("node") and command.values("--run"):
        yield from _scripts(project, _nearest_manifest(project, command.folder), command.values("--run"))


def _follow_manager(command: Command, project: ProjectFiles) -> Iterator[Script]:
    # pnpm's `-w` takes no value, and means the root.
    package_option = f"{_PACKAGE_OPTION}|-w" if command.runs("npm") else _PACKAGE_OPTION
    words = command.after_options(_BEFORE_A_SCRIPT, f"{_FOLDER_OPTION}|{package_option}") or ["install"]
    folder = posixpath.join(command.folder, *command.values(_FOLDER_OPTION))
    selectors = command.values(package_option)
    if selectors or not _EVERY_PACKAGE.isdisjoint(command.arguments):
        manifests = _selected_manifests(project, folder, selectors)
        folders = [str((project.root / manifest).parent) for manifest in manifests]
    else:
        manifests = [_nearest_manifest(project, str(project.root) if "-w" in command.arguments else folder)]
        folders = [folder]
    names = _STANDS_FOR.get(words[0], words[0]).split()
    for manifest, start in zip(manifests, folders, strict=True):
        scripts = list(_scripts(project, manifest, names))
        yield from scripts or [Script(shlex.join(words), start)]  # as in `yarn jest` and `npm exec mocha`


def _scripts(project: ProjectFiles, manifest: str, patterns: Sequence[str]) -> Iterator[Script]:
    """The scripts of these names, with those that run before and after them."""
    folder = str((project.root / manifest).parent)
    for name, text in _Package.parse(project.text(manifest)).scripts.items():
        if any(fnmatch(name, stage + pattern) for pattern in patterns for stage in ("pre", "", "post")):
            yield Script(str(text), folder, manifest)


def _nearest_manifest(project: ProjectFiles, folder: str) -> str:
    path = Path(project.relative(folder))
    candidates = (str(above / "package.json") for above in (path, *path.parents))
    return next((manifest for manifest in candidates if project.read(manifest) is not None), "package.json")


def _selected_manifests(project: ProjectFiles, folder: str, selectors: list[str]) -> list[str]:
    """The packages that are chosen by name or by folder. A choice that is not understood stands for all of them."""
    every = [path for path in project.named("package.json") if "node_modules" not in path.split("/")]
    chosen: list[str] = []
    for selector in selectors:
        named = [path for path in every if _Package.parse(project.text(path)).name == selector]
        in_folder = [path for path in every if path == project.relative(folder, selector, "package.json")]
        chosen += named or in_folder or every
    return chosen or every


def _check_links(checks: Checks) -> None:
    """Refuses checks that would load one of this workspace's own packages from another checkout."""
    project = checks.project
    packages = {
        (project.root / path).parent: _Package.parse(project.text(path)) for path in project.named("package.json")
    }
    own = {package.name for package in packages.values() if re.fullmatch(_PACKAGE_NAME, package.name)}
    wanted = [(project.root, name) for name in sorted(own)]  # npm and yarn link them all at the top
    wanted += [(folder, name) for folder, package in packages.items() for name in sorted(own & package.needs)]
    for folder, name in wanted:
        places = (checks.resolve(above / "node_modules" / name) for above in (folder, *folder.parents))
        found = next(filter(None, places), None)
        if found and not found.is_relative_to(checks.copy) and "node_modules" not in found.parts:
            raise UserError(
                f"The checks would load `{name}` from another checkout, {found}, and never see this workspace's. "
                "Give this one a node_modules of its own, with your package manager's install command."
            )


# The user's settings


def _stores(user: User) -> list[Store]:
    path = user.path("PNPM_HOME", user.native(user.data, "Library") / "pnpm") / "store"
    # pnpm would otherwise start a store of its own on the workspace's mount. Newer versions read only the second file.
    settings = {
        "pnpm/rc": f"store-dir={path}\n",
        "pnpm/config.yaml": json.dumps({"storeDir": str(path)}, ensure_ascii=False),
    }
    # It can be huge, and what the project has from it is in node_modules too.
    return [Store(path, "pnpm-lock.yaml", is_copied=False, settings=settings)]


def _npm_registries(user: User) -> Iterator[Setting]:
    """npm's settings, which pnpm, corepack and Yarn 1 read too."""

    def value_of(reference: re.Match[str]) -> str:
        is_credential = re.search("(?i)TOKEN|KEY|SECRET|PASS|AUTH", reference[1])
        return "" if is_credential else user.env.get(reference[1], "")

    found: dict[str, str] = {}
    for file in [user.path("NPM_CONFIG_USERCONFIG", user.home / ".npmrc"), *user.project_files(".npmrc")]:
        for key, value in re.findall(r"""(?m)^\s*([^\s=#;]+)\s*=\s*["']?([^\s"']+)""", read_text(file)):
            found[f"npm_config_{key}"] = re.sub(r"\$\{(\w+)\}", value_of, value)
    for name, value in user.variables("(?i)npm_config_.*").items():
        found[name.lower()] = value
    yield from matching(found, r"npm_config_(registry|@[\w.-]+:registry|cafile)").items()
    yield from user.variables("COREPACK_NPM_REGISTRY").items()
    yield None, found.get("npm_config_registry", "https://registry.npmjs.org")


def _yarn_registries(user: User) -> Iterator[Setting]:
    variables = {"registry": "YARN_REGISTRY", "npmRegistryServer": "YARN_NPM_REGISTRY_SERVER"}
    found: dict[str, str] = {}
    for folder in [user.home, *user.project]:
        text = read_text(folder / ".yarnrc") + "\n" + read_text(folder / ".yarnrc.yml")
        for key, url in re.findall(r"""(?m)^(.*(?:registry|RegistryServer))["':\s]+(http[^\s"']+)""", text):
            if key in variables:
                found[variables[key]] = url
            elif not key.lstrip().startswith("#"):
                yield None, url  # the registry of one scope
    found |= user.variables("YARN_(REGISTRY|NPM_REGISTRY_SERVER)")
    yield from found.items() or [(None, "https://registry.yarnpkg.com")]


NODE = Ecosystem(
    manifests="package.json pnpm-workspace.yaml .npmrc .yarnrc*",
    lock_files="package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock* deno.lock",
    package_patches="/patches/*.patch /.yarn/patches/ /.yarn/plugins/ /.yarn/releases/",
    test_files="__tests__/ __mocks__/ test.js test.mjs test.cjs test.ts *_test.js *_test.ts *-test.js *.test-d.ts",
    runner_configuration="""
        package.json .npmrc pnpm-workspace.yaml .pnpmfile.cjs .yarnrc* deno.json* bunfig.toml
        vitest.config.* vitest.workspace.* vitest.setup.* vite.config.* jest.config.* jest.setup.* .mocharc*
        babel.config.* .babelrc* tsconfig*.json playwright.config.*
        .eslintrc* .eslintignore eslint.config.* biome.json* .nycrc* .c8rc*
        .prettierrc* .prettierignore prettier.config.*
    """,
    reports="coverage-final.json lcov-report *.tsbuildinfo",
    build_output=".next",
    cache_folders=".vite .vite-temp .turbo .parcel-cache .nyc_output",
    cache_files=".eslintcache",
    dependency_folders="node_modules",
    hoisted_folders="node_modules",
    program_folders="node_modules/.bin",
    dependency_caches=".cache .vite",
    dependency_scratch=".tmp .vitest",
    installer_records=".modules.yaml",
    check_links=_check_links,
    installers={
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "package-lock.json": "npm ci",
        "npm-shrinkwrap.json": "npm ci",
    },
    test_command=_test_command,
    guards=_guards,
    follow=_follow,
    program_configuration={
        "npm npx pnpm yarn bun": """
            package.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs pnpm-workspace.yaml bunfig.toml
        """,
        "deno": "deno.json deno.jsonc package.json",
    },
    runners=_runners,
    toolchain=lambda user: {
        user.home: ".volta .yarn/berry/cache Library/Caches/ms-playwright",
        user.data: "pnpm/.tools",
        # Corepack's versions are named one by one, so that it can download another beside them.
        user.cache: "node/corepack/v1/*/* node/corepack/lastKnownGood.json ms-playwright puppeteer Cypress",
    },
    stores=_stores,
    writable_caches="npm pnpm yarn node",
    path_variables="NVM_DIR NODE_PATH COREPACK_HOME VOLTA_HOME PLAYWRIGHT_BROWSERS_PATH",
    kept_variables="PNPM_HOME COREPACK_INTEGRITY_KEYS",  # the keys are public ones
    online_variables="NPM_CONFIG_REGISTRY COREPACK_NPM_REGISTRY",
    certificate_variables="NODE_EXTRA_CA_CERTS",
    folder_variables=lambda _, cache: {"npm_config_cache": str(cache / "npm")},
    unattended={"COREPACK_ENABLE_AUTO_PIN": "0"},  # or it would edit package.json
    offline={"npm_config_offline": "true"},
    offline_messages=["ENOTCACHED", "PNPM_NO_OFFLINE"],
    registries={"npm pnpm yarn corepack": _npm_registries, "yarn corepack": _yarn_registries},
    download_hosts={"registry.yarnpkg.com:443": "registry.npmjs.org:443"},
)
