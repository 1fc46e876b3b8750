"""The branch that a run leaves: what is on it, what stays off it, and what the user may do to it."""

import json
import subprocess
from pathlib import Path

from goalkeep.agent.control.forgetting import forget
from goalkeep.agent.control.history import changed_files, diff
from goalkeep.agent.control.rewinding import rewind
from goalkeep.agent.files.branches.message import slug
from goalkeep.store import events as ev
from support.api import call, in_turn
from support.project import BROKEN, FINISH, GREP, MEND, MENDED, shell
from support.repository import Repository

ASK = call("escalate", kind="question", message="Which way?")
LINES = "".join(f"line {number}\n" for number in range(9))
NEVER = [{"run": "false"}]


def test_a_success_is_one_commit_and_the_checkout_is_untouched(project, repo):
    for hook in ("pre-commit", "post-index-change", "reference-transaction"):
        project.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch '{project.root}/hook-ran'\n")
        (project.workspace / ".git/hooks" / hook).chmod(0o755)
    (project.workspace / ".git/index.lock").touch()
    before = repo.state()
    odd = shell(r"printf x > $'caf\351 \n:(x'; echo x > run.sh; chmod +x run.sh; ln -s run.sh link; rm .gitignore")
    objective = "Make double() double\n\nAs in\nGoalkeep-Run: abc123"
    hidden = {"id": "held-out", "run": "echo SEVEN; true", "expect": "SEVEN", "hidden": True}
    run = project.play(MEND, odd, FINISH, branch=True, objective=objective, evidence=[GREP, hidden])

    assert (run["stamp"], run["copy"], run["workspace"]) == ("REAL", None, str(project.workspace))
    assert run["branch"] == f"goalkeep/{run['id']}-make-double-double"
    assert repo.state() == before
    assert not (project.root / "hook-ran").exists()
    assert not project.home.copy_of(run["id"]).exists()
    changed = {".gitignore": "D", "caf\udce9 \n:(x": "A", "link": "A", "numbers_lib.py": "M", "run.sh": "A"}
    assert repo.changed_by(run["branch"]) == changed
    assert repo.git("ls-tree", "--format=%(objectmode)", run["branch"], "link", "run.sh").split() == [
        "120000",
        "100755",
    ]
    assert repo.git("log", "--format=%an: %s", run["branch"]) == "Ada: Make double() double\nAda: Start\n"
    message = repo.git("log", "-1", "--format=%B", run["branch"]).strip()
    assert message.endswith(f"\n\nGoalkeep-Run: {run['id']}")
    assert message.count("Goalkeep-Run:") == 1
    assert "REAL" in message
    assert GREP["run"] in message
    assert "held-out: met" in message
    assert "SEVEN" not in message
    repo.git("fsck", "--strict")
    assert b"+    return number * 2" in diff(project.log, project.log.summary(run["id"]))
    assert "cannot be rewound" in project.refusal("rewind", "last", "--to", "0", "--yes")


def test_landed_follows_git(project, repo):
    run = project.play(MEND, FINISH, branch=True)
    screen = project.cli("show", "last").stdout
    assert not run["landed"]
    assert run["branch"] in screen
    assert f"goalkeep land {run['id']}" in screen
    repo.git("merge", "--squash", run["branch"])
    repo.git("commit", "--no-edit")
    repo.git("config", "i18n.logOutputEncoding", "UTF-16")
    assert project.show()["landed"]
    assert "goalkeep land" not in project.cli("show", "last").stdout
    repo.git("reset", "--hard", "HEAD~")
    assert not project.show()["landed"]
    repo.git("branch", "mine", run["branch"])
    assert project.show()["landed"]
    project.workspace.rename(project.root / "moved")
    assert not project.show()["landed"]


def test_uncommitted_work_secrets_and_ignored_files_stay_off(project, repo):
    project.write(".env.test", "TRACKED=1\n")
    project.write("gone.txt", "x\n")
    repo.commit("More")
    (project.workspace / "gone.txt").unlink()
    for path, text in {"notes.md": "mine\n", ".env": "KEY=hunter22\n", "db.local": "password\n"}.items():
        project.write(path, text)
    project.write(".env.test", "TRACKED=hunter22\n")
    project.write("venv/pyvenv.cfg", "")
    writes = shell("echo data/ > .gitignore; echo x >> db.local; mkdir data; echo x > data/out; echo x > .env.new")
    run = project.play(MEND, writes, FINISH, branch=True)

    assert repo.git("rev-parse", f"{run['branch']}~") == repo.git("rev-parse", "main")
    assert sum("Git ignores data/out, db.local" in told.text for told in project.events(ev.Told)) == 1
    assert repo.changed_by(run["branch"]) == {".gitignore": "M", "numbers_lib.py": "M"}
    assert repo.on_branch(run, ".env.test") == "TRACKED=1\n"
    (line,) = (line for line in project.cli("show", "last").stdout.splitlines() if "Not on the branch" in line)
    assert all(name in line for name in (".env.new", "data/out", "db.local"))
    assert ".env.test" not in line


