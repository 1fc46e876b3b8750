"""Off a branch, the copy's git follows the user's HEAD, and the user's repository is never written."""

import pytest

from goalkeep.agent.files.subfolder_git import rule_inside
from goalkeep.store import events as ev
from support.meanwhile import Meanwhile
from support.project import FINISH, GIVE_UP, MEND, shell
from support.repository import Repository
from support.trees import contents, git

ASK_GIT = shell("git branch --show-current; git log -1 --format=%s; git status --short; git remote -v")


def answers(project):
    return [result.text for result in project.events(ev.ToolReturned)]


def with_no_commit(project):
    git(project.workspace, "init", "-qb", "main")
    return project.workspace, "main\n"


def in_a_merge(project):
    repository = Repository(project)
    repository.git("switch", "-qc", "side")
    project.write("side", "")
    repository.commit("Side")
    repository.git("switch", "-q", "main")
    repository.git("merge", "--no-ff", "--no-commit", "side")
    return project.workspace, "main\nStart\nA  side\n"


def as_a_worktree(project):
    Repository(project).git("worktree", "add", "-qb", "other", project.root / "other")
    return project.root / "other", "other\nStart\n"


@pytest.mark.parametrize("arrange", [with_no_commit, in_a_merge, as_a_worktree])
def test_git_answers_in_the_copy_as_it_does_in_the_folder(project, sandbox, arrange):
    folder, expected = arrange(project)
    was = contents(project.workspace / ".git")
    run = project.play(ASK_GIT, MEND, FINISH, workspace=str(folder))
    assert run["stamp"] == "REAL"
    assert answers(project)[0].startswith(expected)
    assert "* 2" in (folder / "numbers_lib.py").read_text()
    assert contents(project.workspace / ".git") == was


def test_it_follows_a_switch_and_a_commit_and_knows_no_remote(project, sandbox, monkeypatch):
    repository = Repository(project)
    repository.git("remote", "add", "origin", "https://ada:token@example.invalid/x")

    def commit_elsewhere():
        repository.git("switch", "-qc", "side")
        project.write("notes.md", "mine")
        repository.commit("Mine")

    Meanwhile(monkeypatch).during_command("git branch", commit_elsewhere)
    project.play(ASK_GIT, ASK_GIT, MEND, FINISH)
    before, after, *_ = answers(project)
    assert before.startswith("main\nStart\n")
    assert after.startswith("side\nMine\n")
    assert "notes.md" not in after
    assert "example.invalid" not in before + after


def test_below_the_top_git_knows_the_workspace_and_nothing_else(project, sandbox, monkeypatch):
    project.write("web/page.txt", "old\n")
    project.write("web/.env", "KEY=hunter22hunter22\n")
    project.write("payroll.txt", "private\n")
    repository = Repository(project)
    outside = repository.git("rev-parse", "HEAD:payroll.txt", "HEAD:web/.env")
    project.write("web/staged.txt", "new\n")
    repository.git("add", "web/staged.txt")
    project.write("web/page.txt", "edited\n")
    project.write("web/settings.local", "ignored from the top\n")
    objects = shell("git cat-file --batch-all-objects --batch-check; git show HEAD:page.txt :staged.txt")

    Meanwhile(monkeypatch).during_command("git cat-file", lambda: repository.commit("Mine"))
    project.play(
        ASK_GIT, objects, ASK_GIT, GIVE_UP, workspace=str(project.workspace / "web"), evidence=[{"run": "false"}]
    )
    before, listed, after, *_ = answers(project)
    assert before == "main\nStart\n M page.txt\nA  staged.txt\n[exit 0]"
    assert "old\nnew\n" in listed
    assert [sha for sha in outside.split() if sha in listed] == []
    assert after == "main\nMine\n[exit 0]"


def test_below_the_top_the_users_repository_is_neither_written_nor_shown(project, sandbox):
    project.write("web/page.txt", "old\n")
    Repository(project)
    was = contents(project.workspace / ".git")
    look = shell(f"ls '{project.workspace}/.git/objects/info' .git/objects/info/alternates")
    project.play(look, GIVE_UP, workspace=str(project.workspace / "web"), evidence=[{"run": "false"}])
    assert answers(project)[0].count("ls: cannot") == 2
    assert contents(project.workspace / ".git") == was


@pytest.mark.parametrize(
    ("rule", "inside"),
    [
        ("build/", "build/"),
        ("!*.keep", "!*.keep"),
        ("/build", None),
        ("apps/*/dist/", "/dist/"),
        ("!/apps/web/dist/index.html", "!/dist/index.html"),
        ("apps/api/dist", None),
        ("apps/web/", None),
        ("apps/**/out", "/**/out"),
    ],
)
def test_an_ignore_rule_from_above_is_rewritten_for_the_workspace(rule, inside):
    assert rule_inside(rule, ("apps", "web")) == inside
