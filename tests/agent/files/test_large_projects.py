"""A large project's trees are written by other processes, and its copy while the first request is under way."""

import errno
import os

import pytest

from goalkeep.agent.files.snapshots import unpacking
from goalkeep.agent.models.scripted import Scripted
from goalkeep.store.errors import UserError
from support.project import BROKEN, FINISH, GIVE_UP, MEND, MENDED, shell
from support.repository import Repository


@pytest.fixture(autouse=True)
def every_project_is_large(monkeypatch):
    monkeypatch.setattr(unpacking, "FILES_A_PROCESS", 1)


def at_the_first_request(monkeypatch, action):
    reply = Scripted.reply

    def act_and_reply(*arguments):
        monkeypatch.setattr(Scripted, "reply", reply)
        action()
        return reply(*arguments)

    monkeypatch.setattr(Scripted, "reply", act_and_reply)


def fill_the_disk_for(monkeypatch, is_refused):
    write = unpacking._write_file

    def write_or_fail(snapshots, node, path, time):
        if is_refused(path):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(snapshots, node, path, time)

    monkeypatch.setattr(unpacking, "_write_file", write_or_fail)


def test_the_first_request_does_not_wait_for_the_copy(project, monkeypatch):
    repo = Repository(project)
    seen = []
    at_the_first_request(monkeypatch, lambda: seen.append(project.in_copy("").exists()))
    run = project.play(shell("cp numbers_lib.py before.txt"), MEND, FINISH, branch=True)
    assert seen == [False]
    assert repo.on_branch(run, "before.txt") == BROKEN
    assert repo.on_branch(run, "numbers_lib.py") == MENDED


def test_a_save_before_the_copy_is_whole_reaches_the_worker(project, monkeypatch):
    at_the_first_request(monkeypatch, lambda: project.write("saved.txt", "mine\n"))
    project.play(shell("cp saved.txt seen.txt"), MEND, FINISH)
    assert project.read("seen.txt") == "mine\n"


def test_a_full_disk_gives_the_room_back_and_says_so(project, monkeypatch):
    fill_the_disk_for(monkeypatch, lambda path: True)
    with pytest.raises(UserError, match=r"copy could not be made .* No space left"):
        project.play(GIVE_UP)
    assert not list(project.home.state.glob("runs/*/checks/*"))


def test_a_disk_that_fills_under_the_copy_holds_the_run_until_there_is_room(project, monkeypatch):
    with monkeypatch.context() as patch:
        fill_the_disk_for(patch, lambda path: "/checks/" not in path)
        run = project.play(MEND, FINISH)
    assert run["reason"] == "environment"
    assert "No space left" in run["message"]
    assert not project.in_copy("").with_name("draft").exists()

    project.resume()
    assert project.ended()["status"] == "success"
