"""A project as a git repository, for runs on a branch."""

import os
import subprocess

IGNORED = "__pycache__/\n.pytest_cache/\n.venv/\nnode_modules\ndata/\n*.local\n"
CONFIG = "[user]\nname = Ada\nemail = ada@example.invalid\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"


class Repository:
    """Making one commits all that the project has so far."""

    def __init__(self, project):
        self.project, self.folder = project, project.workspace
        self.git("init", "-q", "-b", "main")
        with (self.folder / ".git/config").open("a") as config:
            config.write(CONFIG)
        project.write(".gitignore", IGNORED)
        self.commit("Start")

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "core.hooksPath=/dev/null", "-c", "protocol.file.allow=always", *map(str, arguments)]
        env = os.environ | {"GIT_OPTIONAL_LOCKS": "0"}
        done = subprocess.run(command, cwd=cwd or self.folder, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return os.fsdecode(done.stdout)

    def commit(self, message):
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def on_branch(self, run, path):
        return self.git("show", f"{run['branch']}:{path}")

    def changed_by(self, revision):
        """The paths of one commit, each with its kind of change."""
        fields = self.git("diff", "--name-status", "--no-renames", "-z", f"{revision}~", revision).split("\0")
        return dict(zip(fields[1::2], fields[::2], strict=False))

    def state(self):
        """All that a run on a branch must leave alone."""
        paths = [path for path in self.folder.rglob("*") if ".git" not in path.relative_to(self.folder).parts]
        files = {path: (path.is_file() and path.read_bytes(), path.lstat().st_mtime_ns) for path in paths}
        return files, self.git("rev-parse", "HEAD"), (self.folder / ".git/index").read_bytes()
