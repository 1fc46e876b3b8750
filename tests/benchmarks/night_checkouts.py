"""The operator's checkouts in night.py. Each has a twin, which gets the same work and which goalkeep never sees."""

import os
import subprocess
import sys

SET_UP = """
tar xf {downloads}/{name}-*.tar.gz --strip 1
rm -rf ./*.egg-info docs/__pycache__
printf '%s\\n' .venv/ __pycache__/ .pytest_cache/ > .gitignore
git init -q -b main; git config user.name Ada; git config user.email ada@example.invalid
# A large night sets off `git gc`. It would expire the reflog, whose dates are fixed, and `git switch -` reads that.
git config gc.reflogExpire never; git config gc.reflogExpireUnreachable never; git config gc.autoDetach false
git add -A; git commit -qm Start; git switch -qc topic
cp -a {downloads}/venv .venv
echo Uncommitted >> README.rst; echo Untracked > IDEAS.txt
"""
MOVES = [
    "echo Edit {n} >> README.rst",
    "echo Idea {n} >> IDEAS.txt",
    "echo '# Comment {n}' >> {name}/notes.py; git add {name}/notes.py",
    "git commit -qam 'Commit {n}' --allow-empty",
    "git commit -qam 'Commit {n}' --allow-empty; git switch -q -",
]
# With a fixed date, the twins' commits have the same hashes.
ENV = os.environ | dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-01T00:00:00Z")


def fetch(packages, downloads):
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    names, pins = ",".join(each.name for each in packages), [f"{each.name}=={each.version}" for each in packages]
    subprocess.run([*pip, "download", "-qq", "--no-deps", "--no-binary", names, "-d", downloads, *pins], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", downloads / "venv"], check=True)
    subprocess.run([*pip, "--python", downloads / "venv/bin/python", "install", "-qq", "pytest"], check=True)


def shell(script, folder):
    argv = ["bash", "-ec", script]
    try:
        return subprocess.check_output(argv, cwd=folder, env=ENV, stderr=subprocess.STDOUT, text=True)
    except subprocess.CalledProcessError as error:
        error.add_note(error.output)
        raise


class Checkout:
    def __init__(self, package, downloads, root):
        self.package, self.moves = package, 0
        self.folder, self.twin = root / package.name, root / "twins" / package.name
        for folder in (self.folder, self.twin):
            folder.mkdir(parents=True)
            shell(SET_UP.format(downloads=downloads, name=package.name), folder)

    def work(self, chance):
        self.moves += 1
        script = chance.choice(MOVES).format(n=self.moves, name=self.package.name)
        for folder in (self.folder, self.twin):
            shell(script, folder)

    def faults(self, landed):
        """Besides a commit for each of these goals, the checkout must be as its twin is, and its tests must pass."""
        name, expected = self.package.name, _state(self.twin, "HEAD")
        for goal in landed:
            shell(goal.command(), self.twin)
        if differences := shell(f"diff -rq --no-dereference -x .git . {self.twin} || true", self.folder):
            yield f"the files of {name} differ from their twins:\n{differences}"
        if (found := _state(self.folder, f"HEAD~{len(landed)}")) != expected:
            yield f"git has this in {name}:\n{found}\nand this in its twin:\n{expected}"
        try:
            shell(f"git clone -q . ../clone; cd ../clone; {self.folder}/.venv/bin/{self.package.tests}", self.folder)
        except subprocess.CalledProcessError as error:
            yield f"the tests of {name} fail:\n{error.output[-2000:]}"
        shell("rm -rf ../clone", self.folder)


def _state(folder, last_own_commit):
    """The operator's branches, and what is staged, changed, untracked or stashed."""
    script = f"git branch --show-current; git rev-parse {last_own_commit} @{{-1}}"
    return shell(f"{script}; git status --short; git diff --cached; git stash list", folder)
