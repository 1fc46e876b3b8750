"""The goal contract: what is wanted, what proves it, what it may cost and what the worker may touch."""

from __future__ import annotations

import re
from collections.abc import Collection
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from ..parsing.amounts import Bytes, Count, Minutes, Number, Seconds, Share, Usd, parse_count

EvidenceKind = Literal["tests", "run", "metric", "file", "absent", "judge", "human"]
Cap = Literal["usd", "tokens", "minutes", "steps", "tool_calls", "iterations"]

EVIDENCE_KINDS: tuple[EvidenceKind, ...] = get_args(EvidenceKind)
CAPS: tuple[Cap, ...] = get_args(Cap)
BUILT_IN_AGENT = "builtin"
NO_AGENT = "none"  # the change is finished, and is only judged
DEFAULTS_FILE = "goalkeep.toml"
DEFAULT_TOOLS = ("read", "search", "write", "edit", "shell", "wait")
BUILT_IN_TOOLS = (*DEFAULT_TOOLS, "fetch", "finish", "escalate")
PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_]\w*)\}")  # in a declared tool's words


class Permissions(Struct, frozen=True, kw_only=True):
    """What one check or declared tool may reach beyond the workspace."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    network: bool = False

    @property
    def granted_paths(self) -> tuple[str, ...]:
        return *self.reads, *self.writes


class Evidence(Permissions, frozen=True, kw_only=True, omit_defaults=True):
    """One thing that must be so. Exactly one of the keys in EVIDENCE_KINDS is set."""

    id: str = ""
    tests: str | None = None
    run: str | None = None
    metric: str | None = None
    file: str | None = None
    absent: str | None = None
    judge: str | None = None
    human: str | None = None
    may_fail: tuple[str, ...] = ()
    new: Annotated[int, Meta(ge=0, le=10**6, extra={"parse": parse_count})] = 0
    or_exit_code: bool = False  # `tests` is judged as `run` is, if it turns out to name no test
    expect: str | None = None
    pattern: str | None = None
    min: Number | None = None
    max: Number | None = None
    paths: tuple[str, ...] = ()
    timeout: Seconds = 300.0
    hidden: bool = False
    guard: bool = False  # it must go on passing, as a linter must, and proves nothing about the objective

    @property
    def kind(self) -> EvidenceKind:
        return next(kind for kind in EVIDENCE_KINDS if getattr(self, kind) is not None)

    @property
    def subject(self) -> str:
        """The command, path, pattern or sentence."""
        return getattr(self, self.kind)

    @property
    def command(self) -> str | None:
        return self.tests or self.run or self.metric

    @property
    def is_code(self) -> bool:
        return self.judge is None and self.human is None


class DeclaredTool(Permissions, frozen=True, kw_only=True, omit_defaults=True):
    """A narrow command that the worker may call, judged by its `effect` and not by its report."""

    name: str
    description: str
    argv: tuple[str, ...]
    params: dict[str, dict[str, Any]] = {}
    effect: tuple[str, ...] = ()
    irreversible: bool = False
    trust_after: Count | None = None
    requires: tuple[str, ...] = ()
    timeout: Seconds = 120.0


class Budget(Struct, frozen=True):
    usd: Usd = Decimal(5)
    tokens: Count | None = None
    minutes: Minutes = 60.0
    steps: Count = 200
    tool_calls: Count = 400
    iterations: Count = 10


class Allow(Struct, frozen=True):
    tools: tuple[str, ...] = DEFAULT_TOOLS
    write: tuple[str, ...] = ("**",)
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()


class Protect(Struct, frozen=True):
    add: tuple[str, ...] = ()
    lifted: tuple[str, ...] = field(default=(), name="except")


class Models(Struct, frozen=True):
    worker: str = "claude-sonnet-5-6"
    evaluator: str = "claude-haiku-5-5"
    reviewer: str | None = None  # filled in when a goal is made; only an older release froze one without
    step_up: str | None = None
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None  # how hard the worker thinks

    @property
    def reviewing(self) -> str:
        """The reviewer's model. An older goal has none, and uses its evaluator if it chose one, or else its worker."""
        if self.reviewer:
            return self.reviewer
        return self.worker if self.evaluator == Models().evaluator else self.evaluator

    @property
    def named(self) -> list[str]:
        """Every model that the run may call."""
        return [model for model in (self.worker, self.evaluator, self.reviewer, self.step_up) if model is not None]