def test_uncommitted_lines_come_along_only_where_the_change_builds_on_them(project, repo):
    project.write("apart.txt", LINES)
    repo.commit("Lines")
    project.write("apart.txt", f"mine\n{LINES}")
    project.write("draft.txt", "1\n")
    project.write("other.txt", "mine\n")
    run = project.play(MEND, shell("echo more | tee -a apart.txt >> draft.txt"), FINISH, branch=True)
    assert repo.changed_by(f"{run['branch']}~") == {"draft.txt": "A"}
    assert repo.on_branch(run, "apart.txt") == f"{LINES}more\n"
    assert "uncommitted lines in draft.txt" in run["message"]


def test_lines_under_skip_worktree_never_reach_a_branch(project, repo):
    project.write("settings", LINES)
    repo.commit("Settings")
    repo.git("update-index", "--skip-worktree", "settings")
    project.write("settings", f"password\n{LINES}")
    apart = project.play(MEND, shell("echo more >> settings"), FINISH, branch=True)
    assert repo.on_branch(apart, "settings") == f"{LINES}more\n"

    entangled = project.play(MEND, shell("sed -i 1s/$/2/ settings"), FINISH, branch=True)
    assert entangled["branch"] is None
    assert "skip-worktree" in entangled["message"]
    assert "password" not in repo.git("log", "--all", "-p")
    assert b"+password2" in diff(project.log, project.log.summary(entangled["id"]))


def test_a_run_goes_on_in_a_fresh_clone_and_mixed_line_endings_cost_no_branch(project, repo):
    project.write("notes.md", "uncommitted\n")
    project.play(shell(r"printf 'a\r\nb\n' > mixed.txt"), ASK, MEND, FINISH, branch=True)
    old = project.workspace.rename(project.root / "old")
    settings = ["user.name=Ada", "user.email=ada@example.invalid", "core.safecrlf=true", "core.autocrlf=input"]
    options = ["--no-local", "--single-branch", *(f"--config={setting}" for setting in settings)]
    repo.git("clone", "-q", *options, old, project.workspace, cwd=old)
    project.resume(note="Go on")
    assert repo.changed_by(project.ended()["branch"]) == {"mixed.txt": "A", "numbers_lib.py": "M"}


def test_a_sparse_partial_clone_gets_its_branch_and_downloads_nothing(project, repo):
    project.write("assets/big.txt", "never fetched\n")
    repo.commit("Assets")
    repo.git("config", "uploadpack.allowFilter", "true")
    origin = project.workspace.rename(project.root / "origin")
    options = ["--filter=blob:none", "--sparse", "--config=user.name=Ada", "--config=user.email=ada@example.invalid"]
    repo.git("clone", "-q", *options, origin.as_uri(), project.workspace, cwd=origin)
    repo.git("sparse-checkout", "set", "tests")
    run = project.play(MEND, shell(r"printf 'a\r\n' > go.bat"), FINISH, branch=True)
    assert run["status"] == "success"
    assert "?" in repo.git("rev-list", "--objects", "--missing=print", "main")


def test_a_filtered_file_that_is_only_touched_does_not_show_as_changed_in_the_copy(project, repo):
    repo.git("config", "filter.shout.clean", "tr a-z A-Z")
    project.write(".gitattributes", "*.shout filter=shout\n")
    project.write("a.shout", "hi\n")
    repo.commit("Filtered")
    look = shell("touch -d tomorrow a.shout; git status --short > /tmp/seen; mv /tmp/seen seen")
    assert repo.on_branch(project.play(look, MEND, FINISH, branch=True), "seen") == ""


def test_lines_are_counted_as_git_counts_them(project, repo):
    project.write("moved.txt", LINES)
    project.write("crlf.txt", "a\r\n")
    repo.commit("Lines")
    run = project.play(shell("sed -i '1{h;d};$G' moved.txt; echo a > crlf.txt"), ASK, branch=True)
    files = changed_files(project.log, project.log.summary(run["id"]))
    assert [(file.path, file.added, file.removed) for file in files] == [("crlf.txt", 1, 1), ("moved.txt", 1, 1)]


def test_filters_run_in_the_checkout_and_line_endings_are_as_git_add_leaves_them(project, repo):
    project.write("old.bat", "a\r\n")
    repo.commit("With CRLF")
    project.write("clean.sh", "tr a-z A-Z\n")
    project.write(".gitattributes", "*.shout filter=shout\n*.bat text=auto\n")
    repo.git("config", "filter.shout.clean", "sh clean.sh")
    writes = rf"echo hi > a.shout; printf 'b\r\n' | tee new.bat >> old.bat; echo 'touch {project.root}/ran' > clean.sh"
    run = project.play(MEND, shell(writes), FINISH, branch=True)
    assert [repo.on_branch(run, path) for path in ("a.shout", "new.bat", "old.bat")] == ["HI\n", "b\n", "a\r\nb\r\n"]
    assert not (project.root / "ran").exists()


