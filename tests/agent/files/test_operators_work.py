"""A run keeps the user's folder in step. What they save is theirs, and one printed command brings back a loss."""

import os
import signal
from functools import partial

import pytest

from goalkeep.agent.control import forgetting, history, rewinding
from goalkeep.agent.control.locking import holding
from goalkeep.agent.files import folder as folder_module
from goalkeep.agent.files.workspace import MOST_ROUNDS
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.api import call, together
from support.meanwhile import Meanwhile, follow_way_back
from support.project import BROKEN, FINISH, GIVE_UP, GREP, LOOK, MEND, MENDED, TESTS, eventually, shell
from support.repository import Repository
from support.trees import commit_all, git, plant

EVERY_KIND = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"], indirect=True)
MINE = BROKEN + "\n\ndef triple(number):\n    return number * 3\n"
CHECK = "grep -qF"


@pytest.fixture
def meanwhile(monkeypatch):
    return Meanwhile(monkeypatch)


def saving(project, files):
    return partial(plant, project.workspace, files)


def saved_paths(project):
    return [file.path for edit in project.events(ev.OperatorEdited) for file in edit.files]


def rewind(project, step=0):
    return rewinding.rewind(project.log, project.show()["id"], step)


@pytest.mark.parametrize(
    "answer", [MEND, shell("echo other > other; echo new > numbers_lib.py")], ids=["write", "shell"]
)
def test_a_call_does_not_write_over_an_edit_that_the_worker_has_not_seen(project, meanwhile, answer):
    meanwhile.during_model_call(2, saving(project, {"numbers_lib.py": MINE}))
    project.play(LOOK, answer, GIVE_UP)
    assert project.read("numbers_lib.py") == MINE
    assert project.has("other") == (answer != MEND)
    assert "the operator has just edited numbers_lib.py" in project.events(ev.ToolReturned)[1].text
    assert "numbers_lib.py" in project.events(ev.Told)[-1].text
    assert not project.events(ev.Refused)


def test_nor_does_one_that_waited_behind_an_approval(project):
    run = project.play(together(shell("true", network=True), MEND), GIVE_UP)
    project.write("numbers_lib.py", MINE)
    project.cli("approve", run["id"])
    assert project.ended()["status"] == "impossible"
    assert project.read("numbers_lib.py") == MINE


def test_an_edit_that_the_worker_knowingly_replaces_can_be_brought_back(project, meanwhile):
    meanwhile.during_model_call(1, saving(project, {"numbers_lib.py": MINE}))
    assert project.play(LOOK, MEND, FINISH)["status"] == "success"
    follow_way_back(project, project.cli("show", "last").stdout)
    assert project.read("numbers_lib.py") == MINE


def test_a_save_during_a_call_that_cannot_write_is_the_operators(project, monkeypatch):
    monkeypatch.setattr("goalkeep.agent.interrupts.Interrupts.pause", lambda *_: project.write("conftest.py", "# mine"))
    assert project.play(call("wait", seconds=1), MEND, FINISH)["status"] == "success"
    assert rewind(project).paths == ["numbers_lib.py"]
    assert project.has("conftest.py")


@EVERY_KIND
def test_saves_during_checks_become_no_cache_refute_no_claim_and_outlast_a_rewind(project, sandbox, meanwhile):
    plant(project.workspace, {".gitignore": "data/\n", "notes.md": "old"})
    meanwhile.during_command(CHECK, saving(project, {"feature/mine.py": "1", "data/mine.csv": "2"}), step=0)
    meanwhile.during_command(CHECK, *(saving(project, {"notes.md": text}) for text in ("mine", "more")), step=2)
    run = project.play(
        shell("echo 3 > data/theirs; rm feature/mine.py"), together(MEND, FINISH), budget={"iterations": 1}
    )
    assert run["stamp"] == "REAL"
    assert project.events(ev.Surveyed)[-1].layout.caches == ()
    assert rewind(project).paths == ["data/theirs", "feature/mine.py", "numbers_lib.py"]
    assert [project.read(name) for name in ("notes.md", "feature/mine.py", "data/mine.csv")] == ["more", "1", "2"]


def test_a_pull_during_a_check_is_a_save_like_any_other(project, meanwhile):
    pulled = {"tests/test_numbers.py": "# pulled\n", "pulled.py": "1"}
    meanwhile.during_command(CHECK, saving(project, pulled), step=1)
    assert project.play(MEND, FINISH)["status"] == "success"
    assert {path: project.read(path) for path in pulled} == pulled
    assert saved_paths(project) == sorted(pulled)


