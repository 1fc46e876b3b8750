"""What `packages` comes to, for a user whose home and programs are the test's own."""

import json

import pytest

from goalkeep.agent.ecosystems.user import User
from goalkeep.agent.sandbox.network.hosts import with_packages
from goalkeep.agent.sandbox.network.registries import resolve_registries
from support.servers import WebServer
from support.trees import plant

EVERY_TOOL = ("pip", "uv", "npm", "yarn", "cargo", "go")


@pytest.fixture
def resolve(tmp_path, monkeypatch):
    monkeypatch.setattr(User, "config_files", lambda user, name: [user.home / ".config" / name])  # not /etc
    monkeypatch.setenv("no_proxy", "*")

    def resolved(tools, files=(), **env):
        plant(tmp_path, {f"bin/{tool}": ("", 0o755) for tool in tools} | dict(files))
        return resolve_registries({"HOME": f"{tmp_path}/user", **env}, f"{tmp_path}/bin", tmp_path / "project")

    return resolved


def names(registries):
    return {host.removesuffix(":443") for host in registries.hosts}


def test_with_no_settings_it_is_the_public_registries_of_the_tools_that_are_installed(resolve):
    assert names(resolve(["npm"])) == {"registry.npmjs.org"}
    assert names(resolve(EVERY_TOOL)) == {
        *("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "registry.yarnpkg.com"),
        *("index.crates.io", "static.crates.io", "proxy.golang.org", "sum.golang.org"),
    }


def test_mirrors_take_the_place_of_the_public_ones_and_no_credential_is_kept(resolve):
    with WebServer(json.dumps({"dl": "https://crates.test/{crate}"})) as index:
        files = {
            "user/.config/pip/pip.conf": "[global]\nindex-url = https://me:SECRET@pip.test/simple\n"
            "cert = /certs/ca.pem\nextra-index-url =\n  http://localhost:3141/dev?token=SECRET\n  file:///wheels\n",
            "user/.config/uv/uv.toml": '[[index]]\nurl = "https://SECRET@uv.test/simple"\ndefault = true\n',
            "project/pyproject.toml": '[[tool.uv.index]]\nurl = "https://torch.test"\nexplicit = true\n',
            "user/.npmrc": "registry=https://old.test\n//npm.test/:_authToken=SECRET\n@us:registry=https://${AT}/us\n",
            "project/.npmrc": 'registry="https://npm.test/"\n',
            "user/.yarnrc.yml": 'npmRegistryServer: "https://yarn.test"\nnpmAuthToken: SECRET\n',
            "user/.cargo/config.toml": '[source.crates-io]\nreplace-with = "ours"\n'
            f'[source.ours]\nregistry = "sparse+http://127.0.0.1:{index.port}/"\n',
            "user/.config/go/env": "GOPROXY=https://old.test\nGOSUMDB=off\n",
        }
        found = resolve(
            EVERY_TOOL, files, AT="scope.test", GOPROXY="https://a:SE@CRET@go.test,https://b:SECRET@go2.test"
        )
    assert names(found) == {
        *("pip.test", "localhost:3141", "uv.test", "torch.test", "npm.test", "scope.test", "yarn.test"),
        *(f"localhost:{index.port}", "crates.test", "go.test", "go2.test"),
    }
    assert found.env["PIP_INDEX_URL"] == "https://pip.test/simple"
    assert found.env["npm_config_@us:registry"] == "https://scope.test/us"
    assert found.paths == ("/certs/ca.pem", "/wheels")
    assert "CRET" not in repr(found)


def test_settings_that_are_broken_are_left_for_their_tools_to_report(resolve):
    files = {"user/.config/pip/pip.conf": b"\xff[", "project/uv.toml": "index = 3", "user/.cargo/config.toml": "["}
    assert {"pypi.org", "index.crates.io"} <= names(resolve(EVERY_TOOL, files))


def test_package_managers_get_the_users_settings_less_the_credentials(resolve):
    files = {
        "user/.npmrc": "ignore-scripts=true\nmin-release-age=7\n_auth=SECRET\notp=123456\nfoo=SECRET\ncache=/my/cache\n"
        "//npm.test/:_authToken=SECRET\n@us:registry=https://me:SECRET@npm.test/us\n",
        "user/.config/pnpm/config.yaml": "minimumReleaseAge: 60\nminimumReleaseAgeExclude:\n  - a\nstoreDir: /my\n"
        "httpsProxy: SECRET\n",
        "user/.bunfig.toml": '[install]\nexact = true\nregistry = {url = "https://bun.test", token = "SECRET"}\n',
        "user/.config/uv/uv.toml": 'exclude-newer = "7 days"',
        "user/.yarnrc.yml": "enableScripts: false",
    }
    found = resolve(["pnpm", "bun", "uv", "yarn"], files, npm_config_legacy_peer_deps="true")
    assert found.files[".npmrc"].split() == [
        *("ignore-scripts=true", "min-release-age=7", "@us:registry=https://npm.test/us", "legacy-peer-deps=true")
    ]
    assert found.files["pnpm/config.yaml"] == "minimumReleaseAge: 60\nminimumReleaseAgeExclude:\n  - a\n"
    assert found.files[".bunfig.toml"] == '[install]\nexact = true\nregistry = "https://bun.test"\n'
    assert (found.env["UV_EXCLUDE_NEWER"], found.env["YARN_ENABLE_SCRIPTS"]) == ("7 days", "false")
    assert {"npm.test", "bun.test"} <= names(found)
    assert "SECRET" not in repr(found)


def test_the_host_of_the_users_registry_means_packages(tmp_path, monkeypatch):
    plant(tmp_path, {"bin/bun": ("", 0o755)})
    monkeypatch.setenv("PATH", f"{tmp_path}/bin")
    monkeypatch.setenv("BUN_CONFIG_REGISTRY", "https://npm.test/all")
    assert with_packages(["npm.test", "localhost:1", "*.test"]) == ("packages", "localhost:1", "*.test")
