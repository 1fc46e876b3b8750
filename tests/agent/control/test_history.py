import os
import shutil
import signal
import subprocess

import pytest

from goalkeep.agent.control import forgetting, history, rewinding
from goalkeep.store.errors import UserError
from goalkeep.store.log.audit import audit
from goalkeep.store.log.runs import get_run, list_runs
from support.api import call
from support.project import BIN, BROKEN, FINISH, GIVE_UP, MEND, MENDED, eventually, shell

NEVER = [{"id": "never", "run": "false"}]
QUESTION = call("escalate", kind="question", message="Go on?")
UPHEAVAL = shell(
    r"rm draft.txt; printf '\0\377' > blob.bin; printf 'caf\351\r\nno newline' > 'é b.txt'; chmod +x run.sh;"
    " mkdir -p deep/er; echo new > deep/er/new.txt; ln -s run.sh link"
)


def files(folder):
    return {
        str(path.relative_to(folder)): (path.is_symlink(), path.read_bytes(), os.access(path, os.X_OK))
        for path in folder.rglob("*")
        if path.is_file()
    }


def patch(project, run, step=None):
    return history.diff(project.log, get_run(project.log, run["id"]).summary, step).decode()


@pytest.fixture
def untidy(project):
    project.write("draft.txt", "uncommitted\r\n")
    project.write("run.sh", "true\n")
    return project


def test_the_diff_takes_a_copy_of_the_start_to_the_end_byte_for_byte(untidy):
    copy = shutil.copytree(untidy.workspace, untidy.root / "copy")
    untidy.play(MEND, UPHEAVAL, GIVE_UP, evidence=NEVER)
    printed = subprocess.run([BIN / "goalkeep", "diff", "last"], capture_output=True, check=True).stdout
    subprocess.run(["git", "apply"], input=printed, cwd=copy, check=True, capture_output=True)
    assert files(copy) == files(untidy.workspace)


def test_rewind_goes_back_and_forward_again(untidy):
    start = files(untidy.workspace)
    run = untidy.play(MEND, UPHEAVAL, GIVE_UP, evidence=NEVER)
    end = files(untidy.workspace)
    assert "draft.txt" in untidy.cli("rewind", "last", "--to", "1", "--yes").stderr
    assert files(untidy.workspace) == start | {"numbers_lib.py": (False, MENDED.encode(), False)}
    rewinding.rewind(untidy.log, run["id"], 0)
    assert files(untidy.workspace) == start
    assert not untidy.has("deep")
    assert patch(untidy, run) == ""
    rewinding.rewind(untidy.log, run["id"], 3)
    assert files(untidy.workspace) == end


def test_the_operators_own_edits_are_neither_undone_nor_in_the_diff(project):
    run = project.play(shell("echo one > shared.txt"), QUESTION, MEND, GIVE_UP, evidence=NEVER)
    project.write("during.txt", "mine")
    project.resume()
    project.ended()
    project.write("shared.txt", "one\nand mine\n")
    project.write("after.txt", "mine")
    assert rewinding.plan_rewind(project.log, run["id"], 0).paths == ["numbers_lib.py"]
    assert "during.txt" not in patch(project, run) + patch(project, run, 3)
    assert "shared.txt" in patch(project, run)
    assert "numbers_lib.py" in patch(project, run, 3)
    assert "shared.txt" not in patch(project, run, 3)
    said = project.cli("rewind", "last", "--to", "0", "--yes").stderr
    assert "Left alone" in said
    assert "shared.txt" in said
    assert [project.read(name) for name in ("numbers_lib.py", "during.txt", "after.txt", "shared.txt")] == [
        *(BROKEN, "mine", "mine", "one\nand mine\n")
    ]


