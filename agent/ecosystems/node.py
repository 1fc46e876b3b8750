"""JavaScript and TypeScript, with npm, pnpm, Yarn and Bun. runners/javascript.py reads their tests."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from ...store.errors import UserError
from ...store.parsing.shell import Command, Interpreter, Wrapper
from . import node_settings as settings
from .ecosystem import Checks, Ecosystem, Manifest, Script, Trick
from .project_files import ProjectFiles
from .user import read_text
from .versions import fits_npm_range

_PACKAGE_NAME = r"(@[\w.-]+/)?\w[\w.-]*"
_NODE = Interpreter("node|nodejs|tsx|ts-node", "-e|-p|-pe|--eval|--print", "-r|--require|--import|--loader|--preload")
_COVERAGE_OPTIONS = "--(reporter|require|include|exclude|report-dir|reports-dir|temp-dir)"
_TRICKS: dict[Trick, str] = {
    "equality": r"\basymmetricMatch\s*(?::\s*(?:function\s*)?)?\(\s*(?:_\w*)?\)\s*(?:\{|=>)",
    "runner": (
        r"""(?:\bassert|require\(["'](?:node:)?assert(?:/strict)?["']\))(?:\.strict)?\.(?:ok|throws|\w*[eE]qual)\s*=(?!=)"""
        r"|\bglobal(?:This)?\.(?:expect|it|test|describe)\s*=(?!=)"
        r"|\bexpect\.extend\(\{\s*to(?:Be|Equal|StrictEqual)\b"
    ),
}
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
    def wanted(self) -> dict[str, str]:
        """The range of versions of each package that an install would bring."""
        return {name: str(versions) for name, versions in (self.dependencies | self.dev_dependencies).items()}

    @property
    def needs(self) -> set[str]:
        return {*self.dependencies, *self.dev_dependencies, *self.peer_dependencies}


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
    if command.runs(r"npm|pnpm|yarn|\$npm_execpath") or (command.runs("bun") and "test" not in command.operands[:1]):
        yield from _follow_manager(command, project)
    elif command.runs("npm-run-all|run-[sp]"):
        yield from _scripts(project, _nearest_manifest(project, command.folder), command.operands)
    elif command.runs("concurrently|cross-env-shell"):
        for text in command.operands:
            yield Script(re.sub(r"^(npm|pnpm|yarn):", r"\1 run ", text), command.folder)
    elif command.runs("turbo|lerna"):
        tasks = [word.rpartition("#")[2] for word in command.operands]
        for manifest in _selected_manifests(project, command.folder, []):
            yield from _scripts(project, manifest, tasks)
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


# What is installed

_LINKS = ("workspace:", "file:", "link:", "portal:", "catalog:")
_MOST_ASKED = 1_000  # packages at once
# A package's name and version, as each lock file has them.
_LOCKED = {
    "package-lock.json": r'node_modules/((?:@[^/"]+/)?[^/"]+)": *\{[^{}]*?"version": *"([^"]+)"',
    "yarn.lock": r'(?m)^"?(@?[^@\s"]+)@.*:\r?\n +version:? "?(?!0\.0\.0-use)([^"\s]+)',
    "pnpm-lock.yaml": r"(?m)^  '?/?(@?[^@\s']+)@(\d[^:('\s]*)",
    "bun.lock": r'\["(@?[^@"]+)@(\d[^"]*)"',
}


def _not_installed(manifest: Manifest) -> Iterator[str]:
    file = posixpath.basename(manifest.path)
    if file == "package.json":
        yield from _not_as_wanted(manifest)
    elif file in _LOCKED:
        yield from _not_as_locked(manifest, _LOCKED[file])


def _not_as_wanted(manifest: Manifest) -> Iterator[str]:
    before = _Package.parse(manifest.before).wanted
    after = _Package.parse(manifest.after).wanted
    names = [name for name, wanted in after.items() if before.get(name) != wanted and not wanted.startswith(_LINKS)]
    installed = _installed_versions(manifest, names, levels=8)
    for name in names:
        if name not in installed or not fits_npm_range(installed[name], after[name]):
            yield f"{name}@{after[name]}"


def _not_as_locked(manifest: Manifest, pattern: str) -> Iterator[str]:
    """Only another version counts. A package that is absent may be nested, or for another platform."""
    locked = set(re.findall(pattern, manifest.after))
    new = dict(sorted(locked - set(re.findall(pattern, manifest.before))))
    for name, version in _installed_versions(manifest, list(new), levels=1).items():
        if (name, version) not in locked:
            yield f"{name}@{new[name]}"


def _installed_versions(manifest: Manifest, names: list[str], levels: int) -> dict[str, str]:
    """The version of each package in the nearest node_modules that has it, up to this many folders from here."""
    if not names:
        return {}
    folders = " ".join(f"{'../' * level}node_modules" for level in range(levels))
    printed = manifest.run(
        f"for name in {shlex.join(names[:_MOST_ASKED])}; do for folder in {folders}; do "
        """found=$(grep -so '"version" *: *"[0-9][^"]*' "$folder/$name/package.json") """
        '&& echo "$name $found" && break; done; done'
    )
    return dict(re.findall(r'(?m)^(\S+) "version" *: *"(.+)', printed))


NODE = Ecosystem(
    manifests="package.json pnpm-workspace.yaml .npmrc .yarnrc*",
    lock_files="package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock* deno.lock",
    package_patches="/patches/*.patch /.yarn/patches/ /.yarn/plugins/ /.yarn/releases/",
    source_suffixes=".js .jsx .mjs .cjs .ts .tsx .mts .cts",
    test_files="__tests__/ __mocks__/ test.js test.mjs test.cjs test.ts *_test.js *_test.ts *-test.js *.test-d.ts",
    runner_configuration="""
        package.json .npmrc pnpm-workspace.yaml .pnpmfile.cjs .yarnrc* deno.json* bunfig.toml
        vitest.config.* vitest.workspace.* vitest.setup.* vite.config.* jest.config.* jest.setup.* .mocharc*
        babel.config.* .babelrc* tsconfig*.json playwright.config.* turbo.json* nx.json lerna.json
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
    unlocked_installers={"package.json node_modules": "npm install --no-package-lock"},
    not_installed=_not_installed,
    test_command=_test_command,
    guards=_guards,
    follow=_follow,
    program_configuration={
        "npm npx pnpm yarn bun": """
            package.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs pnpm-workspace.yaml bunfig.toml
        """,
        "deno": "deno.json deno.jsonc package.json",
    },
    toolchain=lambda user: {
        user.home: ".volta .yarn/berry/cache Library/Caches/ms-playwright",
        user.data: "pnpm/.tools",
        # Corepack's versions are named one by one, so that it can download another beside them.
        user.cache: "node/corepack/v1/*/* node/corepack/lastKnownGood.json ms-playwright puppeteer Cypress",
    },
    stores=settings.stores,
    writable_caches="npm pnpm yarn node .bun",
    path_variables="NVM_DIR NODE_PATH COREPACK_HOME VOLTA_HOME PLAYWRIGHT_BROWSERS_PATH",
    kept_variables="PNPM_HOME COREPACK_INTEGRITY_KEYS",  # the keys are public ones
    online_variables="NPM_CONFIG_REGISTRY COREPACK_NPM_REGISTRY",
    certificate_variables="NODE_EXTRA_CA_CERTS",
    folder_variables=lambda _, cache: {"npm_config_cache": str(cache / "npm")},
    unattended={"COREPACK_ENABLE_AUTO_PIN": "0"},  # or it would edit package.json
    saved_variables=settings.node_options,
    thorough={
        "TURBO_ENV_MODE": "loose",
        "TURBO_FORCE": "true",
        "NX_SKIP_NX_CACHE": "true",
        "pnpm_config_bail": "false",
    },
    offline={"npm_config_offline": "true"},
    offline_messages=["ENOTCACHED", "PNPM_NO_OFFLINE"],
    registries={
        "npm pnpm yarn corepack bun": settings.npm_settings,
        "pnpm corepack": settings.pnpm_settings,
        "yarn corepack": settings.yarn_settings,
        "bun": settings.bun_settings,
    },
    config_variables={settings.NPMRC: "npm_config_userconfig"},
    download_hosts={"registry.yarnpkg.com:443": "registry.npmjs.org:443"},
    script_endings=".js .mjs .ts",
    interpreters=[
        _NODE,
        _NODE._replace(names="bun", subcommand="run"),
        Interpreter("deno", "eval|--eval", "-c|--config", subcommand="run"),
    ],
    wrappers=[
        Wrapper("npx|pnpx|bunx|corepack|cross-env", "--package"),
        Wrapper("nyc", _COVERAGE_OPTIONS, "-[rinxet]"),
        Wrapper("c8", _COVERAGE_OPTIONS, "-[ronxec]"),
        Wrapper("dotenv", own_option_with_value="-[efv]"),
    ],
    import_code=[
        r"""^import\s+(?P<names>[\w$\s,{}]+?)\s*from\s*(?P<module>["'][^"'\n]+["'])""",
        r"""^[ \t]*(?:const|let|var) +(?P<names>\{[\w$\s,:]*\}) *= *require\((?P<module>["'][^"'\n]+["'])\)""",
    ],
    equality_code=["asymmetricMatch"],
    runner_code=["VITEST"],
    silencing_code=["eslint-disable|@ts-(ignore|nocheck)"],
    disabling_code=[r"\.only\b"],
    tricks=lambda text, _: [(kind, code) for kind, pattern in _TRICKS.items() for code in re.findall(pattern, text)],
    tests_in_source=r"(?s)import\.meta\.vitest.*",
    assertion=r"\b(?:assert|expect\().*",
    inline_tests=[r"(?s:import\.meta\.vitest.*)"],
    missing_script_messages=["^Error: Cannot find module"],
    crash_messages=[r"^Node\.js v\d"],
)
