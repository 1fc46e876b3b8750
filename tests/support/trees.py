"""Trees of files, written and read back without goalkeep's help."""

import os
import stat
import subprocess
from pathlib import Path

from goalkeep.agent.files.git_plumbing import ignored_in_folder
from goalkeep.agent.files.snapshots import Snapshots
from goalkeep.agent.files.snapshots.restore import restore
from goalkeep.agent.files.snapshots.scanner import Scanner
from goalkeep.agent.files.snapshots.scope import Scope
from goalkeep.agent.files.snapshots.survey import survey


def plant(root, tree):
    """A dict is a folder, a Path a symlink, a pair a file and its mode, and text or bytes a plain file."""
    for name, value in tree.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(value, dict):
            plant(path, value)
        elif isinstance(value, Path):
            path.symlink_to(value)
        else:
            content, mode = value if isinstance(value, tuple) else (value, 0o644)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            path.chmod(mode)


def contents(root):
    """Each file's bytes and mode, and each symlink's target."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            if path.is_symlink():
                found[str(path.relative_to(root))] = path.readlink()
            elif path.is_file():
                found[str(path.relative_to(root))] = path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
    return found


def git(folder, *arguments, **options):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "gc.auto=0"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *identity, "-c", "maintenance.auto=false", *arguments]
    return subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, **options).stdout


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "All")


class Folder:
    """A workspace and its store, with no run around them."""

    def __init__(self, top, tree=()):
        self.root, self.snapshots = top / "workspace", Snapshots(top / "store")
        self.root.mkdir()
        self.snapshots.create()
        plant(self.root, dict(tree))
        self.scanner = Scanner(self.root, self.snapshots)
        self.layout = None

    def snapshot(self):
        self.layout = self.layout or survey(self.root, self._is_ignored, lambda _: [])
        return self.scanner.scan(Scope.of(self.layout)).tree

    def _is_ignored(self, path):
        return bool(ignored_in_folder(self.snapshots.folder, self.root, [path]))

    def go(self, before, after):
        """The paths that were restored."""
        return [change.path for change in restore(self.root, self.snapshots, self.snapshots.changes(before, after))]
