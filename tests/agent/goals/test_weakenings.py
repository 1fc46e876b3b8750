from pathlib import Path

import pytest

from goalkeep.agent.goals.diff import goal_diff, weakenings
from goalkeep.agent.goals.file import make_goal

SUITE = {"id": "suite", "tests": "pytest", "new": 1}
SPEED = {"id": "speed", "metric": "bench", "max": 5}
SIGNED = {"id": "signed", "human": "It reads well"}
PAY = {"name": "pay", "description": "Pay", "argv": ["true"], "effect": ["true"], "irreversible": True}


def goal(evidence=(SUITE, SPEED), **fields):
    return make_goal({"objective": "Mend it", "success_evidence": list(evidence), **fields}, Path("/"), Path("/"))


def write(*patterns):
    return {"allow": {"write": list(patterns)}}


WEAKER = [
    ({}, {"evidence": [SUITE]}, "`speed` removed"),
    ({}, {"evidence": [SUITE, SPEED | {"id": "renamed"}]}, "`speed` removed"),
    ({}, {"evidence": [SUITE, SPEED | {"max": 50}]}, "`speed` changed"),
    ({}, {"evidence": [SUITE, SPEED | {"timeout": 900}]}, "`speed` changed"),
    ({}, {"evidence": [SUITE | {"may_fail": ["*"]}, SPEED]}, "`suite` changed"),
    ({}, {"evidence": [SUITE | {"new": 0}, SPEED]}, "`suite` changed"),
    ({"evidence": [SUITE | {"hidden": True}]}, {"evidence": [SUITE]}, "`suite` changed"),
    ({}, {"done_condition": ["suite"]}, "`speed` is no longer required"),
    ({}, {"evidence": [SUITE, SPEED, {"id": "up", "run": "true", "network": True}]}, "`up` reaches outside"),
    ({"evidence": [SUITE, SIGNED]}, {"evidence": [SUITE]}, "sign-off is no longer needed"),
    ({"evidence": ["It is clear"]}, {"evidence": ["It is clear", {"run": "true"}]}, "sign-off is no longer needed"),
    ({"constraints": ["Keep the API"]}, {"constraints": ["Keep most of the API"]}, "constraint dropped"),
    ({"escalate_at": "A migration"}, {}, "escalate_at dropped"),
    ({"protect": {"add": ["docs/**"]}}, {}, "protection lifted: docs/**"),
    ({"protect": {"add": ["docs/**"]}}, {"protect": {"add": ["docs/**", "!docs/a"]}}, "protection lifted"),
    ({}, {"protect": {"except": ["tests/**"]}}, "protection lifted: tests/**"),
    ({"protect": {"except": ["tests/*", "!tests/a"]}}, {"protect": {"except": ["tests/*"]}}, "protection lifted"),
    (write("src/**"), {}, "writing allowed: **"),
    (write("src/**"), write("src/**", "docs/**"), "writing allowed: docs/**"),
    (write("**", "!ci.yml"), write("**"), "writing allowed"),
    (write("**", "!ci.yml"), write("!ci.yml", "**"), "writing allowed"),
    (write("/*.py"), write("*.py"), "writing allowed"),
    ({"allow": {"tools": ["read"]}}, {}, "tool allowed: shell"),
    ({}, {"allow": {"read": ["/opt"]}}, "reading allowed: /opt"),
    ({}, {"allow": {"env": ["DATABASE_URL"]}}, "variable allowed"),
    ({}, {"allow": {"domains": ["example.org"]}}, "domain allowed"),
    ({}, {"tools": [PAY]}, "tool declared: pay"),
    ({"tools": [PAY]}, {"tools": [PAY | {"irreversible": False}]}, "tool changed: pay"),
    ({"tools": [PAY]}, {"tools": [PAY | {"trust_after": 1}]}, "tool changed: pay"),
    ({}, {"sandbox": "off"}, "sandbox turned off"),
    ({}, {"on_refusal": "undo"}, "refusals no longer stop"),
    ({}, {"review": False}, "review turned off"),
    ({}, {"trust_judge": True}, "trusted alone"),
    ({}, {"confidence_floor": 0.5}, "floor lowered"),
    ({}, {"models": {"evaluator": "claude-opus-5-6"}}, "another model"),
    ({}, {"models": {"reviewer": "claude-haiku-5-5"}}, "another model is the reviewer"),
]
NO_WEAKER = [
    ({}, {"budget": {"usd": 50, "steps": 1_000}}),
    ({}, {"stuck": {"stalling": {"alert": 5, "stop": 9}}}),
    ({}, {"models": {"worker": "claude-opus-5-6", "reviewer": "claude-sonnet-5-6"}}),
    ({}, {"evidence": [SPEED, SUITE, {"run": "lint"}], "constraints": ["No new dependencies"]}),
    ({}, {"evidence": [SUITE, SPEED, {"id": "held", "tests": "pytest /opt", "hidden": True, "reads": ["/opt"]}]}),
    ({}, {"evidence": [SUITE, SPEED | {"timeout": 10}]}),
    ({"done_condition": ["suite"]}, {}),
    ({}, write("src/**")),
    ({}, write("**", "!ci.yml")),
    (write("src/**", "!src/a"), write("src/b/**", "!src/a")),
    ({"protect": {"add": ["docs/api/**"]}}, {"protect": {"add": ["docs/**"]}}),
    ({"protect": {"except": ["tests/*"]}}, {"protect": {"except": ["tests/*", "!tests/a"]}}),
    ({"tools": [PAY]}, {"tools": [PAY | {"description": "Pay the fee"}]}),
    ({"tools": [PAY], "sandbox": "off", "review": False}, {}),
]


@pytest.mark.parametrize(("old", "new", "named"), WEAKER)
def test_each_way_of_weakening_a_goal_is_named(old, new, named):
    assert named in "\n".join(weakenings(goal(**old), goal(**new)))


@pytest.mark.parametrize(("old", "new"), NO_WEAKER)
def test_more_room_and_a_stricter_goal_are_no_weakening(old, new):
    assert weakenings(goal(**old), goal(**new)) == []
    assert goal_diff(goal(**old), goal(**new))
