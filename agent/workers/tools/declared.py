"""Tools that a goal declares. A tool's effect check decides its result, whatever the tool itself reports."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import NamedTuple

from ....store.goal.contract import PLACEHOLDER, DeclaredTool
from ....store.records import Call, Effect, Json
from ....store.state.run import RunState
from ....store.state.tool_record import ToolRecord
from ....store.text import count, shorten, some, without_escapes
from ...checks.status import holds
from ...ecosystems.table import ECOSYSTEMS, any_of
from ...sandbox.process import Finished
from .base import Hold, ToolContext, ToolError, ToolResult, bad_arguments
from .shell import check_word

_EFFECT_IN_WORDS: dict[Effect, str] = {
    "verified": "Its effect is verified.",
    "already": "Its effect already holds, so it was not run again.",
    "unchecked": "It reported success; there is no effect check.",
    "false_report": "It reported success, but its effect does not hold. Treat it as not done.",
    "failed": "It failed.",
    "unknown": "Whether it took effect cannot be told. Running it again needs a person's approval.",
}
_NO_SCRIPT = re.compile(any_of(each.missing_script_messages for each in ECOSYSTEMS), re.M)
_CRASH = re.compile(any_of(each.crash_messages for each in ECOSYSTEMS), re.M)
_ASSERTION = re.compile(r"^AssertionError\b|assertion .*failed", re.M)  # it is an answer, and no crash


class _EffectCheck(NamedTuple):
    holds: bool | None  # None if there is no check, or it cannot tell
    report: str = ""


@dataclass(frozen=True)
class Declared:
    spec: DeclaredTool

    @property
    def definition(self) -> Json:
        spec = self.spec
        notes = ["It cannot be undone, so a person must approve it."] if spec.irreversible else []
        notes += [f"It runs only once this evidence is met: {', '.join(spec.requires)}."] if spec.requires else []
        return {"name": spec.name, "description": " ".join([spec.description, *notes]), "input_schema": self._schema}

    @property
    def _schema(self) -> Json:
        params = self.spec.params
        return {"type": "object", "properties": params, "required": list(params), "additionalProperties": False}

    def gate(self, context: ToolContext, args: Json, *, approved: bool) -> Hold | ToolResult | None:
        spec = self.spec
        state = context.state
        self._validate(args)
        record = state.tools.get(spec.name) or ToolRecord()
        if record.quarantined:
            raise ToolError(
                f"`{spec.name}` is in quarantine until a replan: {_failures(record)}. Use another route, or escalate."
            )
        waiting = [name for name in spec.requires if not holds(state, name)]
        if waiting:
            raise ToolError(f"`{spec.name}` is held back until this evidence is met: {some(waiting)}.")
        effect = self._check_effect(context, args).holds
        if effect:
            return ToolResult(True, f"{self._label(args)}: {_EFFECT_IN_WORDS['already']}", effect="already")
        why = self._why_approval_is_needed(state, args, record, effect)
        if approved or not why:
            return None
        command = shlex.join(_filled(spec.argv, args))
        return Hold("approval", f"Run {self._label(args)}", f"`{spec.name}` {why}. {spec.description}", command)

    def _why_approval_is_needed(
        self, state: RunState, args: Json, record: ToolRecord, effect: bool | None
    ) -> str | None:
        spec = self.spec
        outcome_known = state.worker.attempted.get(Call("", spec.name, args).signature)  # None if it has never run
        if outcome_known is not None and effect is None and (spec.effect or not outcome_known):
            return "was already run, and whether it took effect cannot be told"
        return "cannot be undone" if spec.irreversible and not record.has_earned_trust(spec) else None

    def run(self, context: ToolContext, args: Json) -> ToolResult:
        finished = self._run(context, self.spec.argv, args, discard_writes=False)
        checked = self._check_effect(context, args)
        effect = self._classify(finished, checked.holds)
        record = context.state.tools[self.spec.name]
        before = f" Before this call: {_failures(record)}." if record.failures else ""
        report = f"Its own report ({finished.ending}):\n{without_escapes(finished.output).rstrip() or '(nothing)'}"
        text = f"{self._label(args)}: {_EFFECT_IN_WORDS[effect]}{before}\n{report}{checked.report}"
        return ToolResult(effect in ("verified", "unchecked"), text, effect=effect)

    def _classify(self, finished: Finished, effect_holds: bool | None) -> Effect:
        if effect_holds:
            return "verified"
        if effect_holds is False:
            return "false_report" if finished.code == 0 else "failed"
        if self.spec.effect or finished.code is None or finished.was_killed:
            return "unknown"
        return "unchecked" if finished.code == 0 else "failed"

    def _check_effect(self, context: ToolContext, args: Json) -> _EffectCheck:
        if not self.spec.effect:
            return _EffectCheck(None)
        finished = self._run(context, self.spec.effect, args, discard_writes=True)
        if finished.code == 0:
            return _EffectCheck(True)
        said = without_escapes(finished.output).rstrip()[-1_000:]
        never_ran = finished.code in (126, 127) or _NO_SCRIPT.search(said)
        crashed = _CRASH.search(without_escapes(finished.output)) and not _ASSERTION.search(said)
        cannot_tell = never_ran or crashed or finished.code is None or finished.was_killed
        report = f"\nThe effect check ({finished.ending}):\n{said}" if said else ""
        return _EffectCheck(None if cannot_tell else False, report)

    def _run(self, context: ToolContext, argv: tuple[str, ...], args: Json, *, discard_writes: bool) -> Finished:
        """Runs a command to its own timeout, even past the `minutes` cap, so that no payment is left half made."""
        spec = self.spec
        command = _filled(argv, args)
        return context.sandbox.run(
            context.tree, command, spec.timeout, role="tool", permissions=spec, discard_writes=discard_writes
        )

    def _validate(self, args: Json) -> None:
        from jsonschema import Draft202012Validator, ValidationError, validate

        spec = self.spec
        try:
            validate(args, self._schema, Draft202012Validator)
            for word in _filled(spec.argv + spec.effect, args):
                check_word(word, "a value")
        except ValidationError as error:
            # The message begins with the value, which may be long.
            message = error.message.replace(repr(error.instance), shorten(repr(error.instance), 60))
            fault = f"{error.path[0]}: {message}" if error.path else message
            raise bad_arguments(spec.name, fault, list(spec.params)) from error
        except ValueError as error:
            raise bad_arguments(spec.name, str(error), list(spec.params)) from error

    def _label(self, args: Json) -> str:
        return f"{self.spec.name}({shorten(', '.join(f'{name}={value!r}' for name, value in args.items()), 120)})"


def _filled(argv: tuple[str, ...], args: Json) -> list[str]:
    """Puts the arguments in, in one pass, so that a value which looks like a placeholder stays text."""
    return [PLACEHOLDER.sub(lambda found: _as_word(args[found[1]]), word) for word in argv]


def _as_word(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # JSON Schema counts 7.0 as an integer; programs do not
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _failures(record: ToolRecord) -> str:
    return f"{count(record.failures, 'failure')}, with {count(record.false_reports, 'false report')} of success"