class Threshold(Struct, frozen=True):
    alert: Count
    stop: Count


class Stuck(Struct, frozen=True):
    repetition: Threshold = Threshold(3, 5)
    oscillation: Threshold = Threshold(3, 4)
    thrashing: Threshold = Threshold(25, 50)
    stalling: Threshold = Threshold(2, 3)
    no_new_information: Threshold = Threshold(6, 8)
    stagnation: Threshold = Threshold(2, 3)


class TaskSource(Struct, frozen=True):
    """Where in a list of tasks an objective stood."""

    file: str | None = None  # None for stdin
    title: str = ""
    headings: tuple[str, ...] = ()


class Limits(Struct, frozen=True):
    """The most that a run's commands may take of the machine. None stands for a share of what is free."""

    disk: Bytes | None = None
    memory: Bytes | None = None
    processes: Count | None = None

    def over(self, defaults: Limits) -> Limits:
        return Limits(self.disk or defaults.disk, self.memory or defaults.memory, self.processes or defaults.processes)


class Goal(Struct, frozen=True, kw_only=True):
    """A whole contract, as it is frozen into the log."""

    objective: str
    constraints: tuple[str, ...] = ()
    escalate_at: tuple[str, ...] = ()
    done_condition: tuple[str, ...] = ()  # the required ids; empty means all
    workspace: str = ""
    branch: bool = False
    agent: str = BUILT_IN_AGENT
    setup: str | None = None
    sandbox: Literal["auto", "off"] = "auto"
    on_refusal: Literal["stop", "undo", "signoff"] = "stop"  # a goal on a branch defaults to "signoff"
    review: bool = True
    trust_judge: bool = False
    confidence_floor: Share = 0.8
    success_evidence: tuple[Evidence, ...]
    budget: Budget = Budget()
    limits: Limits = Limits()
    allow: Allow = Allow()
    protect: Protect = Protect()
    models: Models = Models()
    stuck: Stuck = Stuck()
    tools: tuple[DeclaredTool, ...] = ()
    task: TaskSource | None = None

    @property
    def has_worker(self) -> bool:
        return self.agent != NO_AGENT

    @property
    def calls_models(self) -> bool:
        return self.has_worker or self.review or any(item.judge for item in self.success_evidence)

    @property
    def required(self) -> list[Evidence]:
        named = self.done_condition
        return [item for item in self.success_evidence if not named or item.id in named or item.guard]

    @property
    def guards(self) -> list[Evidence]:
        return [item for item in self.success_evidence if item.guard]

    @property
    def checks(self) -> list[Evidence]:
        """The evidence that code decides, required or not."""
        return [item for item in self.success_evidence if item.is_code]

    @property
    def required_checks(self) -> list[Evidence]:
        return [item for item in self.required if item.is_code]

    @property
    def proving_checks(self) -> list[Evidence]:
        """The required checks without the guards, which prove nothing about the objective."""
        return [item for item in self.required_checks if not item.guard]

    @property
    def objective_evidence(self) -> list[Evidence]:
        """The `judge` evidence that only repeats the objective."""
        return [item for item in self.success_evidence if item.judge and item.judge.strip() == self.objective]

    @property
    def for_the_review(self) -> list[Evidence]:
        return self.objective_evidence if self.review else []

    @property
    def for_the_evaluator(self) -> list[Evidence]:
        return [item for item in self.success_evidence if item.judge and item not in self.for_the_review]

    @property
    def needs_signoff(self) -> bool:
        kinds = {item.kind for item in self.required if not item.guard}
        return "human" in kinds or (kinds == {"judge"} and not self.trust_judge)

    def without(self, evidence: Collection[Evidence]) -> Goal:
        dropped = {item.id for item in self.success_evidence if item in evidence}
        return replace(
            self,
            success_evidence=tuple(item for item in self.success_evidence if item.id not in dropped),
            done_condition=tuple(name for name in self.done_condition if name not in dropped),
        )

    def tool(self, name: str) -> DeclaredTool | None:
        return next((tool for tool in self.tools if tool.name == name), None)
