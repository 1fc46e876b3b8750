"""The sample goals that come with goalkeep. A run changes its workspace, so each gets a copy."""

import os
import secrets
import shutil
import threading
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ... import sample_goals
from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.runs import list_runs

SAMPLES = Path(sample_goals.__file__).resolve().parent
SITE_ADDRESS = "127.0.0.1:8765"  # where a sample's files expect its site/ folder to be served


def list_samples() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(SAMPLES.glob("*/goal.toml"))}


def named_sample(subject: str) -> Path | None:
    """The sample meant by a path to its installed folder or goal file, or by its name where no file has that name."""
    samples = list_samples()
    if not os.path.exists(subject):  # noqa: PTH110 (Path.exists raises on an objective too long for a file name)
        return samples.get(subject)
    path = Path(subject).resolve()
    return next((folder for folder in samples.values() if path in (folder, folder / "goal.toml")), None)


def copy_sample(sample: Path, copy: Path) -> None:
    if copy.exists():
        raise UserError(f"{copy} already exists. Name a new folder for the copy.")
    shutil.copytree(sample, copy, ignore=shutil.ignore_patterns("__pycache__", ".pytest_cache"))


@contextmanager
def scratch_copy(log: Log, sample: Path) -> Generator[Path]:
    """A copy that is ready to run. It stays, unless its run cannot start."""
    copy = log.home.demos / f"{sample.name}-{secrets.token_hex(3)}"
    copy_sample(sample, copy)
    if (copy / "site").is_dir():
        address = _serve(copy / "site")
        for file in copy.glob("*.toml"):
            file.write_text(file.read_text(encoding="utf-8").replace(SITE_ADDRESS, address), encoding="utf-8")
    try:
        yield copy
    except UserError:
        if not any(Path(run.summary.goal.workspace).parent == copy for run in list_runs(log)):
            shutil.rmtree(copy)
        raise


def _serve(site: Path) -> str:
    """Serves a folder on a free loopback port for as long as this process lives, and returns the address."""
    from functools import partial
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            """The console may own the terminal."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(site)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_port}"
