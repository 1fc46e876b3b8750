"""On a branch the worker may install, and the checks prove only what is on the branch."""

import os
import signal

import pytest

from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.api import call, together
from support.evidence import need_discarded_writes, results, write
from support.project import FINISH, GIVE_UP, GREP, MEND, eventually, shell
from support.repository import Repository
from support.sandboxes import EVERY_WAY
from support.trees import contents, plant


@pytest.fixture
def repo(project):
    plant(project.workspace, {"package.json": "1\n", "node_modules/lib/version": "0\n"})
    repository = Repository(project)
    plant(project.workspace, {"data/edited": "start\n", "data/deleted": "start\n"})
    return repository


def said(project):
    return [result.text for result in project.events(ev.ToolReturned)]


@EVERY_WAY
def test_checks_see_nothing_that_stays_off_the_branch_and_keep_caches_of_their_own(project, repo, sandbox):
    before = repo.state()
    off_branch = (
        "echo w > node_modules/lib/version; echo w > data/edited; rm data/deleted; echo w > data/made;"
        "mkdir -p .venv venv/bin .tox; touch venv/pyvenv.cfg; ln -s /bin/true venv/bin/cat; echo w | tee .venv/x .tox/x"
    )
    look = "cat node_modules/lib/version data/* .venv/x .tox/x 2>/dev/null"
    check = {"id": "look", "run": f"{look}; mkdir -p .tox; echo check >> .tox/x; {GREP['run']}"}
    by_file = [{"file": "data/made"}, {"absent": "start", "paths": ["data/"]}]
    answers = shell(off_branch), together(MEND, shell(look), FINISH)
    run = project.play(*answers, evidence=[check, *by_file], done_condition=["look"], branch=True)

    assert [item["state"] for item in run["evidence"]] == ["met", "missing", "missing"]
    seen = [result.output.split() for result in results(project, "look")]
    assert seen == [["0", "start", "start", *["check"] * earlier] for earlier in range(3)]
    assert said(project)[2].split()[:5] == ["w"] * 5
    assert not project.events(ev.Refused, ev.OperatorEdited)
    assert repo.changed_by(run["branch"]) == {"numbers_lib.py": "M"}
    assert repo.state() == before


@EVERY_WAY
def test_checks_see_no_empty_folder_but_those_of_the_start(project, repo, sandbox):
    project.write("old/module.py", "")
    repo.commit("Old")
    (project.workspace / "spool/in").mkdir(parents=True)
    check = {"id": "look", "run": f"ls -d old logs spool/* later/* 2>/dev/null; {GREP['run']}"}
    answers = shell("rm old/*; mkdir -p logs/a spool/out later"), write("later/file", ""), MEND, shell("ls -d old logs")
    assert project.play(*answers, FINISH, evidence=[check], branch=True)["stamp"] == "REAL"
    assert results(project, "look")[-1].output.split() == ["later/file", "spool/in"]
    assert said(project)[3].split()[:2] == ["logs", "old"]


@EVERY_WAY
def test_setup_starts_from_the_checkout_each_time_and_keeps_only_dependency_folders(project, repo, sandbox):
    before = repo.state()
    setup = "cat package.json >> node_modules/lib/version; test ! -e .venv && mkdir .venv && cp package.json .venv/; "
    look = "cat node_modules/lib/version .venv/package.json node_modules/own stray 2>/dev/null"
    answers = [
        shell("echo w | tee node_modules/own node_modules/lib/version .venv/package.json >/dev/null; touch notes"),
        write("package.json", "2\n"),
        together(shell(look), call("read", path="node_modules/lib/version"), write("node_modules/x", ""), GIVE_UP),
    ]
    run = project.play(*answers, evidence=[{"run": f"{look}; false"}], branch=True, setup=setup + "echo x > stray")

    assert [result.output.split() for result in results(project)] == [["0", "1", "1"]] * 2 + [["0", "2", "2"]]
    assert len(project.events(ev.SetupRan)) == 2
    assert run["status"] == "impossible"
    assert said(project)[2].split()[:3] == ["0", "2", "2"]
    assert "2" in said(project)[3].split()[-1]
    assert "Only commands write there" in said(project)[4]
    assert repo.changed_by(run["branch"]) == {"notes": "A", "package.json": "M"}
    assert repo.state() == before