def test_a_check_that_runs_between_a_stash_and_its_pop_sees_neither(project, meanwhile):
    repository = Repository(project)
    project.write("tests/test_numbers.py", TESTS + "# fails\n")
    meanwhile.around_command(CHECK, partial(repository.git, "stash"), partial(repository.git, "stash", "pop"))
    run = project.play(GIVE_UP, evidence=[{"run": "! grep -qF fails tests/test_numbers.py"}])
    assert run["status"] == "impossible"
    assert run["evidence"][0]["state"] == "missing"


@EVERY_KIND
def test_going_back_to_files_that_met_the_evidence_keeps_a_save_and_undoes_a_formatter(project, sandbox, meanwhile):
    meanwhile.during_command(CHECK, saving(project, {"notes.md": "mine"}), step=2)
    formatted = {"run": f"sed -i 's/  *$//' *.py; {GREP['run']}"}
    run = project.play(MEND, shell("echo 'spoilt  ' > numbers_lib.py"), evidence=[formatted], budget={"steps": 2})
    assert run["status"] == "success"
    assert (project.read("numbers_lib.py"), project.read("notes.md")) == (MENDED, "mine")


@EVERY_KIND
def test_a_checks_output_and_the_workers_caches_never_reach_the_folder(project, sandbox):
    project.write(".gitignore", "out/\nlog.txt\n")
    noisy = {"run": f"mkdir -p out empty; echo $RANDOM$RANDOM | tee out/$RANDOM > log.txt; {GREP['run']}"}
    litter = shell("mkdir -p hollow __pycache__ node_modules; touch __pycache__/a node_modules/b; echo A=1 > .env")
    run = project.play(litter, MEND, FINISH, evidence=[noisy])
    assert run["stamp"] == "REAL"
    assert sorted(path.name for path in project.workspace.iterdir()) == [".gitignore", "numbers_lib.py", "tests"]
    assert "The worker wrote .env" in run["message"]


@pytest.mark.parametrize("saved_at", [1, 3], ids=["before", "after"])
def test_a_saved_file_is_not_deleted_because_its_folder_becomes_a_cache_in_the_copy(project, meanwhile, saved_at):
    meanwhile.during_model_call(saved_at, saving(project, {"out/notes.md": "mine"}))
    run = project.play(LOOK, shell("mkdir -p out; touch out/CACHEDIR.TAG"), LOOK, MEND, FINISH)
    assert run["status"] == "success"
    assert [path.name for path in (project.workspace / "out").iterdir()] == ["notes.md"]


def test_an_ignored_log_that_a_server_keeps_writing_is_left_to_it(project, meanwhile):
    plant(project.workspace, {".gitignore": "*.log\n", "dev.log": ""})
    meanwhile.during_command(CHECK, *(saving(project, {"dev.log": str(n)}) for n in range(200)))
    assert project.play(MEND, FINISH)["stamp"] == "REAL"
    assert len(project.events(ev.CheckBegan)) < 10
    assert project.events(ev.Surveyed)[-1].layout.caches == ("dev.log",)
    assert project.has("dev.log")


def test_below_a_repositorys_top_its_ignore_file_counts_too(project, meanwhile):
    plant(project.workspace, {"web/numbers_lib.py": BROKEN})
    Repository(project)
    project.write("web/rows.local", "mine\n")
    meanwhile.during_command(CHECK, *(saving(project, {"web/dev.local": str(n)}) for n in range(200)))
    noisy = {"run": f"echo row >> rows.local; {GREP['run']}"}
    assert project.play(MEND, FINISH, workspace=str(project.workspace / "web"), evidence=[noisy])["stamp"] == "REAL"
    assert project.read("web/rows.local") == "mine\n"


def test_any_other_file_that_outruns_the_checks_is_named_and_the_run_goes_on_once_it_rests(project, meanwhile):
    saves = [saving(project, {"server.txt": str(n)}) for n in range(MOST_ROUNDS + 1)]
    meanwhile.during_command(CHECK, *saves, step=1)
    run = project.play(MEND, FINISH)
    assert (run["status"], run["reason"]) == ("needs_human", "environment")
    assert "changes server.txt all the time" in run["message"]
    project.resume()
    assert project.ended()["stamp"] == "REAL"


