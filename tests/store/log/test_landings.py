"""Git's history says whether a run has landed, whatever the user has done to it since."""

import subprocess

import pytest

from goalkeep.store.git import Git
from goalkeep.store.log.landings import runs_in

START = """
git init -qb main; git config user.name Ada; git config user.email ada@example.invalid
git commit -qm Start --allow-empty
git switch -qc result; touch new; git add new; git commit -qm New -m 'Goalkeep-Run: abc123'; git switch -q main
"""
REVERT = "git revert --no-edit HEAD"


@pytest.mark.parametrize(
    ("history", "standing"),
    [
        ("true", None),
        (f"git merge result; {REVERT}", "reverted"),
        ("git merge result; git revert --no-edit --reference HEAD", "reverted"),
        (f"git merge result; {REVERT}; {REVERT}", "landed"),
        (f"git merge result; {REVERT}; git cherry-pick result", "landed"),
        (f"git merge --no-ff --no-edit result; {REVERT} -m 1", "reverted"),
        (f"git merge result; {REVERT}; GIT_COMMITTER_NAME=Bo git rebase -f HEAD~2", "reverted"),
        ("git merge result; git commit --allow-empty -m 'This reverts commit 1234567890.'", "landed"),
    ],
)
def test_standing(tmp_path, history, standing):
    subprocess.run(["sh", "-ec", START + history], cwd=tmp_path, check=True, capture_output=True)
    assert runs_in(Git(tmp_path), "HEAD").get("abc123") == standing
