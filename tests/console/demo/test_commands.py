"""`goalkeep demo`, and `goalkeep run` on a sample, as a user types them."""

import json
import re
import shutil
import tomllib
from pathlib import Path

from goalkeep.console.demo.samples import SAMPLES, SITE_ADDRESS, named_sample
from goalkeep.console.demo.scripted import SHOWCASE, list_demos
from support.api import Answer
from support.trees import plant

NO_KEY = {"ANTHROPIC_API_KEY": None}


def files_of(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found if "__pycache__" not in path.parts}


def test_demo_with_no_name_and_no_terminal_reports_four_endings_and_exits_0(project):
    before = files_of(SAMPLES)
    printed = project.cli("demo", env=NO_KEY).stdout
    assert re.findall(r"── ([\w-]+):", printed) == list(SHOWCASE)
    assert all(word in printed for word in ("REAL", "CLAIMED", "stuck", "goalkeep approve", "simulated"))
    assert files_of(SAMPLES) == before


def test_where_no_sandbox_works_a_demo_still_runs_and_a_real_model_does_not(project):
    plant(project.root, {"bin/bwrap": ("#!/bin/sh\nexit 1", 0o755)})
    quick_pytest = Path(project.env["PYTHONPATH"], "sitecustomize.py").read_text()
    plant(project.root, {"site/sitecustomize.py": f"{quick_pytest}sys.modules['nono_py'] = None"})
    env = {"PATH": f"{project.root}/bin:{project.env['PATH']}", "PYTHONPATH": str(project.root / "site")}
    done = project.cli("demo", "reproduce-bug", "--json", env=env, cold=True)
    assert json.loads(done.stdout)["sandbox"] == "off"
    assert "The sandbox is off" in done.stderr
    assert "it needs nono-py" in project.refusal("run", "reproduce-bug", env=env, cold=True)


def test_headless_demo_gives_the_approval_that_its_ending_needs_and_says_so(project):
    done = project.cli("demo", "permit-office", "--json", env=NO_KEY)
    assert json.loads(done.stdout)["stamp"] == "REAL"
    assert "Given by the demo" in done.stderr


def test_demos_are_listed_and_a_misspelt_name_gets_a_suggestion(project):
    assert [line.split()[0] for line in project.cli("demo", "--list").stdout.splitlines()] == list(list_demos())
    assert "stuck-loop" in project.refusal("demo", "stuck_loop")


def test_sample_is_copied_to_a_new_folder_only(project):
    project.cli("demo", "bug-ticket", "--copy", "mine")
    assert files_of(project.workspace / "mine") == files_of(SAMPLES / "bug-ticket")
    assert "already exists" in project.refusal("demo", "impossible", "--copy", "mine")


def test_sample_is_known_by_its_name_or_its_installed_path_but_the_users_own_file_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = SAMPLES / "impossible"
    assert {named_sample(subject) for subject in ("impossible", str(sample), str(sample / "goal.toml"))} == {sample}
    shutil.copytree(sample, "impossible")
    assert {named_sample(subject) for subject in ("impossible", "impossible/goal.toml", "Fix it " * 99)} == {None}


def test_run_gives_a_sample_to_the_real_sdk_and_leaves_the_installed_one_as_it_was(project):
    script, before = (SAMPLES / "cited-sources/script.toml").read_text(), files_of(SAMPLES)

    def worker(position, request):
        address = re.search(r"127\.0\.0\.1:\d+", json.dumps(request["system"]))[0]
        assert address != SITE_ADDRESS
        return Answer(tomllib.loads(script.replace(SITE_ADDRESS, address))["turns"][position]["calls"])

    project.api.worker = worker
    no_python = {"PATH": "/usr/bin:/bin"}  # as after `pipx install`
    run = json.loads(project.cli("run", str(SAMPLES / "cited-sources/goal.toml"), "--json", env=no_python).stdout)
    assert run["stamp"] == "REAL"
    assert project.api.billed > 0
    assert files_of(SAMPLES) == before


def test_lint_tries_a_sample_in_a_copy(project):
    before = sorted((SAMPLES / "reproduce-bug" / "workspace").rglob("*"))
    assert "test_paging.py" in project.cli("lint", "reproduce-bug").stdout
    assert sorted((SAMPLES / "reproduce-bug" / "workspace").rglob("*")) == before


def test_sample_that_cannot_start_leaves_no_copy_behind(project):
    assert "API key" in project.refusal("run", "trailing-commas", env=NO_KEY)
    assert "--detach" in project.refusal("run", "cited-sources", "--detach")
    assert not list(project.home.demos.iterdir())