def test_where_git_ignores_modes_only_those_that_the_worker_set_are_committed(project, repo):
    project.write("tool.sh", "true\n")
    (project.workspace / "tool.sh").chmod(0o755)
    repo.commit("A tool")
    repo.git("config", "core.fileMode", "false")
    project.write("mine.txt", "uncommitted\n")
    for name, mode in {"tool.sh": 0o644, "numbers_lib.py": 0o755, "mine.txt": 0o755}.items():
        (project.workspace / name).chmod(mode)
    run = project.play(MEND, shell("echo >> tool.sh; echo true > new.sh; chmod +x new.sh"), FINISH, branch=True)
    rows = repo.git("ls-tree", run["branch"]).splitlines()
    assert [row.split()[-1] for row in rows if row.startswith("100755")] == ["new.sh", "tool.sh"]


def test_the_branch_follows_a_run_until_the_user_takes_it_over(project, repo):
    first = project.play(shell("echo 1 > first.txt"), ASK, MEND, ASK, ASK, branch=True, evidence=NEVER)
    assert repo.on_branch(first, "first.txt") == "1\n"
    assert "Goalkeep-Run" not in repo.git("log", first["branch"])
    project.resume(note="Go on")
    run = project.ended()
    assert run["branch"] == first["branch"]
    assert set(repo.changed_by(run["branch"])) == {"first.txt", "numbers_lib.py"}

    repo.git("worktree", "add", "-q", project.root / "review", run["branch"])
    rewind(project.log, run["id"], 1)
    rewound = project.show()
    assert rewound["branch"] == f"{run['branch']}-2"
    assert repo.on_branch(rewound, "numbers_lib.py") == BROKEN
    assert repo.on_branch(run, "numbers_lib.py") == MENDED
    assert Path(run["copy"], "numbers_lib.py").read_text() == BROKEN

    repo.git("worktree", "remove", project.root / "review")
    repo.git("branch", "-f", run["branch"], "main")
    repo.git("branch", "-f", rewound["branch"], "main")
    project.resume(note="Go on")
    last = project.ended()
    assert last["branch"] == f"{run['branch']}-3"
    assert repo.git("diff", "main", run["branch"]) == ""

    forget(project.log, run["id"])
    assert repo.on_branch(last, "first.txt") == "1\n"
    assert not Path(run["copy"]).exists()
    assert repo.git("for-each-ref", "refs/goalkeep") == ""


def test_a_run_that_changes_nothing_leaves_no_branch(project, repo):
    run = project.play(ASK, branch=True)
    assert run["branch"] is None
    assert not project.events(ev.BranchWritten)


def test_later_files_get_a_branch_when_the_run_goes_back(project, repo):
    run = project.play(MEND, shell("echo broken > numbers_lib.py"), branch=True, budget={"steps": 2})
    assert run["status"] == "success"
    assert repo.on_branch(run, "numbers_lib.py") == MENDED
    assert repo.git("show", f"{run['branch']}-later:numbers_lib.py") == "broken\n"
    assert f"{run['branch']}-later" in project.cli("show", "last").stdout


def test_a_slug_is_short_and_safe():
    assert slug("Fix ../HEAD.lock, @{now}!\nsecond line") == "fix-head-lock-now"
    assert slug("word " * 30) == "-".join(["word"] * 8)
    assert slug("x" * 99) == "x" * 40
    assert slug("修复") == ""


def test_files_and_folders_may_change_places_in_a_sha256_repository(project):
    subprocess.run(["git", "init", "-q", "-b", "main", "--object-format=sha256", project.workspace], check=True)
    project.write("was-file", "x\n")
    project.write("was-folder/inner", "x\n")
    repo = Repository(project)
    swap = shell("rm -r was-*; mkdir was-file; touch was-file/inner was-folder; git status --short | wc -l")
    run = project.play(swap, MEND, FINISH, branch=True)
    swapped = {"was-file": "D", "was-file/inner": "A", "was-folder": "A", "was-folder/inner": "D"}
    assert repo.changed_by(run["branch"]) == {"numbers_lib.py": "M", **swapped}
    assert "fatal" not in project.events(ev.ToolReturned)[0].text
    repo.git("fsck", "--strict")


def test_a_run_after_another_starts_at_its_commit(project, repo):
    project.write("notes.md", "uncommitted\n")
    first = project.play(MEND, shell("rm notes.md; mkdir data; touch data/x"), FINISH, branch=True)
    look = shell("(git status --short; git log --format=%s; ls) > /tmp/seen; mv /tmp/seen seen")
    project.api.worker = in_turn(look, FINISH)
    second = project.cli("queue", project.goal_file(evidence=[{"file": "seen"}]), "--after", first["id"], "--json")
    project.cli("wait", "--all")
    second = project.show(json.loads(second.stdout)[0]["id"])
    assert repo.on_branch(second, "seen") == "Make double() double\nStart\nnumbers_lib.py\ntests\n"
    assert repo.changed_by(second["branch"]) == {"seen": "A"}
    assert repo.git("rev-parse", f"{second['branch']}~") == repo.git("rev-parse", first["branch"])
    for run in (first, second):
        forget(project.log, run["id"])
    assert repo.git("for-each-ref", "refs/goalkeep") == ""