def test_a_file_that_gets_busy_only_as_the_run_ends_cannot_keep_it_going(project, monkeypatch):
    sync = folder_module.Folder.sync
    saves = iter(range(MOST_ROUNDS * 2))

    def save_and_sync(folder, *, whole):
        if whole:
            project.write("server.txt", str(next(saves)))
        sync(folder, whole=whole)

    monkeypatch.setattr(folder_module.Folder, "sync", save_and_sync)
    assert "changes server.txt all the time" in project.play(LOOK, budget={"steps": 1})["message"]


def test_a_save_after_the_review_runs_the_checks_again_and_not_the_review(project, meanwhile):
    meanwhile.during_model_call(2, saving(project, {"notes.md": "mine"}))
    assert project.play(together(MEND, FINISH), evidence=[GREP, "double() is readable"])["status"] == "success"
    kinds = [type(event) for event in project.events(ev.Checked, ev.Judged, ev.OperatorEdited)]
    assert kinds[kinds.index(ev.OperatorEdited) - 1 :] == [ev.Judged, ev.OperatorEdited, ev.Checked]


def test_a_save_that_breaks_the_evidence_during_the_review_is_no_success(project, meanwhile):
    meanwhile.during_model_call(2, saving(project, {"numbers_lib.py": MINE}))
    run = project.play(together(MEND, FINISH), GIVE_UP, evidence=[GREP, "double() is readable"])
    assert run["status"] == "impossible"
    assert project.read("numbers_lib.py") == MINE


@pytest.mark.parametrize(
    ("path", "is_refused"), [("draft.md", True), ("data/rows", True), ("numbers_lib.py", False), ("build/a", False)]
)
def test_deleting_a_starting_file_that_git_does_not_have_is_a_refusal(project, path, is_refused):
    Repository(project)
    plant(project.workspace, dict.fromkeys(["draft.md", "data/rows", "build/a"], "mine"))
    run = project.play(shell(f"rm {path}"), GIVE_UP)
    assert (run["reason"] == "refusal") == is_refused
    assert project.has(path) == is_refused


@pytest.mark.parametrize(("path", "is_refused"), [("lib/draft.md", True), ("lib/committed", False)])
def test_the_same_holds_in_a_nested_repository(project, path, is_refused):
    Repository(project)
    project.write("lib/committed", "1")
    commit_all(project.workspace / "lib")
    project.write("lib/draft.md", "mine")
    project.play(shell(f"rm {path}"), GIVE_UP)
    assert project.has(path) == is_refused


def test_forget_names_a_file_whose_deletion_was_approved_and_one_that_was_saved_on_top(project, meanwhile):
    Repository(project)
    plant(project.workspace, dict.fromkeys(["draft.md", "notes.md", "own.md"], "only here"))
    meanwhile.during_model_call(2, saving(project, {"notes.md": "new, and more", "own.md": "more"}))
    run = project.play(shell("echo new > notes.md"), shell("rm draft.md"), GIVE_UP)
    project.cli("approve", run["id"])
    project.ended()
    assert forgetting.only_in_its_snapshots(project.log, run["id"]) == ["draft.md", "notes.md"]


def test_a_rewind_takes_back_no_deletion_stash_or_mode_in_files_that_the_run_never_changed(project, meanwhile):
    plant(project.workspace, {"notes.md": "committed", "run.sh": "true"})
    repository = Repository(project)
    plant(project.workspace, {"notes.md": "uncommitted", "scratch.txt": "1"})

    def tidy():
        repository.git("stash")
        (project.workspace / "scratch.txt").unlink()
        (project.workspace / "run.sh").chmod(0o755)

    meanwhile.during_model_call(1, tidy)
    project.play(MEND, FINISH)
    assert rewind(project) == (["numbers_lib.py"], ["notes.md", "run.sh", "scratch.txt"])


def test_forget_names_the_versions_that_only_its_snapshots_hold(project):
    project.write("committed", "1")
    Repository(project)
    plant(project.workspace, {"draft.md": "mine", "untouched.md": "mine too"})
    run = project.play(shell("echo new | tee committed draft.md made"), GIVE_UP)
    assert forgetting.only_in_its_snapshots(project.log, run["id"]) == ["draft.md"]
    rewind(project)
    assert forgetting.only_in_its_snapshots(project.log, run["id"]) == []