def test_a_setup_that_fails_is_a_start_error_and_later_a_failed_check(project, repo, sandbox):
    goal = {"branch": True, "setup": "grep -q 1 package.json || { echo no such package; exit 7; }"}
    run = project.play(together(MEND, write("package.json", "2"), FINISH), budget={"iterations": 1}, **goal)
    assert run["stamp"] == "CLAIMED"
    assert results(project)[-1].summary == "`setup` failed with exit 7: no such package"
    project.write("package.json", "2")
    with pytest.raises(UserError, match=r"(?s)`setup` .* failed with exit 7.*--allow packages.*no such package"):
        project.play(MEND, **goal)


@EVERY_WAY
def test_off_a_branch_setup_serves_the_checks_and_the_user_is_told_to_install(project, repo, sandbox):
    setup = "cp package.json node_modules/lib/version"
    check = {"run": "grep -q 2 node_modules/lib/version"}
    goal = {"evidence": [check], "setup": setup, "protect": {"except": ["package.json"]}}
    run = project.play(write("package.json", "2\n"), FINISH, **goal)
    assert run["stamp"] == "REAL"
    assert project.read("node_modules/lib/version") == "0\n"
    assert setup in project.cli("show", run["id"]).stdout


@EVERY_WAY
def test_setup_in_a_subfolder_may_install_at_the_top_of_the_repository(project, repo, sandbox):
    project.write("app/code", "")
    repo.commit("App")
    setup = "mkdir -p ../node_modules/hoisted; echo found > ../node_modules/hoisted/x"
    check = {"run": "cat ../node_modules/hoisted/x; false"}
    project.workspace /= "app"
    project.play(shell("cat ../node_modules/hoisted/x"), GIVE_UP, evidence=[check], branch=True, setup=setup)
    assert results(project)[0].output == "found\n"
    assert said(project)[0].startswith("found")
    assert not project.has("../node_modules/hoisted")


def test_a_setup_that_installs_a_copy_of_the_code_runs_again_after_every_change(project, repo):
    need_discarded_writes(project)
    record = f'{{"url": "{project.workspace.as_uri()}", "dir_info": {{}}}}'
    site = ".venv/lib/python3/site-packages"
    setup = f"mkdir -p {site}/a.dist-info; echo '{record}' > {site}/a.dist-info/direct_url.json; cp *.py {site}"
    run = project.play(MEND, FINISH, evidence=[{"run": f"cd {site}; {GREP['run']}"}], branch=True, setup=setup)
    assert run["stamp"] == "REAL"


def test_what_the_workers_code_installs_in_one_check_is_gone_in_the_next(project, repo, sandbox):
    check = {"run": "ls .venv; test -e plant && mkdir .venv && touch .venv/planted; false"}
    project.play(shell("touch plant"), shell("rm plant"), GIVE_UP, evidence=[check], branch=True)
    assert len(results(project)) == 3
    assert "planted" not in results(project)[-1].output


@pytest.mark.parametrize("sandbox", ["bubblewrap", "old bubblewrap"], indirect=True)
def test_package_stores_are_dependency_folders_and_the_users_own_are_never_written(project, repo, sandbox, monkeypatch):
    plant(project.workspace, {"Cargo.toml": "", "go.mod": ""})
    plant(home := project.root / "user", {".cargo/registry/users": ""})
    monkeypatch.setenv("HOME", str(home))
    for name in ("CARGO_HOME", "GOPATH", "GOMODCACHE"):
        monkeypatch.delenv(name, raising=False)
    look, was = "ls ~/.cargo/registry ~/go/pkg/mod | grep -v : | xargs", contents(home)
    setup = "touch ~/.cargo/registry/by-setup ~/go/pkg/mod/module"
    answers = shell("touch ~/.cargo/registry/by-worker changed"), shell(look), GIVE_UP
    check = {"run": f"{look}; touch ~/.cargo/registry/by-check 2>/dev/null; false"}
    project.play(*answers, evidence=[check], branch=True, setup=setup, allow={"hosts": ["example.invalid"]})
    assert results(project)[-1].output == "by-setup users module\n"
    assert said(project)[1].startswith("by-setup by-worker users module")
    assert contents(home) == was


def test_what_the_worker_installs_does_not_choose_what_it_may_read(project, repo, sandbox):
    plant(project.root, {"private/secret.py": "DECOY", "a project/.venv/bin/python3": ("", 0o755)})
    site = ".venv/lib/python3/site-packages"
    project.play(shell(f"mkdir -p {site}; echo {project.root}/private > {site}/a.pth"), GIVE_UP,
                 shell(f"cat {project.root}/private/secret.py"), GIVE_UP, branch=True)  # fmt: skip
    project.resume()
    project.ended()
    assert "DECOY" not in said(project)[2]
    assert "exit 1" in said(project)[2]


