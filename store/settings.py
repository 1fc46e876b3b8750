"""Where goalkeep keeps things, and `config.toml`."""

from __future__ import annotations

import difflib
import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

from .documents import check_argv, parse_document, read_text
from .errors import UserError
from .goal import Goal, Usd
from .prices import BUILT_IN_PRICES, Price
from .shapes import build


class Settings(Struct, frozen=True):
    enabled: bool = True
    daily_usd: Usd | None = None
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt"] = "auto"
    notify: tuple[str, ...] = ()
    prices: dict[str, Price] = {}

    def prices_for(self, goal: Goal) -> dict[str, Price]:
        """The price of each model that the goal names."""
        table = BUILT_IN_PRICES | self.prices
        models = [
            model for model in (goal.models.worker, goal.models.evaluator, goal.models.step_up) if model is not None
        ]
        for model in models:
            if model not in table:
                nearest = "".join(f" (`{name}`?)" for name in difflib.get_close_matches(model, table, n=1))
                raise UserError(
                    f"The model `{model}` has no price, so no budget could hold. Check its name{nearest}, or add "
                    f'[prices."{model}"] with input and output, in dollars per million tokens, to config.toml.'
                )
        return {model: table[model] for model in models}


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
    def settings_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def doorbell(self) -> Path:
        """Touched after each commit. It has a folder to itself, so that watching it is quiet."""
        return self.state / "doorbell" / "ring"

    @property
    def demos(self) -> Path:
        """Holds a scratch copy of a sample goal for each demo."""
        return self.state / "demos"

    @property
    def theme_file(self) -> Path:
        return self.state / "theme"

    def run_folder(self, run: str) -> Path:
        return self.state / "runs" / run

    def snapshots(self, workspace: str) -> Path:
        return self.state / "snapshots" / _key(workspace)

    def outputs_file(self, workspace: str) -> Path:
        """Lists the paths that checks have created in a workspace."""
        return self.state / "outputs" / _key(workspace)

    def lock_file(self, name: str) -> Path:
        """The lock for a workspace's path or a watch's id."""
        return self.state / "locks" / _key(name)

    def settings(self) -> Settings:
        if not os.path.lexists(self.settings_file):  # a link that leads nowhere must not lift the daily cap
            return Settings()
        try:
            return _settings_in(read_text(self.settings_file))
        except UserError as error:
            raise UserError(f"{self.settings_file}: {error}") from error


@lru_cache(maxsize=1)  # a runner reads the file before every action
def _settings_in(text: str) -> Settings:
    settings = build(parse_document(text), Settings)
    if settings.notify:
        check_argv("notify", settings.notify)
    return settings


def _key(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
