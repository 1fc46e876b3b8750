"""The stuck rules. To add one, write its class, name it in RULES and give it thresholds in the goal's Stuck."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from ..goal.contract import Stuck, Threshold
from ..text import some
from .step import Observation


@dataclass
class Rule(ABC):
    sign: ClassVar[str]  # what was seen, for the worker and the operator
    advice: ClassVar[str]  # what the worker should do about it
    streak: int = 0

    @abstractmethod
    def count(self, step: Observation) -> int:
        """How often the sign has now shown, or 0 if this step does not show it. It rises by one a step at most."""

    def describe(self, count: int) -> str:
        return self.sign.format(count=count, rule=self)

    def _tally(self, shown: bool, *, reset: bool) -> int:
        if reset:
            self.streak = 0
        if not shown:
            return 0
        self.streak += 1
        return self.streak


@dataclass
class Repetition(Rule):
    sign = "`{rule.call}` gave the same result {count} times with the workspace unchanged"
    advice = "It will give that result again. Act on what it told you, or `wait` if you expect it to change by itself."
    FORGET_AFTER: ClassVar[int] = 8  # a call that is repeated after this many informative steps counts as new

    call: str = ""
    informative_steps: int = 0
    repeats: Counter[int] = field(default_factory=Counter[int])
    last_made: dict[int, int] = field(default_factory=dict[int, int])  # `informative_steps` at the time

    def count(self, step: Observation) -> int:
        if step.changed or step.took_effect or step.evidence_moved:
            self.last_made.clear()
        if step.changed or step.polling or not step.calls:
            return 0
        self.informative_steps += step.is_informative
        since = self.informative_steps - self.FORGET_AFTER
        fresh = [key for key in step.calls if key not in self.last_made or self.last_made[key] <= since]
        self.last_made |= dict.fromkeys(step.calls, self.informative_steps)
        for key in fresh:
            del self.repeats[key]
        # A repeated call does not count in a step whose other calls show something new.
        counted = fresh if fresh and step.is_informative else list(step.calls)
        self.repeats.update(counted)
        most = max(counted, key=self.repeats.__getitem__)
        self.call = step.calls[most]
        return self.repeats[most]


@dataclass
class Oscillation(Rule):
    sign = "the same change was made {count} times and undone in between, last by `{rule.call}`"
    advice = "Neither version works. Find out what each one breaks before you edit again."

    call: str = ""
    moves: Counter[tuple[str, str]] = field(default_factory=Counter[tuple[str, str]])

    def count(self, step: Observation) -> int:
        if not (step.changed and step.calls):
            return 0
        self.call = some(list(step.calls.values()), 2)
        self.moves[step.before, step.after] += 1
        return self.moves[step.before, step.after]


@dataclass
class Thrashing(Rule):
    """The first edit of a file does not count, since no test may pass until a change has reached many files."""

    sign = "{count} steps changed files and no evidence moved"
    advice = "Stop editing. Run the failing check, read its output, and work on the first cause that it names."

    created: set[str] = field(default_factory=set[str])
    edited: set[str] = field(default_factory=set[str])

    def count(self, step: Observation) -> int:
        first_edits = {file.path for file in step.files if not file.created} - self.edited
        self.created |= {file.path for file in step.files if file.created}
        self.edited |= first_edits
        fruitless = step.changed and bool(step.calls) and step.check_missing and not step.evidence_moved
        # Only the project's own files restart the count, since the worker could create scratch files without end.
        reached_another_file = bool(first_edits - self.created)
        return self._tally(fruitless and not first_edits, reset=step.evidence_moved or reached_another_file)


class Stalling(Rule):
    sign = "{count} replies in a row {rule.what}"
    advice = "Nobody reads your text. Make a call, or `escalate` if you need a person."

    what: str = ""

    def count(self, step: Observation) -> int:
        latest = f"could not be used ({step.flaw})" if step.flaw else "made no tool call"
        if not self.streak:
            self.what = latest
        elif latest not in self.what:
            self.what += f" or {latest}"
        return self._tally(step.silent, reset=not step.silent)


class NoNewInformation(Rule):
    sign = "{count} steps in a row showed nothing new"
    advice = "You have seen all of this before. Make a change, or look somewhere that you have not."

    def count(self, step: Observation) -> int:
        # A change back to earlier files is left to Oscillation, which names it better.
        is_idle = bool(step.calls) and not (step.is_informative or step.polling or step.changed)
        return self._tally(is_idle, reset=step.is_informative)


class Stagnation(Rule):
    sign = "{count} claims in a row were refuted and no evidence moved"
    advice = "Do not claim success again until you have put right what is missing."

    def count(self, step: Observation) -> int:
        return self._tally(step.refuted, reset=step.evidence_moved)


RULES: dict[str, type[Rule]] = {
    "repetition": Repetition,
    "oscillation": Oscillation,
    "thrashing": Thrashing,
    "stalling": Stalling,
    "no_new_information": NoNewInformation,
    "stagnation": Stagnation,
}


class Symptom(NamedTuple):
    rule: str
    level: Literal["alert", "persisting", "stop"]
    message: str


class Streaks:
    """Every rule's count, from the steps since a person last set the run going."""

    def __init__(self) -> None:
        self._rules = {name: rule() for name, rule in RULES.items()}
        self._counts: dict[str, int] = {}
        self._earlier: dict[str, int] = {}  # each rule's count when its sign showed before
        self._lines: set[int] = set()
        self._states: set[str] = set()
        self._waited = False

    def observe(self, step: Observation) -> None:
        self._states.add(step.before)
        is_new = not step.lines <= self._lines or step.after not in self._states
        step.is_informative = is_new or step.took_effect or step.evidence_moved
        # The look that goes with a wait is polling, whether it is in the same reply or the next.
        step.polling = step.waited or self._waited
        self._waited = step.waited and not step.calls
        self._lines |= step.lines
        self._earlier |= {name: count for name, count in self._counts.items() if count}
        self._counts = {name: rule.count(step) for name, rule in self._rules.items()}

    def forget_output(self) -> None:
        """Lets all output count as new again, since in a fresh conversation the worker must read it again."""
        self._lines.clear()

    def symptoms(self, thresholds: Stuck) -> list[Symptom]:
        """What the latest step showed."""
        found: list[Symptom] = []
        for name, count in self._counts.items():
            threshold: Threshold = getattr(thresholds, name)
            if count < threshold.alert:
                continue
            level = "persisting"
            if count >= threshold.stop:
                level = "stop"
            elif count == threshold.alert and self._earlier.get(name, 0) < count:
                level = "alert"
            found.append(Symptom(name, level, self._rules[name].describe(count)))
        return found