@pytest.mark.parametrize("sandbox", ["landlock"], indirect=True)
def test_the_workers_own_folders_come_back_after_a_crash_in_a_check(project, repo, sandbox):
    check = {"run": f"test -e slow && {project.nap}; false"}
    own = "echo w | tee node_modules/lib/version data/edited data/made; touch slow"
    run = project.start_playing(shell(own), evidence=[check], branch=True)
    eventually(project.nappers)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    project.ended()
    project.cli("stop", run)
    found = contents(project.home.copy_of(run))
    assert [found[path][0] for path in ("node_modules/lib/version", "data/edited", "data/made")] == [b"w\n"] * 3
    assert not project.events(ev.OperatorEdited, ev.CheckRewrote)


@pytest.mark.parametrize(
    ("files", "fields", "setup"),
    [
        (["uv.lock", "pnpm-lock.yaml"], {}, "uv sync --frozen --inexact && pnpm install --frozen-lockfile"),
        (["../go.mod", "../.git"], {}, "go mod download"),
        (["../go.mod", ".git"], {}, None),
        (["uv.lock"], {"setup": "make deps"}, "make deps"),
        (["uv.lock"], {"branch": False}, "uv sync --frozen --inexact"),
        (["uv.lock"], {"allow": {"hosts": ["localhost:6379"]}}, None),
    ],
)
def test_with_packages_allowed_the_lock_file_names_the_setup(project, files, fields, setup):
    plant(project.workspace, dict.fromkeys(files, ""))
    assert project.goal(**{"branch": True, "allow": {"hosts": ["packages"]}} | fields).setup == setup


@EVERY_WAY
def test_an_ignored_build_from_the_start_never_stands_in_for_the_present_code(project, repo, sandbox):
    """`build` goes by times, as make does. `use` only reads what that made."""
    plant(project.workspace, {"source": "one\n"})
    os.utime(project.workspace / "source", (0, 0))
    repo.commit("Source")
    plant(project.workspace, {"built.local": "one\n"})
    build = "test built.local -nt source || cp source built.local"
    evidence = [{"id": "build", "run": build}, {"id": "use", "run": "cat built.local; false"}]
    answers = shell(f"echo two > source; {build}"), write("source", "three\n"), GIVE_UP
    run = project.play(*answers, evidence=evidence, branch=True)
    assert [result.output for result in results(project, "use")] == ["one\n", "two\n", "three\n"]
    assert repo.changed_by(run["branch"]) == {"source": "M"}
    assert not project.events(ev.CheckRewrote)


@EVERY_WAY
@pytest.mark.parametrize("branch", [True, False])
def test_what_git_tracks_is_source_in_a_dependency_folder_or_a_cache(project, repo, sandbox, branch):
    tracked = ["node_modules/lib/patched", "node_modules/lib/gone", ".gradle/init.gradle"]
    plant(project.workspace, dict.fromkeys(tracked, "old\n"))
    repo.git("add", "-f", *tracked)
    repo.commit("Vendor")
    work = together(
        write("node_modules/lib/patched", "new\n"),
        shell("sed -i s/old/new/ .gradle/init.gradle; rm node_modules/lib/gone; echo w > node_modules/lib/own"),
        write("package.json", "2\n"),
    )
    check = {"run": f"cat node_modules/lib/* .gradle/*; {GREP['run']}"}
    setup = "rm -r node_modules/lib; mkdir node_modules/lib; cd node_modules/lib; echo 1 | tee version patched gone"
    fields = {"setup": setup if branch else None, "protect": {"except": ["package.json"]}}
    run = project.play(work, together(MEND, FINISH), evidence=[check], branch=branch, **fields)

    assert run["stamp"] == "REAL", run["message"]
    assert results(project)[-1].output.split() == ["new", "1" if branch else "0", "new"]
    if branch:
        assert [repo.changed_by(run["branch"])[path] for path in tracked] == ["M", "D", "M"]
    else:
        assert [project.has(path) and project.read(path) for path in tracked] == ["new\n", False, "new\n"]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "old bubblewrap"], indirect=True)
def test_setup_installs_in_a_view_of_an_environment_outside_the_project(project, repo, sandbox, monkeypatch):
    plant(project.root, {"environment/version": "0\n"})
    project.write("uv.lock", "")
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(project.root / "environment"))
    fields = {"setup": 'echo 1 >> "$UV_PROJECT_ENVIRONMENT/version"', "allow": {"hosts": ["a.test"]}}
    project.play(GIVE_UP, evidence=[{"run": 'cat "$UV_PROJECT_ENVIRONMENT/version"; false'}], branch=True, **fields)
    assert results(project)[0].output.split() == ["0", "1"]
    assert (project.root / "environment/version").read_text() == "0\n"
