"""What `config.toml` may hold."""

import difflib
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from .errors import UserError
from .goal.contract import BUILT_IN_AGENT, Goal, Limits
from .parsing.amounts import Count, Usd
from .parsing.convert import build
from .parsing.documents import check_argv, parse_document
from .prices import BUILT_IN_PRICES, Price


class AgentProgram(Struct, frozen=True):
    """How to start an outside agent that goalkeep does not know."""

    argv: tuple[str, ...]
    reads: tuple[str, ...] = ()
    env: dict[str, str] = {}


class Settings(Struct, frozen=True):
    enabled: bool = True
    daily_usd: Usd | None = None
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt"] = "auto"
    notify: tuple[str, ...] = ()
    limits: Limits = Limits()
    parallel: Count = 2
    agent: str = BUILT_IN_AGENT
    agents: dict[str, AgentProgram] = {}
    prices: dict[str, Price] = {}

    def prices_for(self, goal: Goal) -> dict[str, Price]:
        """The price of each model that the goal names."""
        table = BUILT_IN_PRICES | self.prices
        for model in goal.models.named:
            if model not in table:
                nearest = "".join(f" (`{name}`?)" for name in difflib.get_close_matches(model, table, n=1))
                raise UserError(
                    f"The model `{model}` has no price, so no budget could hold. Check its name{nearest}, or add "
                    f'[prices."{model}"] with input and output, in dollars per million tokens, to config.toml.'
                )
        return {model: table[model] for model in goal.models.named}


@lru_cache(maxsize=1)  # a runner reads the file before every action
def parse_settings(text: str) -> Settings:
    settings = build(parse_document(text), Settings)
    if settings.notify:
        check_argv("notify", settings.notify)
    return settings