def test_a_rewind_that_can_restore_nothing_leaves_the_run_as_it_was(project):
    project.play(MEND, FINISH)
    project.write("numbers_lib.py", f"{MENDED}# mine\n")
    before = project.events()
    said = project.cli("rewind", "last", "--to", "0", "--yes").stderr
    assert "Restored nothing" in said
    assert "numbers_lib.py" in said
    assert project.events() == before
    assert "# mine" not in project.cli("diff", "last").stdout


def test_rewinding_an_older_run_leaves_a_later_runs_work(project):
    older = project.play(shell("touch older.txt"), GIVE_UP)
    project.play(MEND, FINISH)
    rewinding.rewind(project.log, older["id"], 0)
    assert not project.has("older.txt")
    assert project.read("numbers_lib.py") == MENDED
    assert patch(project, older) == ""


def test_a_crashed_run_is_rewound_with_what_its_last_call_left(project):
    run = project.start_playing(shell(f"touch half.txt; {project.nap}"))
    eventually(project.nappers)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    project.ended()
    assert rewinding.plan_rewind(project.log, run, 0) == rewinding.rewind(project.log, run, 0) == (["half.txt"], [])
    assert not project.has("half.txt")


def test_a_resumed_worker_hears_of_the_rewind(project):
    run = project.play(shell("touch wrong.txt"), GIVE_UP, MEND, FINISH)
    rewinding.rewind(project.log, run["id"], 0)
    project.resume()
    assert project.ended()["status"] == "success"
    assert "put back to an earlier state: wrong.txt" in repr(project.events())
    assert "numbers_lib.py" in patch(project, run, 3)
    assert "wrong.txt" not in patch(project, run, 3)


def test_a_rewind_or_forget_that_does_not_fit_changes_nothing(project):
    run = project.play(MEND, FINISH)
    before = project.events()
    assert "no step 3" in project.refusal("rewind", "last", "--to", "3", "--yes")
    assert "Pass --yes" in project.refusal("rewind", "last", "--to", "0")
    assert "Pass --yes" in project.refusal("forget", "last")
    live = project.start_playing(shell(project.nap), evidence=NEVER)
    for name in (run["id"], live):
        with pytest.raises(UserError, match=f"{live} is live"):
            rewinding.rewind(project.log, name, 0)
        with pytest.raises(UserError, match=f"{live} is live"):
            forgetting.forget(project.log, name)
    assert project.events(run=run["id"]) == before
    assert project.read("numbers_lib.py") == MENDED


def test_a_lost_workspace_or_snapshot_store_is_named(project):
    run = project.play(MEND, FINISH)
    shutil.rmtree(project.workspace)
    with pytest.raises(UserError, match="is gone"):
        rewinding.rewind(project.log, run["id"], 0)
    assert "number * 2" in patch(project, run)
    shutil.rmtree(project.home.snapshots(run["workspace"]))
    with pytest.raises(UserError, match="snapshots"):
        patch(project, run)
    forgetting.forget(project.log, run["id"])
    assert list_runs(project.log) == []


def test_forget_deletes_what_only_that_run_needed(project):
    kept = project.play(shell("echo kept > kept.txt"), GIVE_UP)
    gone = project.play(shell("echo private > private.txt"), shell("rm private.txt"), GIVE_UP)
    store = project.home.snapshots(kept["workspace"])
    objects = set(store.glob("objects/*/*"))
    project.cli("forget", gone["id"], "--yes")
    assert [run.id for run in list_runs(project.log)] == [kept["id"]]
    assert audit(project.log)[1] is None
    assert set(store.glob("objects/*/*")) < objects
    assert not project.home.run_folder(gone["id"]).exists()
    assert "+kept" in patch(project, kept)
    forgetting.forget(project.log, kept["id"])
    assert not store.exists()
    assert project.read("kept.txt") == "kept\n"


def test_a_forgotten_runs_spend_still_counts_for_the_day(project):
    run = project.ended(project.launch(GIVE_UP))
    forgetting.forget(project.log, run["id"])
    assert project.log.spent_today() == project.api.billed > 0
