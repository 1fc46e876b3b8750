"""A command that takes too much of the machine costs only itself. Every limit here is small, and so is every excess."""

import os
import re

import pytest

from goalkeep.agent.files.snapshots import limits as snapshot_limits
from goalkeep.agent.sandbox import limits, usage
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.parsing.amounts import parse_bytes
from support.outside import DONE, MENDING, Outside, bash
from support.project import BROKEN, FINISH, GREP, MEND, shell
from support.sandboxes import BUBBLEWRAP, need_sandbox

EVERY_KIND = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "off"], indirect=True)
SMALL = {"disk": "10MB", "memory": "60MB", "processes": 20}
FILL = "head -c 30000000 /dev/zero"
HOLD = "python -c 'import os, time; held = b\"x\" * {}; {}; time.sleep({})'"


@pytest.mark.parametrize(("text", "size"), [("2GB", 2e9), (" 1.5 g ", 1.5e9), ("64MiB", 64 << 20), ("5000000", 5e6)])
def test_sizes_as_people_write_them(text, size):
    assert parse_bytes(text) == size


@pytest.mark.parametrize("text", ["4", "", "lots", "-1GB", "50%"])
def test_what_is_no_size(text):
    with pytest.raises(ValueError, match="500MB"):
        parse_bytes(text)


@EVERY_KIND
def test_a_command_past_a_limit_is_killed_and_what_it_filled_goes(project, shell_in):
    run = shell_in(limits=SMALL)
    run('echo kept > "$TMPDIR/earlier"')
    commands = {
        f'{FILL} > "$TMPDIR/log"; {project.nap}': "10 MB of disk",
        f"echo edit > notes; {FILL} > numbers_lib.py": "10 MB of disk",
        f'exec 3> "$TMPDIR/gone"; rm "$TMPDIR/gone"; {FILL} >&3; {project.nap}': "10 MB of disk",
        HOLD.format(100_000_000, "pass", 100): "60 MB of memory",
        f"for n in $(seq 30); do setsid {project.nap} & done; wait": "20 processes",
    }
    for command, limit in commands.items():
        assert f"killed for taking more than {limit}" in run(command).ending
    assert not project.nappers()
    assert run('cat "$TMPDIR"/{earlier,log} notes numbers_lib.py 2> /dev/null').output == f"kept\nedit\n{BROKEN}"


@BUBBLEWRAP
@pytest.mark.parametrize("file", ["~/log", "/dev/shm/log"])
def test_files_in_memory_count_as_memory(project, shell_in, file):
    assert "of memory" in shell_in(limits={"memory": "20MB"})(f"{FILL} > {file}; {project.nap}").ending


@BUBBLEWRAP
def test_the_disk_is_a_share_for_the_run_and_what_is_deleted_is_given_back(project, shell_in):
    project.write("asset", os.urandom(12_000_000))  # the copy of this is not the commands' doing
    project.configure('limits.disk = "10MB"\n')
    run = shell_in()
    write = "head -c 6000000 /dev/zero > /tmp/"
    assert [run(f"rm -f /tmp/a; {write}a").code for _ in range(3)] == [0, 0, 0]
    assert run(f"{write}b").exceeded
    assert run("ls /tmp/?").output == "/tmp/a\n"


@BUBBLEWRAP
def test_memory_that_processes_share_counts_once(shell_in):
    assert shell_in(limits=SMALL)(HOLD.format(30_000_000, "os.fork(); os.fork()", 0.5)).code == 0


@BUBBLEWRAP
def test_the_default_for_the_disk_is_half_of_what_is_free(shell_in, monkeypatch):
    run = shell_in()
    tmp = run.runtime.sandbox.tmp
    monkeypatch.setattr(usage, "free_space", lambda _: 40_000_000 - sum(file.stat().st_size for file in tmp.iterdir()))
    assert run("head -c 15000000 /dev/zero > /tmp/build").code == 0
    ending = run("head -c 15000000 /dev/zero > /tmp/more").ending
    assert re.search(r"2[0-5] MB of disk", ending)  # the file grows between the looks at free and at used space


@BUBBLEWRAP
def test_the_defaults_for_memory_and_processes_are_shares_of_what_is_free(project, shell_in, monkeypatch):
    monkeypatch.setattr(limits, "LEAST_MEMORY", 30_000_000)
    monkeypatch.setattr(limits, "LEAST_PROCESSES", 10)
    run = shell_in()
    hungry = HOLD.format(60_000_000, "pass", "{}")
    assert run(f"for n in $(seq 20); do sleep 0.3 & done; {hungry.format(0.3)}").code == 0
    monkeypatch.setattr(usage, "free_memory", lambda: 0)
    monkeypatch.setattr(usage, "free_processes", lambda _: 0)
    assert "of memory" in run(hungry.format(100)).ending
    assert "limits.processes" in run(f"for n in $(seq 20); do {project.nap} & done; wait").ending


def test_setup_is_held_to_the_limits(project):
    with pytest.raises(UserError, match=r"`setup`.*limits\.disk"):
        project.play(MEND, FINISH, setup=f'{FILL} > "$TMPDIR/log"', limits=SMALL)


def test_a_file_that_no_snapshot_could_hold_is_deleted_and_the_run_goes_on(project, monkeypatch):
    monkeypatch.setattr(snapshot_limits, "MAX_FILE_BYTES", 10_000_000)
    fill = shell(f"{FILL} > debug.log; mkdir .pytest_cache; {FILL} > .pytest_cache/build")
    assert project.play(fill, shell("ls debug.log .pytest_cache"), MEND, FINISH)["stamp"] == "REAL"
    told, listed = (result.text for result in project.events(ev.ToolReturned)[:2])
    assert "debug.log was deleted" in told
    assert "build" in listed


def test_a_check_past_a_limit_is_an_error_that_the_worker_can_mend(project):
    check = {"run": f'{GREP["run"]} || {FILL} > "$TMPDIR/log"'}
    assert project.play(shell("true"), MEND, FINISH, evidence=[check], limits=SMALL)["stamp"] == "REAL"
    assert "limits.disk" in project.events(ev.Checked)[0].summary


def test_an_outside_agent_is_restarted_and_told(project, monkeypatch):
    need_sandbox("bubblewrap")
    outside = Outside(project, monkeypatch)
    run = outside.play(bash(f"{FILL} > log; {project.nap}"), bash(MENDING), DONE, limits={"disk": "10MB"})
    assert run["stamp"] == "REAL"
    assert outside.heard("killed for taking more than 10 MB of disk")[1] == 1
    assert outside.repository.git("diff", "--name-only", "HEAD", run["branch"]).split() == ["numbers_lib.py"]
