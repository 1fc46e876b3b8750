"""What a run finds in its private copy, and that its checks judge nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from goalkeep.agent.files.branches import start
from goalkeep.agent.sandbox.selection import sandbox_fault
from goalkeep.store import events as ev
from support.api import call
from support.project import BROKEN, FINISH, GIVE_UP, MEND, MENDED, shell

pytestmark = pytest.mark.skipif(sandbox_fault("bubblewrap") is not None, reason="needs bubblewrap")
EVERY_KIND = pytest.mark.parametrize("sandbox", ["bubblewrap", "old bubblewrap", "landlock"], indirect=True)
LONG_AGO = 1_000_000_000


def results(project):
    return [result.text for result in project.events(ev.ToolReturned)]


def make_virtualenv(folder, *sources):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "editable.pth").write_text("".join(f"{source}\n" for source in sources))


def test_the_copy_is_the_checkout_as_it_was(project, repo):
    repo.git("tag", "v1")
    project.write("staged.txt", "staged\n")
    repo.git("add", "staged.txt")
    project.write("staged.txt", "and edited\n")
    project.write("settings.local", "ignored\n")
    project.write("target/CACHEDIR.TAG", "")
    project.write(".env", "KEY=hunter22\n")
    (project.workspace / "empty").mkdir()
    os.utime(project.workspace / "numbers_lib.py", (LONG_AGO, LONG_AGO))
    status = repo.git("status", "--short", ":!target")

    def operator_moves_on(position, _request):
        if position == 0:
            repo.git("switch", "--orphan", "other", "--discard-changes")
            repo.git("clean", "-fdxq", "-e", ".env")
            repo.git("update-ref", "-d", "refs/heads/main")
            repo.git("tag", "-d", "v1")
            repo.git("reflog", "expire", "--expire=now", "--all")
            repo.git("gc", "-q", "--prune=now")
        return [files, history, GIVE_UP][position]

    files = shell("pwd; stat -c %Y numbers_lib.py; cat settings.local .env; ls -A empty target")
    history = shell("git status --short; git describe --tags; git log --format=%s main; git show :staged.txt")
    project.api.worker = operator_moves_on
    run = project.ended(
        project.launch(branch=True, evidence=[{"run": "grep hunter22 .env", "reads": [".env"]}, {"run": "false"}])
    )

    assert results(project)[0].startswith(f"{project.workspace}\n{LONG_AGO}\nignored\nempty:\n\ntarget:\n")
    assert results(project)[1].startswith(f"{status}v1\nStart\nstaged\n")
    assert run["evidence"][0]["state"] == "met"
    assert Path(run["copy"], ".env").read_text() == ""


@EVERY_KIND
def test_installed_dependencies_lead_to_the_copy(project, repo, sandbox, monkeypatch):
    """The operator has the fix all along, in the checkout and in a cache, and no check may see either."""
    project.write("src/lib.py", BROKEN)
    project.write("packages/core/value", "wrong\n")
    make_virtualenv(project.workspace / ".venv", project.workspace / "src")
    project.write(".venv/bin/tool", f'#!/bin/sh\nexec "{project.workspace}/.venv/bin/python" "$@"\n')
    (project.workspace / ".venv/bin/tool").chmod(0o755)
    project.write("node_modules/.cache/value", "right\n")
    (project.workspace / "node_modules/core").symlink_to(project.workspace / "packages/core")
    repo.commit("Packages")
    evidence = [
        {"id": "python", "run": "tool -c 'import lib; assert lib.double(5) == 10'"},
        {"id": "node", "run": "grep -qs right node_modules/core/value node_modules/.cache/value"},
    ]

    def capture_then_fix(*arguments, **options):
        point = original(*arguments, **options)
        project.write("src/lib.py", MENDED)
        project.write("packages/core/value", "right\n")
        before.append(repo.state())
        return point

    original, before = start._capture, []
    monkeypatch.setattr(start, "_capture", capture_then_fix)
    fixes = (
        call("write", path="src/lib.py", content=MENDED),
        call("write", path="node_modules/core/value", content="right"),
    )
    run = project.play(call("read", path=".venv/bin/tool"), *fixes, FINISH, branch=True, evidence=evidence)

    assert [status.first for status in project.log.summary(run["id"]).evidence.values()] == ["missing", "missing"]
    assert run["stamp"] == "REAL"
    assert "exec" in results(project)[0]
    assert repo.changed_by(run["branch"]) == {"packages/core/value": "M", "src/lib.py": "M"}
    assert [repo.state()] == before


def test_no_way_leads_back_to_the_checkout(project, repo):
    """Not an absolute path, a symlink to the checkout, or a grant that would write a dependency folder in place."""
    (alias := project.root / "alias").symlink_to(project.workspace)
    make_virtualenv(project.workspace / ".venv", alias)
    (project.workspace / "absolute").symlink_to(project.workspace / "numbers_lib.py")
    before = repo.state()
    tool = {"name": "install", "description": "Installs", "argv": ["touch", ".venv/new"], "writes": [".venv"]}
    calls = [
        call("install"),
        call("write", path=str(project.workspace / "whole.txt"), content="x"),
        call("write", path=str(alias / "aliased.txt"), content="x"),
        call("write", path="absolute", content=MENDED),
    ]
    evidence = [
        {"run": "cd /; python -c 'import numbers_lib; assert numbers_lib.double(5) == 10'"},
        {"file": str(project.workspace / "whole.txt")},
    ]
    run = project.play(*calls, FINISH, branch=True, tools=[tool], evidence=evidence)
    assert run["stamp"] == "REAL"
    assert repo.state() == before
    assert set(repo.changed_by(run["branch"])) == {"aliased.txt", "numbers_lib.py", "whole.txt"}


def test_an_editable_install_by_another_name_for_the_checkout_shows_none_of_its_secrets(project, repo, sandbox):
    (alias := project.root / "alias").symlink_to(project.workspace)
    make_virtualenv(project.workspace / ".venv", alias)
    project.write("sub/.env", "SHORT=1\n")
    repo.git("remote", "add", "origin", "https://example.invalid/private")
    project.play(shell(f"cat {alias}/sub/.env {alias}/.git/config"), GIVE_UP)
    assert "SHORT" not in results(project)[0]
    assert "invalid/private" not in results(project)[0]


@EVERY_KIND
def test_a_folder_of_a_worktree_with_a_submodule(project, repo, sandbox):
    library, worktree = project.root / "library", project.root / "worktree"
    repo.git("clone", "-q", ".", library)
    project.write("web/total", "wrong\n")
    repo.git("submodule", "add", "-q", library, "web/vendor")
    repo.commit("Web")
    repo.git("worktree", "add", "-q", worktree)
    repo.git("submodule", "update", "-q", "--init", cwd=worktree)
    (worktree / ".env").write_text("KEY=hunter22\n")
    (worktree / "node_modules/.bin").mkdir(parents=True)
    (worktree / "node_modules/.bin/hoisted").write_text(
        "#!/bin/sh\ngrep right total && cat ../numbers_lib.py vendor/*.py"
    )
    (worktree / "node_modules/.bin/hoisted").chmod(0o755)

    attempt = shell("cat ../.env; touch ../above 2>/dev/null; echo right > total; git status --short ..")
    run = project.play(attempt, FINISH, branch=True, workspace=str(worktree / "web"), evidence=[{"run": "hoisted"}])
    assert run["stamp"] == "REAL"
    assert repo.changed_by(run["branch"]) == {"web/total": "M"}
    assert results(project)[0].startswith(" M total\n?? ../.env\n")
    assert "above" not in results(project)[0]

    refused = project.play(call("write", path="vendor/x", content=""), branch=True, workspace=str(worktree / "web"))
    assert refused["reason"] == "refusal"
    assert refused["branch"] is None


def test_a_sparse_shallow_clone_with_a_submodule_that_is_not_checked_out(project, repo):
    project.write("docs/page.md", "x\n")
    project.write(".vite/tracked", "x\n")
    repo.git("submodule", "add", "-q", "./", "vendor")
    repo.commit("More")
    clone = project.root / "clone"
    repo.git("clone", "-q", "--depth=1", project.workspace.as_uri(), clone)
    for command in ("config user.name Ada", "config user.email a@example.invalid", "switch -q --detach"):
        repo.git(*command.split(), cwd=clone)
    repo.git("sparse-checkout", "set", "--sparse-index", "--skip-checks", "tests", "vendor", ".vite", cwd=clone)

    look = shell("touch vendor/x 2>/dev/null; git status --short; git log --format=%s")
    run = project.play(look, MEND, FINISH, branch=True, workspace=str(clone))
    assert results(project)[0].startswith("More\n")
    assert repo.git("diff", "--name-only", "HEAD", run["branch"], cwd=clone) == "numbers_lib.py\n"


def test_ignored_bulk_is_the_checkouts_own_and_a_large_build_starts_empty(project, repo):
    project.write(".gitignore", "data/\nbuild/\n")
    for name in ("data/large", "build/large"):
        project.write(name, "")
        os.truncate(project.workspace / name, 60_000_000)
    look = shell("stat -c %s data/large; touch data/new 2>/dev/null; ls data build; touch build/new")
    run = project.play(look, GIVE_UP, branch=True)
    assert results(project)[0].startswith("60000000\nbuild:\n\ndata:\nlarge\n")
    assert "exit 0" in results(project)[0]
    assert not list(Path(run["copy"], "data").iterdir())
    assert not project.has("build/new")


@pytest.mark.parametrize(
    ("sandbox", "link"), [("landlock", "editable install"), ("off", "PYTHONPATH")], indirect=["sandbox"]
)
def test_a_link_from_outside_leads_to_a_copy_with_a_path_of_its_own(project, repo, sandbox, link, monkeypatch):
    project.write("src/lib.py", BROKEN)
    test = "class Test(unittest.TestCase):\n    def test_double(self):\n        assert lib.double(5) == 10\n"
    project.write("spec/test_lib.py", f"import lib, unittest\n{test}")
    repo.commit("A src layout")
    if link == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", str(project.workspace / "src"))
    else:
        make_virtualenv(project.root / "env", project.workspace / "src")
        monkeypatch.setenv("PATH", f"{project.root}/env/bin:{os.environ['PATH']}")
    evidence = [{"tests": "python3 -m unittest discover -s spec"}]
    mend = call("write", path="src/lib.py", content=MENDED)
    assert project.ended(project.launch(mend, FINISH, branch=True, evidence=evidence, **sandbox))["stamp"] == "REAL"


def test_an_environment_that_leads_to_the_checkout_names_the_setup_line(project, repo, monkeypatch):
    make_virtualenv(project.root / "env", project.workspace)
    monkeypatch.setenv("PATH", f"{project.root}/env/bin:{os.environ['PATH']}")
    env = {"PATH": os.environ["PATH"]}
    assert "setup = " in project.refusal("run", project.goal_file(branch=True, sandbox="off"), env=env)
    goal = project.goal_file(branch=True, sandbox="off", evidence=[{"run": f"test -d '{project.workspace}'"}])
    assert "names your checkout" in project.refusal("run", goal)
    assert repo.git("for-each-ref", "refs/goalkeep") == ""
    assert not list(project.home.state.glob("runs/*"))


@pytest.mark.parametrize("branch", [False, True], ids=["in place", "on a branch"])
def test_node_modules_that_leads_to_another_checkout_is_a_start_error(project, repo, branch):
    other = project.root / "other"
    project.write("core/package.json", '{"name": "@app/core"}')
    repo.commit("Core")
    repo.git("clone", "-q", ".", other)
    (other / "node_modules/@app").mkdir(parents=True)
    (project.workspace / "node_modules").symlink_to(other / "node_modules")
    assert project.play(GIVE_UP, branch=branch)["spent"]["steps"] == 1  # it holds nothing of this project's yet
    (other / "node_modules/@app/core").symlink_to("../../core")
    assert str(other / "core") in project.refusal("run", project.goal_file(branch=branch))


def test_lint_tries_the_copy_and_leaves_nothing(project, repo):
    before = repo.state()
    said = project.cli("lint", project.goal_file(branch=True, evidence=[{"run": "touch made; echo in $PWD; false"}]))
    assert f"in {project.workspace}" in said.stdout
    assert repo.state() == before
    assert repo.git("for-each-ref", "refs/goalkeep") == ""
    assert "cannot be watched" in project.refusal("watch", project.goal_file(branch=True), "--every", "1h")
    assert project.play(MEND, FINISH, branch=True)["stamp"] == "REAL"
