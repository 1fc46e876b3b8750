"""What the run's files become when the user and the worker have both changed the folder."""

import shutil
from pathlib import Path

import pytest

from goalkeep.agent.files.folder import merge
from support.trees import Folder, plant

BASE = "1\n2\n3\n4\n5\n"
TOP = "top\n2\n3\n4\n5\n"
END = "1\n2\n3\n4\nend\n"
BOTH = "top\n2\n3\n4\nend\n"
OTHER = "other\n2\n3\n4\n5\n"

# The start, the worker's files, the user's files, the result and the conflicts.
CASES = {
    "other files": ({}, {"a": TOP}, {"b": END}, {"a": TOP, "b": END}, ()),
    "the same change": ({"a": BASE}, {"a": TOP}, {"a": TOP}, {"a": TOP}, ()),
    "other lines": ({"a": BASE}, {"a": TOP}, {"a": END}, {"a": BOTH}, ()),
    "a mode and a line": ({"a": BASE}, {"a": TOP}, {"a": (BASE, 0o755)}, {"a": (TOP, 0o755)}, ()),
    "both delete": ({"a": BASE}, {}, {}, {}, ()),
    "the same line": ({"a": BASE}, {"a": TOP}, {"a": OTHER}, {"a": OTHER}, ("a",)),
    "both add": ({}, {"a": TOP}, {"a": END}, {"a": END}, ("a",)),
    "the user deletes": ({"a": BASE}, {"a": TOP}, {}, {}, ("a",)),
    "the worker deletes": ({"a": BASE}, {}, {"a": END}, {"a": END}, ("a",)),
    "binary": ({"a": f"\0{BASE}"}, {"a": f"\0{TOP}"}, {"a": f"\0{END}"}, {"a": f"\0{END}"}, ("a",)),
    "a link": ({"a": BASE}, {"a": Path("b")}, {"a": END}, {"a": END}, ("a",)),
    "the user's folder": ({}, {"a": TOP}, {"a/b": END}, {"a/b": END}, ("a",)),
    "the user's file": ({}, {"a/b": TOP}, {"a": END}, {"a": END}, ("a/b",)),
    "a saved file became a folder": ({"a": BASE}, {"a/b": TOP}, {"a": END}, {"a": END}, ("a", "a/b")),
    "a changed file became a folder": ({"a": BASE}, {"a": TOP}, {"a/b": END}, {"a/b": END}, ("a",)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_clean_merge_is_taken_and_otherwise_the_users_version_wins(tmp_path, case):
    folder = Folder(tmp_path)
    snapshots = folder.snapshots

    def snapshot_of(files):
        shutil.rmtree(folder.root)
        folder.root.mkdir()
        plant(folder.root, files)
        return folder.snapshot()

    *trees, conflicts = CASES[case]
    start, workers, users, result = map(snapshot_of, trees)
    incoming, found = merge(snapshots, snapshots.changes(start, users), snapshots.changes(start, workers))
    assert snapshots.patched(workers, incoming) == result
    assert found == conflicts
