"""Where goalkeep keeps its log, settings, snapshots and locks."""

from __future__ import annotations

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from .errors import UserError
from .parsing.documents import read_text
from .settings import Settings, parse_settings

FULL_DISK_BYTES = 2 << 20  # more than the log ever frees of its reserve at once


@dataclass(frozen=True)
class Home:
    state: Path
    config: Path

    @classmethod
    def locate(cls) -> Home:
        if chosen := os.environ.get("GOALKEEP_HOME"):
            return cls.at(Path(chosen))
        import platformdirs

        return cls(platformdirs.user_state_path("goalkeep").resolve(), platformdirs.user_config_path("goalkeep"))

    @classmethod
    def at(cls, folder: Path) -> Home:
        resolved = folder.expanduser().resolve()
        return cls(resolved, resolved)

    @property
    def log_file(self) -> Path:
        return self.state / "events.db"

    @property
    def reserve_file(self) -> Path:
        return self.state / "reserve"

    @property
    def settings_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def doorbell(self) -> Path:
        """Touched after each commit, to wake those who follow the log."""
        return self.state / "events.doorbell"

    @property
    def demos(self) -> Path:
        """Holds a scratch copy of a sample goal for each demo."""
        return self.state / "demos"

    @property
    def theme_file(self) -> Path:
        return self.state / "theme"

    @property
    def sessions(self) -> Path:
        """Holds what the hook remembers of each session of the user's own agent."""
        return self.state / "sessions"

    def session_folder(self, session: str) -> Path:
        return self.sessions / _key(session)

    def run_folder(self, run: str) -> Path:
        return self.state / "runs" / run

    def copy_of(self, run: str) -> Path:
        """The private copy of a run on a branch."""
        return self.run_folder(run) / "copy"

    def landing_folder(self, checkout: str) -> Path:
        """Holds the copy in which `land` runs checks."""
        return self.state / "landings" / _key(checkout)

    def hook_builds(self, checkout: str) -> Path:
        """Holds the builds that the hook's latest run there has left for its next."""
        return self.state / "builds" / _key(checkout)

    def fitting_folder(self, name: str, checkout: str | None = None) -> Path:
        """Holds the copies in which a batch, or a redo, runs the checks of other runs. There is one a checkout."""
        folder = self.run_folder(name) / "fitting"
        return folder / _key(checkout) if checkout else folder

    def snapshots(self, workspace: str) -> Path:
        return self.state / "snapshots" / _key(workspace)

    @property
    def locks(self) -> Path:
        return self.state / "locks"

    def lock_file(self, name: str) -> Path:
        return self.locks / _key(name)

    @property
    def is_disk_full(self) -> bool:
        return shutil.disk_usage(self.state).free < FULL_DISK_BYTES

    def settings(self) -> Settings:
        if not os.path.lexists(self.settings_file):  # a link that leads nowhere must not lift the daily cap
            return Settings()
        try:
            return parse_settings(read_text(self.settings_file))
        except UserError as error:
            raise UserError(f"{self.settings_file}: {error}") from error


def _key(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