@pytest.mark.parametrize("moment", ["call", "check"])
def test_a_rewind_after_a_crash_takes_back_the_run_and_nothing_since(project, moment):
    project.write("notes.md", "old")
    check = {"run": f"{GREP['run']} && {project.nap}"}
    project.start_playing(together(MEND, shell(f"touch half; {project.nap * (moment == 'call')}")), evidence=[check])
    eventually(project.nappers)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    project.ended()
    since = {"notes.md": "mine", "new/a.py": "1", "tests/test_numbers.py": "# mine"}
    plant(project.workspace, since | {"dump.bin": ""})
    os.truncate(project.workspace / "dump.bin", 2 << 30)
    assert rewinding.plan_rewind(project.log, project.show()["id"], 0).paths == ["half", "numbers_lib.py"]
    assert rewind(project).paths == ["half", "numbers_lib.py"]
    assert {path: project.read(path) for path in since} == since
    assert project.has("dump.bin")


def test_a_rewind_keeps_a_save_during_a_command_and_prints_the_command_that_takes_it_back(project, meanwhile):
    meanwhile.during_command("true", saving(project, {"notes.md": "mine"}))
    project.play(shell("true"), MEND, FINISH, allow={"write": ["*.py"]})
    said = project.cli("rewind", "last", "--to", "0", "--yes").stderr
    assert (project.read("notes.md"), project.read("numbers_lib.py")) == ("mine", BROKEN)
    follow_way_back(project, said)
    assert (project.read("notes.md"), project.read("numbers_lib.py")) == ("mine", MENDED)
    assert "is no call or restore" in project.refusal("rewind", "last", "--undo", "1", "--yes")
    assert "either --to" in project.refusal("rewind", "last", "--yes")


def test_work_comes_back_after_git_restore_and_a_later_commit_is_left_alone(project):
    repository = Repository(project)
    project.write("numbers_lib.py", MINE)
    project.play(shell("sed -i 's/+ 2/* 2/' numbers_lib.py; touch new; echo '# more' >> tests/test_numbers.py"), FINISH)
    mended = project.read("numbers_lib.py")
    repository.git("restore", ".")
    repository.git("clean", "-fq")
    project.write("tests/test_numbers.py", TESTS + "# mine\n")
    repository.commit("Mine")
    assert rewind(project, 1) == (["new", "numbers_lib.py"], ["tests/test_numbers.py"])
    assert project.read("numbers_lib.py") == mended
    assert rewind(project).paths == ["new", "numbers_lib.py"]
    assert project.read("numbers_lib.py") == MINE


def test_a_rewind_that_finishes_a_killed_one_says_what_it_restored(project, monkeypatch):
    project.play(MEND, FINISH)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folder_module, "restore", lambda *_: 1 / 0)
        rewind(project)
    assert rewinding.plan_rewind(project.log, project.show()["id"], 0).paths == ["numbers_lib.py"]
    assert project.read("numbers_lib.py") == MENDED
    assert rewind(project).paths == ["numbers_lib.py"]
    assert project.read("numbers_lib.py") == BROKEN


def test_no_run_starts_inside_or_around_a_live_one(project):
    run = project.start_playing(shell(project.nap))
    for folder in (project.workspace / "tests", project.root):
        with (
            pytest.raises(UserError, match=f"Run {run} is live in {project.workspace}"),
            holding(project.log, str(folder)),
        ):
            pass
    with holding(project.log, f"{project.workspace} too"):
        pass


def test_a_binary_patch_applies_in_a_repository_that_uses_sha256(project):
    project.write("a.bin", b"\0old")
    git(project.workspace, "init", "-q", "--object-format=sha256")
    project.play(shell(r"printf '\0new' | tee a.bin b.bin"), GIVE_UP)
    git(project.workspace, "apply", "-R", input=history.diff(project.log, project.log.summary(project.show()["id"])))
    assert project.read("a.bin") == "\0old"
    assert not project.has("b.bin")


def test_forget_shrinks_the_log_and_spares_a_store_that_is_in_use(project):
    for _ in range(2):
        run = project.play(together(*[shell("seq 3000; echo $RANDOM >> made")] * 8), GIVE_UP)
        project.log.query("pragma wal_checkpoint(truncate)")
        size, store = project.home.log_file.stat().st_size, project.home.snapshots(run["workspace"])
        with history.Snapshots(store).in_use():
            (draft := store / "objects/drafts/another-runs").touch()
            history.Snapshots(store).create()
            forgetting.forget(project.log, run["id"])
        assert project.home.log_file.stat().st_size < size - 80_000
        assert draft.exists()
