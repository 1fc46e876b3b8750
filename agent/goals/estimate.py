"""Prices a goal before it runs, as a series of attempts that each cost the same and have the same chance."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

from msgspec import Struct

from ...store.goal.contract import Goal
from ...store.prices import MILLION, Usage
from ...store.settings import Settings
from ...store.state.summary import Summary

Source = Literal["given", "past runs", "price table", "assumed", "default"]

PAST_RUNS = 50
# Guesses for a log with no such run: some twenty steps on a conversation that is mostly read from the cache.
ASSUMED_TOKENS = 300_000
ASSUMED_REVIEW_TOKENS = 100_000  # some ten steps on a shorter conversation
ASSUMED_P = 0.5
ASSUMED_MIX = Usage(cache_read=850, cache_write=100, output=50)


class Figure(Struct, frozen=True):
    value: float
    source: Source


class Estimate(Struct, frozen=True):
    iteration_usd: float
    worst_case_usd: float
    batch_worst_case_usd: float
    expected_usd: float
    binds_first: str
    affordable_iterations: int
    p_unfinished: float
    p_false_success: float
    inputs: dict[str, Figure]
    past_runs: int


def estimate(goal: Goal, settings: Settings, runs: Iterable[Summary], given: dict[str, float]) -> Estimate:
    """Prices a goal from past `runs`, newest first. `given` may set any of the inputs that `_inputs` lists."""
    past = _comparable(goal, runs)
    inputs = _inputs(goal, settings, past, given)
    tokens = inputs["tokens"].value
    p = inputs["p"].value
    confidence = inputs["confidence"].value
    cost = _exact(tokens) * _exact(inputs["price"].value) / MILLION
    like_these = past if inputs["tokens"].source == "past runs" else []
    room = _iterations_under_caps(goal, settings, tokens, cost, like_these)
    binds_first = min(room, key=room.__getitem__)
    whole, part = divmod(room[binds_first], 1)  # what is left after the whole iterations is spent on part of one

    # `p` is the chance that an attempt is right, and `confidence` the chance that the checks then accept it.
    # They are taken to accept wrong work half as often as they reject right work.
    p_wrongly_accepted = (1 - p) * (1 - confidence) / 2
    p_accepted = p * confidence + p_wrongly_accepted
    unfinished = (1 - p_accepted) ** whole
    attempts = (1 - unfinished) / p_accepted if 1 - p_accepted < 1 else whole
    worst = room[binds_first] * cost
    return Estimate(
        iteration_usd=float(cost),
        worst_case_usd=float(worst),
        batch_worst_case_usd=float(worst * _exact(inputs["tasks"].value)),
        expected_usd=float(cost * (Fraction(attempts) + part * Fraction(unfinished))),
        binds_first=binds_first,
        affordable_iterations=whole,
        p_unfinished=unfinished,
        p_false_success=p_wrongly_accepted * attempts,
        inputs=inputs,
        past_runs=len(past),
    )


def _comparable(goal: Goal, runs: Iterable[Summary]) -> list[Summary]:
    """The real runs of the same model that were not interrupted. Those of this workspace are preferred."""
    alike = [run for run in runs if _ran_its_course(run) and run.goal.models.worker == goal.models.worker]
    here = [run for run in alike if run.goal.workspace == goal.workspace]
    return (here or alike)[:PAST_RUNS]


def _ran_its_course(run: Summary) -> bool:
    if run.simulated or run.change or not run.ending or not run.spent.steps or not run.spent.tokens:
        return False
    return run.ending.status != "stopped" and run.ending.reason not in ("provider", "environment")


def _attempts(past: list[Summary]) -> int:
    """Counts the claims, and one more for each run whose last work ended without one."""
    return sum(run.spent.iterations + (not run.claimed) for run in past)


def _inputs(goal: Goal, settings: Settings, past: list[Summary], given: dict[str, float]) -> dict[str, Figure]:
    if past:
        tokens = sum(run.spent.tokens for run in past)
        usd = sum(run.spent.usd for run in past)
        successes = sum(run.has_succeeded for run in past)
        inputs = {
            "tokens": Figure(math.ceil(tokens / _attempts(past)), "past runs"),
            "price": Figure(float(usd * MILLION / tokens), "past runs"),
            # One more success and one more failure, so that a short history is never taken for certainty.
            "p": Figure((successes + 1) / (_attempts(past) + 2), "past runs"),
        }
    else:
        inputs = {
            "tokens": Figure(ASSUMED_TOKENS + (ASSUMED_REVIEW_TOKENS if goal.review else 0), "assumed"),
            "price": Figure(given["price"] if "price" in given else _table_price(goal, settings), "price table"),
            "p": Figure(ASSUMED_P, "assumed"),
        }
    inputs |= {"confidence": Figure(1, "default"), "tasks": Figure(1, "default")}
    return inputs | {name: Figure(value, "given") for name, value in given.items()}


def _table_price(goal: Goal, settings: Settings) -> float:
    return float(settings.prices_for(goal)[goal.models.worker].of(ASSUMED_MIX) * MILLION / ASSUMED_MIX.total)


def _iterations_under_caps(
    goal: Goal, settings: Settings, tokens: float, cost: Fraction, past: list[Summary]
) -> dict[str, Fraction]:
    """How many iterations each cap allows. Steps, tool calls and minutes count only if past runs show their use."""
    budget = goal.budget
    uses: dict[str, tuple[object, Fraction]] = {
        "iterations": (budget.iterations, Fraction(1)),
        "usd": (budget.usd, cost),
        "tokens": (budget.tokens, _exact(tokens)),
        "daily_usd": (settings.daily_usd, cost),
    }
    if past:
        for cap in ("steps", "tool_calls", "minutes"):
            used = sum(getattr(run.spent, cap) for run in past)
            uses[cap] = (getattr(budget, cap), _exact(used) / _attempts(past))
    return {cap: _exact(limit) / use for cap, (limit, use) in uses.items() if limit is not None and use}


def _exact(number: object) -> Fraction:
    """The number as it is written, so that a cap which fits five iterations exactly is not found to fit four."""
    return Fraction(str(number))
