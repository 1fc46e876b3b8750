"""The stuck rules: when a streak earns an alert, when it ends the run, and how each is put."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..store.goal import Rule, Stuck, Threshold
from ..store.streaks import Streaks

_SEEN: dict[Rule, str] = {
    "repetition": "`{call}` gave the same result {count} times with the workspace unchanged",
    "oscillation": "the files made the same change {count} times, and were changed back in between",
    "thrashing": "{count} steps changed files and no evidence moved",
    "stalling": "{count} replies in a row made no tool call",
    "no_new_information": "{count} steps in a row showed nothing new",
    "stagnation": "{count} claims in a row were refuted and no evidence moved",
}


class Symptom(NamedTuple):
    rule: Rule
    level: Literal["alert", "persisting", "stop"]
    message: str


def symptoms(streaks: Streaks, thresholds: Stuck) -> list[Symptom]:
    """What the latest step showed. A count rises by one a step at most, so an alert always comes before a stop."""
    found: list[Symptom] = []
    for rule, count in streaks.counts.items():
        threshold: Threshold = getattr(thresholds, rule)
        if count >= threshold.alert:
            level = "stop" if count >= threshold.stop else "alert" if count == threshold.alert else "persisting"
            found.append(Symptom(rule, level, _SEEN[rule].format(call=streaks.repeated, count=count)))
    return found
