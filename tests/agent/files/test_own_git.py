"""Off a branch, the copy's git follows the user's HEAD, and the user's repository is never written."""

import pytest

from goalkeep.store import events as ev
from support.meanwhile import Meanwhile
from support.project import FINISH, MEND, shell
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
