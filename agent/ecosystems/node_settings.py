"""The user's settings for Node and its package managers, which commands get without the credentials."""

import json
import re
from collections.abc import Iterator

from .ecosystem import ConfigFile, Setting, Store
from .user import Table, User, matching, read_text, read_toml

NPMRC = ".npmrc"
_CREDENTIAL = re.compile(r"(?i)token|key|secret|pass|auth|otp|^//")
# A setting that is text is passed on only if it is known, since it could be a credential or a path on this machine.
_KNOWN_TEXT = re.compile(
    r"(@[\w.-]+:)?registry|registries|scopes|cafile|before|tag|omit|include|save(prefix)?|(node)?linker"
    r"|installstrategy|resolutionmode|packageimportmethod|(public)?hoistpattern|(min|minimum)releaseage(excludes?)?"
    r"|trustpolicy(exclude)?|allow(git|builds|scripts)|(only|never|ignored)builtdependencies"
)


def _is_passed_on(key: str, value: object) -> bool:
    if _KNOWN_TEXT.fullmatch(re.sub("[-_]", "", key.lower())):
        return True
    is_switch_or_number = re.fullmatch(r"(?i)true|false|\d{1,9}", str(value))
    return bool(is_switch_or_number) and not _CREDENTIAL.search(key)


def _read_ini(text: str, user: User) -> dict[str, str]:
    def value_of(reference: re.Match[str]) -> str:
        return "" if _CREDENTIAL.search(reference[1]) else user.env.get(reference[1], "")

    pairs = re.findall(r"""(?m)^\s*([^\s=#;]+)[ \t]*=[ \t]*["']?([^\s"']+)""", text)
    return {key: re.sub(r"\$\{(\w+)\}", value_of, value) for key, value in pairs}


def _as_ini(settings: dict[str, str]) -> str:
    return "".join(f"{key}={value}\n" for key, value in settings.items() if _is_passed_on(key, value))


def npm_settings(user: User) -> Iterator[Setting | ConfigFile]:
    """npm's settings, which the others read too. Bun and pnpm 11 take some of them only from a file."""
    found: dict[str, str] = {}
    own = user.path("NPM_CONFIG_USERCONFIG", user.path("npm_config_userconfig", user.home / NPMRC))
    for file in [own, *user.project_files(NPMRC)]:
        found |= _read_ini(read_text(file), user)
    for name, value in user.variables("(?i)npm_config_.*").items():
        key = name.lower().removeprefix("npm_config_")
        found[key if key.startswith("@") else key.replace("_", "-")] = value
    yield ConfigFile(NPMRC, _as_ini(found))
    for key, value in matching(found, r"registry|@[\w.-]+:registry|cafile").items():
        yield f"npm_config_{key}", value
    yield from user.variables("COREPACK_NPM_REGISTRY").items()
    yield None, found.get("registry", "https://registry.npmjs.org")


def pnpm_settings(user: User) -> Iterator[Setting | ConfigFile]:
    """Before version 11 pnpm reads `rc`, and from then on the other two."""
    folder = user.native(user.config, "Library/Preferences") / "pnpm"
    for name in ("rc", "auth.ini"):
        yield ConfigFile(f"pnpm/{name}", _as_ini(_read_ini(read_text(folder / name), user)))
    kept: list[str] = []
    for entry in re.finditer(r"(?m)^(\w+):[ \t]*([^#\n]*).*(?:\n[ -].*)*", read_text(folder / "config.yaml")):
        lines = entry[0].splitlines()
        if _is_passed_on(entry[1], entry[2].strip()):
            kept += [line.partition(" #")[0] for line in lines if not _CREDENTIAL.search(line.partition(":")[0])]
    yield ConfigFile("pnpm/config.yaml", "".join(f"{line}\n" for line in kept))
    for name, value in user.variables("(?i)pnpm_config_.*").items():
        if _is_passed_on(name.lower().removeprefix("pnpm_config_"), value):
            yield name, value


def bun_settings(user: User) -> Iterator[Setting | ConfigFile]:
    import tomli_w

    own = _bun_install(read_toml(user.home / ".bunfig.toml") | read_toml(user.config / ".bunfig.toml"))
    yield ConfigFile(".bunfig.toml", tomli_w.dumps({"install": own}))
    for file in user.project_files("bunfig.toml"):  # Bun reads these itself, and their hosts have to be reached
        yield None, tomli_w.dumps(_bun_install(read_toml(file)))
    yield from user.variables("BUN_CONFIG_REGISTRY").items()


def _bun_install(settings: Table) -> Table:
    """The table `install`, with each registry as a bare address."""

    def address(registry: str | Table) -> str:
        return registry if isinstance(registry, str) else registry.get("url", "")

    install = {key: value for key, value in settings.get("install", {}).items() if _is_passed_on(key, value)}
    if "registry" in install:
        install["registry"] = address(install["registry"])
    if "scopes" in install:
        install["scopes"] = {scope: address(registry) for scope, registry in install["scopes"].items()}
    return install


def yarn_settings(user: User) -> Iterator[Setting]:
    variables = {"registry": "YARN_REGISTRY", "npmRegistryServer": "YARN_NPM_REGISTRY_SERVER"}
    found: dict[str, str] = {}
    for folder in [user.home, *user.project]:
        text = read_text(folder / ".yarnrc") + "\n" + read_text(folder / ".yarnrc.yml")
        for key, url in re.findall(r"""(?m)^(.*(?:registry|RegistryServer))["':\s]+(http[^\s"']+)""", text):
            if key in variables:
                found[variables[key]] = url
            elif not key.lstrip().startswith("#"):
                yield None, url  # the registry of one scope
    own = read_text(user.home / ".yarnrc.yml")
    for key, value in re.findall(r"""(?m)^(enableScripts|npmMinimalAgeGate|nodeLinker): *["']?([\w-]+)""", own):
        if not any(key in read_text(file) for file in user.project_files(".yarnrc.yml")):
            yield "YARN_" + re.sub("(?=[A-Z])", "_", key).upper(), value
    found |= user.variables("YARN_(REGISTRY|NPM_REGISTRY_SERVER)")
    yield from found.items() or [(None, "https://registry.yarnpkg.com")]


def node_options(user: User) -> dict[str, str]:
    """Those that change how code runs. One that names a file, as an editor's debugger does, could not be read."""
    wanted = r"--(experimental-[\w-]+|no-[\w-]+|openssl-legacy-provider|(max-old-space-size|conditions)=[\w-]+)"
    words = user.env.get("NODE_OPTIONS", "").split()
    kept = [word for word in words if re.fullmatch(wanted, word) and word != "--experimental-loader"]
    return {"NODE_OPTIONS": " ".join(kept)} if kept else {}


def stores(user: User) -> list[Store]:
    path = user.path("PNPM_HOME", user.native(user.data, "Library") / "pnpm") / "store"
    # pnpm would otherwise start a store of its own on the workspace's mount. Newer versions read only the second file.
    settings = {
        "pnpm/rc": f"store-dir={path}\n",
        "pnpm/config.yaml": f"storeDir: {json.dumps(str(path), ensure_ascii=False)}\n",
    }
    # It can be huge, and what the project has from it is in node_modules too.
    return [Store(path, "pnpm-lock.yaml", is_copied=False, settings=settings)]
