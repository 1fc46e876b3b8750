"""What a command can reach. Every file and server that one is aimed at here is a decoy of the test's own."""

import os
import socket
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import pytest

from goalkeep.agent.ecosystems.ecosystem import Checks
from goalkeep.agent.ecosystems.project_files import ProjectFiles
from goalkeep.agent.ecosystems.python import PYTHON
from goalkeep.agent.ecosystems.table import SHELL_READER
from goalkeep.agent.files.disk import remove_tree
from goalkeep.agent.sandbox import selection as confinement
from goalkeep.store.errors import UserError
from goalkeep.store.goal.contract import Permissions
from goalkeep.store.settings import Settings
from support.project import GIVE_UP, KEY
from support.repository import Repository
from support.sandboxes import BUBBLEWRAP, EVERY_WAY, LANDLOCK, need_overlays, need_sandbox
from support.trees import commit_all, contents, git, plant

EVERY_KIND = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "off"], indirect=True)


@pytest.fixture
def home(project, monkeypatch):
    plant(folder := project.root / "user", {".ssh/key": "DECOY"})
    monkeypatch.setenv("HOME", str(folder))
    return folder


@EVERY_KIND
def test_a_command_ends_as_it_would_in_a_shell_with_no_input(project, shell_in):
    run = shell_in()
    workspace = run.runtime.sandbox.workspace_as_seen(run.copy)
    assert run("pwd; cat; echo oops >&2; yes | head -1").output == f"{workspace}\noops\ny\n"
    assert [run(command).ending for command in ("exit 3", "kill -9 $$")] == ["exit 3", "killed by signal 9"]
    assert run.runtime.sandbox.run(run.copy, ["no-such-program"], 60).code == 127
    assert run("printf 'a\\377b'").output == "a\ufffdb"


def test_a_command_reaches_the_workspace_and_its_own_folder_and_nothing_else(project, home, shell_in):
    plant(project.root, {"beside/file": "DECOY", "shared/file": "given"})
    project.write("link", "")
    run = shell_in(allow={"read": ["shared"]})
    decoys = [home / ".ssh/key", project.root / "beside/file", project.home.log_file]
    for decoy in decoys:
        assert run(f"ln -sf '{decoy}' link; cat link || cat '{decoy}'").code == 1
    run(f"echo x > '{decoys[0]}'; rm '{decoys[1]}'; cd '{project.root}'; echo x | tee beside/new shared/file")
    assert [file.read_text() for file in (*decoys[:2], project.root / "shared/file")] == ["DECOY", "DECOY", "given"]
    assert not (project.root / "beside/new").exists()

    assert run(f'cat {project.root}/shared/file > "$TMPDIR/kept"').code == run('cp "$TMPDIR/kept" copy').code == 0
    assert (run.copy.root / "copy").read_text() == "given"


def test_only_the_check_that_names_a_path_reaches_it(project, shell_in):
    plant(project.root, {"held/file": "DECOY"})
    run, held = shell_in(), str(project.root / "held")
    assert run(f"cat {held}/file", permissions=Permissions(reads=(held,))).output == "DECOY"
    assert run(f"touch {held}/new", permissions=Permissions(reads=(held,))).code == 1
    assert run(f"touch {held}/new", permissions=Permissions(writes=(held,))).code == 0
    assert run(f"cat {held}/file").code == 1


def test_a_symlink_in_the_place_of_a_granted_folder_grants_nothing(project, home, shell_in):
    run = shell_in()
    run(f"ln -s '{home}/.ssh' out")
    run("echo x > out/key", permissions=Permissions(writes=(str(project.workspace / "out"),)))
    assert (home / ".ssh/key").read_text() == "DECOY"


@pytest.mark.parametrize(("protocol", "kind"), [("tcp", socket.SOCK_STREAM), ("udp", socket.SOCK_DGRAM)])
def test_there_is_no_network_unless_it_is_granted(shell_in, protocol, kind):
    with socket.socket(type=kind) as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)
        hear = (server.listen() or server.accept) if protocol == "tcp" else lambda: server.recv(9)
        run, send = shell_in(), f"echo hi > /dev/{protocol}/127.0.0.1/{server.getsockname()[1]}"
        run(send)
        with pytest.raises(BlockingIOError):
            hear()
        run(send, permissions=Permissions(network=True))
        server.settimeout(30)
        assert hear()


