"""What ordinary tools find in a sandbox: their caches, their stores, git's settings, sockets and terminals."""

import sys

import pytest
from click.testing import CliRunner

from goalkeep.agent.sandbox import selection, supervised
from goalkeep.agent.sandbox.checkup import examine
from goalkeep.agent.sandbox.seatbelt import seatbelt_rules
from goalkeep.console.cli import checkups
from goalkeep.store.errors import UserError
from goalkeep.store.goal.contract import Evidence
from support.project import GIVE_UP
from support.sandboxes import LANDLOCK, need_sandbox
from support.trees import plant


@pytest.fixture
def home(project, monkeypatch):
    monkeypatch.setenv("HOME", str(folder := project.root / "user"))
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GOPATH", "GOMODCACHE", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    folder.mkdir()
    return folder


def as_a_check(run, command, **fields):
    return run(command, role="check", permissions=Evidence(run=command, **fields))


def test_toolchains_and_granted_folders_in_the_users_cache_are_found_and_its_other_folders_are_not(home, shell_in):
    found = ["node/corepack/v1/pnpm/9.0.0/bin", "pypoetry/virtualenvs/app/bin", "browsers/engine"]
    plant(home / ".cache", dict.fromkeys(found, "found ") | {"hub/token": "DECOY"})
    plant(home, {".config/go/env": f"GOMODCACHE={home}/modules\nGOPROXY=https://DECOY@x\n", "modules/m": "module"})
    run = shell_in(allow={"read": ["~/.cache/browsers"]})
    for cache in ("$XDG_CACHE_HOME", "$HOME/.cache"):
        command = f'cd "{cache}"; cat {" ".join(found)} hub/token "$GOMODCACHE/m" ~/.config/go/env 2> /dev/null'
        assert run(command).output == as_a_check(run, command).output == "found found found module"
    run('echo spoilt > "$XDG_CACHE_HOME/browsers/engine"')
    assert (home / ".cache/browsers/engine").read_text() == "found "


def test_build_caches_last_for_the_run_and_the_workers_are_not_the_checks(home, shell_in):
    plant(home, {".cache/go-build/log": "the user's\n", ".cache/other/file": ""})
    run, add = shell_in(allow={"read": ["~/.cache"]}), 'mkdir -p "$GOCACHE"; cd "$GOCACHE"; echo {} >> log; cat log'
    assert [run(add.format("worker")).output.split() for _ in range(2)] == [["worker"], ["worker", "worker"]]
    assert as_a_check(run, add.format("hidden"), hidden=True).output == "hidden\n"
    assert [as_a_check(run, add.format("check")).output.split() for _ in range(2)] == [["check"], ["check", "check"]]
    assert run('ls "$XDG_CACHE_HOME/other/"').output == "file\n"


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_old_and_new_versions_of_pnpm_are_told_where_the_users_store_is(home, shell_in, monkeypatch):
    monkeypatch.setenv("PNPM_HOME", str(home / "pnpm"))
    plant(home, {"pnpm/store/index": ""})
    run, store = shell_in(), str(home / "pnpm/store")
    assert run('cat "$XDG_CONFIG_HOME/pnpm/rc"').output == f"store-dir={store}\n"
    assert run('cat "$XDG_CONFIG_HOME/pnpm/config.yaml"').output.strip() == f'storeDir: "{store}"'


def test_a_link_that_a_command_leaves_among_its_settings_leads_the_runner_nowhere(project, home, shell_in):
    plant(project.root, {"outside/gitconfig": "DECOY"})
    run = shell_in()
    run(f'rm -r "$XDG_CONFIG_HOME"; ln -s "{project.root}/outside" "$XDG_CONFIG_HOME"')
    assert run("git config --global safe.directory").output == "*\n"
    assert (project.root / "outside/gitconfig").read_text() == "DECOY"


def test_a_test_can_commit_as_the_user_who_keeps_the_rest_of_their_git_configuration(home, shell_in):
    rest = "[core]\nquotepath\n[commit]\ngpgsign = true\n[http]\nextraHeader = DECOY\n[include]\npath = ~/.more\n"
    plant(home, {".gitconfig": f'[user]\nname = "Zoë \\"Z\\" Li"\n{rest}', ".more": "[user]\nemail = z@example.org\n"})
    commit = "git init -q -b main && git commit -q --allow-empty -m x && git log --format='%an <%ae>'"
    output = shell_in()(f'cd "$TMPDIR" && {commit}; git config --list').output
    assert output.startswith('Zoë "Z" Li <z@example.org>\n')
    assert "DECOY" not in output
    assert "core.quotepath=true" in output  # a key with no value is true, and an empty one false


def test_a_unix_socket_fits_in_the_temporary_folder_however_deep_the_state_folder_is(shell_in):
    run, bind = shell_in(), "import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])"
    command = f'{sys.executable} -S -c "{bind}" "$TMPDIR/{"s" * 80}"'
    assert run(command).code == as_a_check(run, command).code == 0


@LANDLOCK
def test_doctor_says_what_landlock_lacks_without_namespaces(project, sandbox, monkeypatch):
    allowance = supervised._allowance
    monkeypatch.setattr(supervised, "_allowance", lambda *a, **k: allowance(*a, **k) | {"namespaces": False})
    report = "\n".join(examine("landlock", project.home.state))
    assert "runs git" in report
    assert "cannot serve on loopback" in report
    assert "pseudo-terminal" in report


@LANDLOCK
def test_with_namespaces_landlock_has_a_loopback_and_terminals_of_its_own(shell_in):
    need_sandbox("bubblewrap")  # or else namespaces may not be allowed here
    code = "import os, socket; print(os.ttyname(os.openpty()[1])); s = socket.create_server(('127.0.0.1', 0))"
    assert (
        shell_in()(f'{sys.executable} -S -c "{code}; socket.create_connection(s.getsockname())"').output
        == "/dev/pts/0\n"
    )


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_doctor_names_a_tool_that_does_not_run_in_the_sandbox(project, sandbox, monkeypatch):
    plant(project.root, {"tools/make": (f"#!/bin/sh\ncat '{project.root}/hidden'", 0o755), "hidden": ""})
    monkeypatch.setenv("PATH", f"{project.root}/tools", prepend=":")
    report = "\n".join(examine("bubblewrap", project.home.state))
    assert "runs git" in report
    assert "cannot run make: cat: " in report
    assert "overlays" in report
    assert "allow.hosts works" in report


def test_doctor_and_the_start_name_apparmor_when_it_is_what_blocks_bubblewrap(project, monkeypatch):
    plant(project.root, {"bin/bwrap": ("", 0o755), "switch": "1\n"})
    monkeypatch.setenv("PATH", f"{project.root}/bin", prepend=":")
    monkeypatch.setattr(selection, "APPARMOR_SWITCH", project.root / "switch")
    for module in (selection, checkups):
        monkeypatch.setattr(module, "sandbox_fault", lambda _: "bwrap: setting up uid map: Permission denied")
    with pytest.raises(UserError) as refusal:
        project.play(GIVE_UP)
    for said in (str(refusal.value), CliRunner().invoke(checkups.doctor).output):
        assert "AppArmor denies" in said
        assert f"profile bwrap {project.root}/bin/bwrap " in said
        assert "Install" not in said


def test_nono_takes_the_rules_for_macos(tmp_path):
    allowed = pytest.importorskip("nono_py").CapabilitySet()
    for rule in (rules := seatbelt_rules([tmp_path / 'a "quoted" (folder'])):
        allowed.platform_rule(rule)
    assert rules[-1].endswith('/a \\"quoted\\" (folder"))')
