"""The weak spots of a valid goal. A sound one has an end state, a stated check, constraints and a cap."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.goal.contract import Evidence, Goal
from ...store.parsing.amounts import dollars
from ...store.parsing.documents import Table
from ...store.text import shorten, some
from ..ecosystems.table import ECOSYSTEMS, SHELL_READER, words
from ..files.path_classes import TEST_FILES
from ..files.policy.guarding import PATH_CLASSES
from ..files.policy.rules import Policy

# The rules on wording know only English. On other text they stay silent.
_VAGUE = re.compile(
    r"^(improve|clean|tidy|polish|refactor|optimi[sz]e|enhance|moderni[sz]e|simplify|speed up|work on|look (at|into))\b"
    r"|^fix (it|this|things|stuff|everything|(all |any )?(the )?(bugs|issues|problems|code))\W*$"
    r"|\b(better|cleaner|nicer|faster|great|awesome|perfect|robust|elegant|maintainable|readable|high.quality)\b"
    r"|\b(production.ready|best practices|as \w+ as possible|make it work)\b",
    re.IGNORECASE,
)
_MEASURABLE = re.compile(r"\d|\b(so|until|such that|into|by|pass(es)?|no longer)\b", re.IGNORECASE)
_OPEN_ENDED = re.compile(
    r"^(keep|maintain|monitor|watch|always)\b"
    r"|\b(whenever|forever|continuous(ly)?|continually|indefinitely|ongoing|from now on|at all times|periodically)\b"
    r"|\b(every|each) (\d+ \w+|time|hour|day|night|morning|week)\b|\bas they (come|appear|arrive)\b",
    re.IGNORECASE,
)
_ONLY_READS = frozenset(words(each.reading_programs for each in ECOSYSTEMS))
_SCRIPT_RUNNERS = frozenset(words(each.script_runners for each in ECOSYSTEMS))
_SCRIPT_ENDINGS = tuple(words(each.script_endings for each in ECOSYSTEMS))
_PLAIN_PATH = re.compile(r"[\w./-]{1,200}")


class Weakness(NamedTuple):
    code: str
    message: str
    remedy: str


def weaknesses(goal: Goal, written: Table) -> list[Weakness]:
    """Finds what can be seen without running anything. `written` is the document that the goal was made from."""
    budget: Table = written.get("budget") or {}
    states_a_cap = any(budget.values())
    return [*_wording(goal), *_missing_parts(goal, states_a_cap), *_authorable(goal)]


def baseline_weaknesses(goal: Goal, results: list[ev.Checked], baseline: ev.BaselineTaken) -> Iterator[Weakness]:
    met = {result.evidence for result in results if result.state == "met"}
    if all(item.id in met or item.guard for item in goal.required):
        yield Weakness(
            "already_met",
            "All the evidence is met already, so a run would do nothing.",
            "Add a check that fails today, or `new = 1` to `tests` evidence. A goal to `watch` needs neither.",
        )
    yield from (Weakness("baseline", note, "") for note in baseline.notes)


def _wording(goal: Goal) -> Iterator[Weakness]:
    if _is_slogan(goal.objective):
        yield Weakness(
            "end_state",
            f'The objective "{shorten(goal.objective, 60)}" is a slogan: it names no end state.',
            'Say what is true when the work is done, such as "parse() accepts a trailing comma".',
        )
    for item in goal.required:
        if item.judge and item.judge.strip() != goal.objective and _is_slogan(item.judge):
            yield Weakness(
                "end_state",
                f'The evidence "{shorten(item.judge, 60)}" is too vague to judge.',
                "Make it a statement that the diff shows to be true or false.",
            )
    if found := _OPEN_ENDED.search(goal.objective):
        yield Weakness(
            "open_ended",
            f'The objective sounds open-ended ("{found[0]}"), and a run ends the first time that its evidence is met.',
            "State one round of the work, and repeat it with `goalkeep watch GOAL --every 1h`.",
        )


def _is_slogan(text: str) -> bool:
    too_short = text.isascii() and len(text.split()) < 3
    return too_short or bool(_VAGUE.search(text.strip()) and not _MEASURABLE.search(text))


def _missing_parts(goal: Goal, states_a_cap: bool) -> Iterator[Weakness]:
    if not goal.proving_checks:
        rests_on = "your sign-off" if goal.needs_signoff else "the evaluator's opinion alone"
        yield Weakness(
            "stated_check",
            f"No code check is required, so success rests on {rests_on}.",
            'Add evidence that code decides, such as tests = "pytest -q" or run = "./check.sh".',
        )
    if not goal.constraints:
        yield Weakness(
            "constraints",
            "There are no constraints, so any change that meets the evidence will do.",
            'Say what must stay true, such as constraints = ["Keep the public API"].',
        )
    if not states_a_cap:
        yield Weakness(
            "cap",
            f"No cap is stated, so the run may spend {dollars(goal.budget.usd)} and {goal.budget.minutes:g} minutes.",
            "Set `usd` under [budget] to what the result is worth to you. `goalkeep estimate` helps.",
        )


def _authorable(goal: Goal) -> Iterator[Weakness]:
    """Evidence that the worker can meet by writing the evidence, and not by doing the work."""
    policy = Policy(goal, PATH_CLASSES)
    root = Path(goal.workspace)

    def can_write(path: str) -> bool:
        full = (root / path).resolve()
        if not full.is_relative_to(root):
            return False
        inside = str(full.relative_to(root))
        return policy.may_write(inside) and not policy.protection(inside, existed=os.path.lexists(full))

    checks = goal.proving_checks
    for item in checks:
        scripts = [script for script in _scripts(item) if not (root / script).exists() and can_write(script)]
        if scripts:
            yield Weakness(
                "authorable",
                f"`{item.id}` runs {scripts[0]}, which does not exist yet, so the worker would author its own check.",
                "Write that script first, which protects it, or add a check that you wrote.",
            )
    lifted = [pattern for pattern in goal.protect.lifted if _names_tests(pattern)]
    if lifted and any(item.tests for item in checks):
        yield Weakness(
            "authorable",
            f"protect.except lets the worker rewrite tests that judge it ({some(lifted)}).",
            "Narrow it to the files that must change, or add a `hidden` check.",
        )
    only_text = all(can_write(item.file) if item.file else _only_reads(item) for item in checks)
    if checks and only_text and not goal.needs_signoff:
        yield Weakness(
            "authorable",
            f"The worker can author this evidence: {some([f'`{item.id}`' for item in checks])} "
            "can be met by writing or deleting text, with nothing run.",
            "Add a check that runs the result (`tests`, or a script of yours), or `human` evidence.",
        )


def _scripts(item: Evidence) -> list[str]:
    """The scripts that a check runs, as paths from the workspace."""
    found = SHELL_READER.commands(item.command or "")
    if any(command.name == "cd" for command in found):
        return []
    paths = [command.program for command in found]
    paths += [source.text for command in found for source in command.sources if source.kind == "file"]
    paths += [word for command in found if command.name in _SCRIPT_RUNNERS for word in command.operands[:1]]
    return [path for path in paths if path.endswith(_SCRIPT_ENDINGS) and _PLAIN_PATH.fullmatch(path)]


def _names_tests(pattern: str) -> bool:
    """Whether a pattern would match test files, going by a made-up path that it matches."""
    example = pattern.strip("/").replace("*", "x")
    return not pattern.strip("*/") or any(map(TEST_FILES.matches, (example, f"{example}/x")))


def _only_reads(item: Evidence) -> bool:
    """Whether a check does no more than read files in the workspace."""
    if item.reads or item.network or "GOALKEEP_TRAIL" in item.subject:
        return False
    programs = [command.program for command in SHELL_READER.commands(item.command or "")]
    return _ONLY_READS.issuperset(programs) and not re.search(r"\$\(|`", item.command or "")
