"""Where goalkeep keeps things, and `config.toml`."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import Struct

from .documents import build, read_document
from .errors import UserError
from .goal import Goal, Usd
from .prices import BUILT_IN_PRICES, Price


class Settings(Struct, frozen=True):
    enabled: bool = True
    daily_usd: Usd | None = None
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt"] = "auto"
    notify: tuple[str, ...] = ()
    prices: dict[str, Price] = {}

    def __post_init__(self) -> None:
        if self.daily_usd is not None and not (self.daily_usd.is_finite() and self.daily_usd >= 0):
            raise ValueError("daily_usd must be 0 or more")

    def prices_for(self, goal: Goal) -> dict[str, Price]:
        """The price of each model that the goal names."""
        table = BUILT_IN_PRICES | self.prices
        models = [
            model for model in (goal.models.worker, goal.models.evaluator, goal.models.step_up) if model is not None
        ]
        for model in models:
            if model not in table:
                raise UserError(
                    f"The model `{model}` has no price, so no budget could hold. Check its name, or add "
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

    def run_folder(self, run: str) -> Path:
        return self.state / "runs" / run

    def snapshots(self, workspace: str) -> Path:
        return self.state / "snapshots" / _key(workspace)

    def lock_file(self, name: str) -> Path:
        """The lock for a workspace's path or a watch's id."""
        return self.state / "locks" / _key(name)

    def settings(self) -> Settings:
        if not self.settings_file.exists():
            return Settings()
        try:
            return build(read_document(self.settings_file), Settings)
        except UserError as error:
            raise UserError(f"{self.settings_file}: {error}") from error


def _key(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
