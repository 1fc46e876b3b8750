"""A scanner that remembers finds what a fresh one finds, whether or not the kernel tells it of changes."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from goalkeep.agent.files.snapshots import watcher
from goalkeep.agent.files.snapshots.scanner import Scanner
from goalkeep.agent.files.snapshots.scope import Scope
from support.trees import Folder

NAMES = ["a", "a", "a", "b", "b", "b", "c", ".env", "__pycache__", "node_modules", "CACHEDIR.TAG"]
START = {"a/a/a": "1", "a/b": "2", "b/a/b": "3", "c": "4"}


def any_path(draw, root):
    return root.joinpath(*draw.choices(NAMES, k=draw.randint(1, 3)))


def change_something(draw, root):
    """One operation, which may well be impossible. Links lead nowhere, so that nothing is written through one."""
    existing = draw.choice(sorted(root.rglob("*")) or [root / "a"])
    new = any_path(draw, root)
    text = str(draw.randint(0, 9))
    operations = [
        lambda: existing.write_text(text),
        lambda: new.write_text(text),
        lambda: (existing / new.name).write_text(text),
        lambda: new.mkdir(parents=True),
        lambda: existing.rename(new),
        lambda: existing.rename(root / new.name),
        lambda: existing.chmod(draw.choice([0o755, 0o700])),
        lambda: new.symlink_to(f"no/where/{text}"),
        existing.unlink,
        lambda: shutil.rmtree(existing),
    ]
    with suppress(OSError):
        draw.choice(operations)()


def findings(scan):
    return scan.tree, scan.files, *map(sorted, (scan.secrets, scan.links, scan.left_out, scan.new))


def no_inotify():
    raise OSError("Too many open files")


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("is_notified", [True, False], ids=["inotify", "no inotify"])
def test_a_later_scan_equals_a_fresh_one(tmp_path, monkeypatch, is_notified, seed):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    if not is_notified:
        monkeypatch.setattr(watcher, "INotify", no_inotify)
    draw = random.Random(seed)
    folder = Folder(tmp_path, START)
    scope = Scope(frozenset(), folder.snapshot(), only_known=seed % 4 == 3)
    for _ in range(40):
        for _ in range(draw.randint(1, 4)):
            change_something(draw, folder.root)
        if draw.random() < 0.1:
            scope = scope._replace(left_out=frozenset({str(any_path(draw, folder.root).relative_to(folder.root))}))
        fresh = Scanner(folder.root, folder.snapshots)
        assert findings(folder.scanner.scan(scope)) == findings(fresh.scan(scope))


def test_only_the_folders_above_a_change_are_listed_again(tmp_path, monkeypatch):
    folder = Folder(tmp_path, START)
    folder.snapshot()
    (folder.root / "a/b").write_text("new")
    listed = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    folder.snapshot()
    inside = [path for path in map(str, listed) if path.startswith(str(folder.root))]
    assert inside == [f"{folder.root}/", f"{folder.root}/a/"]