@EVERY_KIND
def test_a_command_sees_only_the_variables_that_are_allowed_and_never_the_key(shell_in, monkeypatch):
    for name in ("WANTED", "DATABASE_URL", "HTTPS_PROXY", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, f"/{name}")
    run = shell_in(allow={"env": ["WANTED"]})
    seen = run("env").output
    assert "=/WANTED" in seen
    assert "=/LD_LIBRARY_PATH" in seen
    assert not any(word in seen for word in (KEY, "DATABASE_URL", "HTTPS_PROXY"))
    assert "HTTPS_PROXY" in run("env", permissions=Permissions(network=True)).output


def test_a_command_can_neither_read_nor_signal_another_process(shell_in):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": "DECOY"}) as decoy:
        run = shell_in()
        assert "DECOY" not in run(f"cat /proc/{decoy.pid}/environ").output
        assert run(f"kill -0 {decoy.pid}").code == 1


@EVERY_KIND
@pytest.mark.parametrize("times_out", [False, True])
def test_nothing_that_a_command_started_outlives_it(project, shell_in, times_out):
    run, nap = shell_in(), project.nap
    daemons = f"trap '' TERM HUP; setsid {nap} & (env -i setsid {nap} >/dev/null 2>&1 &); {nap} & sleep 0.1; echo up"
    for seconds in (0.3, 1, 5, 25):  # a busy machine may time out before they are up
        if (finished := run(f"{daemons}; {nap}", seconds) if times_out else run(daemons)).output:
            break
    assert not project.nappers()
    assert (finished.ending, finished.output) == ("timed out" if times_out else "exit 0", "up\n")
    assert run("true").code == 0


@EVERY_KIND
def test_a_flood_of_output_is_kept_as_its_head_and_tail_in_bounded_memory(shell_in):
    run = shell_in()
    tracemalloc.start()
    try:
        output = run("echo first; head -c 200000000 /dev/zero; echo last").output
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert output.startswith("first")
    assert output.endswith("last\n")
    assert "bytes of output were not kept" in output
    assert peak < 25_000_000


@EVERY_WAY
def test_the_users_folder_survives_any_command(project, shell_in):
    plant(project.workspace, {"api/.env": "A=1", "web/node_modules/x": "1", "libs/vendor/x": "1", ".env": "B=2"})
    commit_all(project.workspace / "libs/vendor")
    commit_all(project.workspace)
    run = shell_in()
    was = contents(project.workspace)
    assert run("git log --oneline && git status --short").code == 0
    harm = "echo x > .env; echo x > web/node_modules/x; mv api a; mv web w; mv libs l; rm -rf ./* .env .git"
    run("git -c user.name=a -c user.email=a@example.com commit --allow-empty -m x")
    run(harm)
    run(f"cd '{project.workspace}' && {{ {harm}; }}")
    assert contents(project.workspace) == was


@LANDLOCK
def test_without_mounts_the_users_folder_cannot_be_read(project, shell_in):
    assert shell_in()(f"cat '{project.workspace}/numbers_lib.py'").code == 1


@EVERY_KIND
def test_a_secret_is_empty_but_for_the_check_that_names_it(project, shell_in):
    plant(project.workspace, {".env": "TOKEN=decoy-value", "real": "OTHER=decoy-other", ".env.local": Path("real")})
    run = shell_in()
    assert run("cat .env .env.local real").output == ""
    named = run("grep -q decoy .env && cat .env", permissions=Permissions(reads=(str(project.workspace / ".env"),)))
    assert (named.code, named.output) == (0, "TOKEN=[redacted]")
    assert run("cat .env").output == ""


@pytest.mark.parametrize(("branch", "afterwards"), [(False, "A=1\nB=2\n"), (True, "A=1\n")])
def test_off_a_branch_a_command_that_writes_a_secret_changes_the_users_own(project, shell_in, branch, afterwards):
    Repository(project)
    project.write(".env", "A=1\n")
    run = shell_in(branch=branch)
    secret = (str(project.workspace / ".env"),)
    run("echo only-read >> .env", role="tool", permissions=Permissions(reads=secret))
    run("echo B=2 >> .env", role="tool", permissions=Permissions(writes=secret))
    assert project.read(".env") == afterwards
    assert run("cat .env").output == ""


@BUBBLEWRAP
def test_the_log_and_hidden_checks_are_masked_inside_a_folder_that_may_be_read(project, shell_in):
    plant(project.root, {"held/check.sh": "DECOY", "open": "given"})
    run = shell_in(allow={"read": ["."]}, evidence=[{"run": "sh ../held/check.sh", "hidden": True, "reads": ["held"]}])
    assert run("cat ../open ../held/check.sh ../home/events.db 2>/dev/null").output == "given"


@LANDLOCK
def test_without_mounts_a_hidden_check_in_a_folder_that_may_be_read_is_a_start_error(project, sandbox):
    plant(project.root, {"shared/held/check.sh": "false"})
    hidden = {"run": f"sh {project.root}/shared/held/check.sh", "hidden": True, "reads": ["shared/held"]}
    with pytest.raises(UserError, match="cannot be hidden inside"):
        project.play(GIVE_UP, allow={"read": ["shared"]}, evidence=[hidden])


@LANDLOCK
def test_queue_names_a_weaker_sandbox(project, sandbox):
    Repository(project)
    assert "Landlock, which is weaker" in project.cli("queue", project.goal_file()).stderr


@BUBBLEWRAP
def test_a_command_that_discards_its_writes_leaves_nothing(project, shell_in):
    need_overlays(project.workspace)
    plant(project.workspace, {"api/.env": "A=1", "api/code": "1"})
    run = shell_in()
    was = contents(run.copy.root)
    assert run("touch new api/new && rm api/code && cat api/.env", discard_writes=True).output == ""
    assert contents(run.copy.root) == was


@BUBBLEWRAP
def test_a_sandbox_that_cannot_be_set_up_is_not_taken_for_a_failing_command(shell_in):
    run = shell_in()
    run.runtime.sandbox.tmp.rmdir()
    with pytest.raises(UserError, match="The sandbox could not be set up: bwrap"):
        run("true")


def test_a_toolchain_in_the_home_folder_works_and_its_neighbours_stay_hidden(project, home, shell_in, monkeypatch):
    tool = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/data"\n'
    plant(home, {"sdk/bin/tool": (tool, 0o755), "sdk/lib/data": "works", ".local/bin/tool": home / "sdk/bin/tool"})
    hidden = [".cargo/credentials.toml", ".local/share/uv/credentials/x", ".local/share/other"]
    plant(home, dict.fromkeys(hidden, "DECOY") | {".local/lib/x": "", ".cargo/bin/x": ""})
    plant(project.workspace, {"bin/key": home / ".ssh/key"})
    monkeypatch.setenv("PATH", f"{project.workspace}/bin:{home}/.local/bin:{home}/.cargo/bin:{os.environ['PATH']}")
    monkeypatch.delenv("CARGO_HOME", raising=False)
    assert shell_in()(f"tool; cd '{home}'; cat .ssh/key {' '.join(hidden)} 2>/dev/null").output == "works"


def test_home_holds_only_the_toolchains_and_forgets_what_a_command_wrote_there(home, shell_in):
    plant(home, {".gitconfig": "DECOY", ".rustup/settings": "found"})
    run = shell_in()
    assert run("cat ~/.rustup/settings && test ! -e ~/.gitconfig && touch ~/new && echo !").output == "found!\n"
    assert run("test -e ~/new").code == 1
    assert not (home / "new").exists()


def test_git_and_the_projects_own_environment_work_in_a_worktree(project, shell_in):
    main = project.workspace.rename(project.root / "main")
    commit_all(main)
    git(main, "worktree", "add", "--detach", project.workspace)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.workspace / ".venv"], check=True)
    run = shell_in()
    output = run("git log --format=%s; python -c 'import sys; print(sys.prefix)'").output
    assert output == f"All\n{run.runtime.sandbox.workspace_as_seen(run.copy)}/.venv\n"


@pytest.mark.parametrize(
    ("installed", "is_refused"),
    [
        ({"lib.pth": "{other}/src"}, True),
        ({"__editable___lib_finder.py": "MAPPING = {{'lib': '{other}/src/lib'}}"}, True),
        ({"__editable___lib_finder.py": "MAPPING = {{'unrelated.lib': '{other}/src/lib'}}"}, False),
        ({"lib.pth": "{own}/src"}, False),
    ],
)
def test_checks_that_would_import_another_checkout_are_a_start_error(tmp_path, installed, is_refused):
    own, other = tmp_path / "own", tmp_path / "other"
    site = {name: text.format(own=own, other=other) for name, text in installed.items()}
    plant(tmp_path, {"own/src/lib/__init__.py": "", "other/src/lib/__init__.py": ""})
    plant(tmp_path / "env", {"bin/python3": ("", 0o755), "lib/python3.11/site-packages": site})
    env = {"PATH": f"{tmp_path}/env/bin"}
    files = ProjectFiles(own, list, {}.get)
    scripts = [SHELL_READER.commands("pytest")]
    checks = Checks(scripts, env, files, own, own, Path.resolve, see_checkout=False, are_confined=True)
    if is_refused:
        with pytest.raises(UserError, match="import `lib` from another checkout"):
            PYTHON.check_links(checks)
    else:
        PYTHON.check_links(checks)
        assert PYTHON.linked_sources(env)


def test_a_bubblewrap_that_the_system_forbids_gives_way_to_the_fallback(project):
    need_sandbox(confinement.NATIVE)
    plant(project.root, {"bin/bwrap": ("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1", 0o755)})
    env = {"PATH": f"{project.root}/bin:{os.environ['PATH']}"}
    if not confinement.container_engine():
        said = project.cli("run", project.goal_file(evidence=[{"run": "true"}]), env=env).stderr
        assert project.show()["sandbox"] == confinement.NATIVE
        assert "weaker than bubblewrap" in said

    project.configure('sandbox = "bubblewrap"\n')
    assert "bubblewrap: bwrap: No permissions" in project.refusal("run", project.goal_file(), env=env)


def test_landlock_is_not_chosen_beside_a_container_engine_unless_it_is_asked_for(project, monkeypatch):
    monkeypatch.setattr(confinement, "BEST_FIRST", ("bubblewrap", "landlock"))
    monkeypatch.setattr(confinement, "sandbox_fault", {"bubblewrap": "bwrap: No permissions"}.get)
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as decoy:
        decoy.bind(f"{folder}/engine.sock")
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/engine.sock")
        with pytest.raises(UserError, match=r"Landlock cannot keep commands from .*engine\.sock"):
            confinement.choose_sandbox(project.goal(), Settings())
        assert confinement.choose_sandbox(project.goal(), Settings(sandbox="landlock")) == "landlock"


def test_a_container_that_masks_proc_is_named_as_the_cause(monkeypatch):
    need_sandbox("bubblewrap")
    fault = "bwrap: Can't mount proc on /newroot/proc: Operation not permitted"
    monkeypatch.setattr(confinement, "sandbox_fault", lambda _: fault)
    assert "masks parts of /proc" in confinement.bubblewrap_remedy()


def test_a_toolchain_from_a_snap_runs_without_snapd(project, shell_in, monkeypatch):
    real = {"bin/tool": ("#!/bin/sh\necho works", 0o755), "lib/data": "", "meta/snap.yaml": "confinement: classic\n"}
    plant(project.root / "snap", {"bin/tool": ("#!/bin/sh\necho needs snapd", 0o755), "tool/current": real})
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{project.root}/snap/bin")
    assert shell_in()("tool").output == "works\n"


def test_with_no_sandbox_only_a_goal_that_says_so_starts(project, monkeypatch):
    monkeypatch.setattr(confinement, "sandbox_fault", lambda _: "it is missing")
    with pytest.raises(UserError, match=r'No sandbox works here.*it is missing.*, or put sandbox = "off"'):
        project.play(GIVE_UP)
    assert project.play(GIVE_UP, sandbox="off")["sandbox"] == "off"


def test_scratch_folders_that_a_check_locked_are_removed(as_a_user):
    plant(as_a_user, {"scratch/a/b/file": "", "kept/file": "", "scratch/link": as_a_user / "kept"})
    (as_a_user / "kept").chmod(0o555)
    for folder in ("scratch/a/b", "scratch/a", "scratch"):
        (as_a_user / folder).chmod(0o400)
    remove_tree(as_a_user / "scratch")
    assert [(path.name, path.stat().st_mode & 0o777) for path in as_a_user.iterdir()] == [("kept", 0o555)]
