"""Tools that a goal declares. The effect decides the result, whatever the tool reports."""

from __future__ import annotations

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from ...store.goal import DeclaredTool
from ...store.goal_rules import PLACEHOLDER
from ...store.records import Call, Effect, Json
from ...store.summary import ToolRecord
from ...store.text import brief, some
from ..evidence.standing import holds
from ..runtime import Runtime
from ..workspace.sandbox.process import Finished
from .base import Hold, Outcome, ToolError
from .shell import LONGEST_COMMAND

_VERDICTS: dict[Effect, str] = {
    "verified": "Its effect is verified.",
    "already": "Its effect already holds, so it was not run again.",
    "unchecked": "It reported success; there is no effect check.",
    "false_report": "It reported success, but its effect does not hold. Treat it as not done.",
    "failed": "It failed.",
    "unknown": "Whether it took effect cannot be told. Running it again needs a person's approval.",
}


@dataclass(frozen=True)
class Declared:
    spec: DeclaredTool

    @property
    def definition(self) -> Json:
        spec = self.spec
        notes = ["It cannot be undone, so a person must approve it."] if spec.irreversible else []
        notes += [f"It runs only once this evidence is met: {', '.join(spec.requires)}."] if spec.requires else []
        schema = {
            "type": "object",
            "properties": spec.params,
            "required": list(spec.params),
            "additionalProperties": False,
        }
        return {"name": spec.name, "description": " ".join([spec.description, *notes]), "input_schema": schema}

    def gate(self, runtime: Runtime, args: Json, *, approved: bool) -> Hold | Outcome | None:
        spec, state = self.spec, runtime.state
        self._validate(args)
        record = state.tools.get(spec.name) or ToolRecord()
        if record.quarantined:
            raise ToolError(
                f"`{spec.name}` is in quarantine until a replan: {_tally(record)}. Use another route, or escalate."
            )
        if waiting := [name for name in spec.requires if not holds(state, name)]:
            raise ToolError(f"`{spec.name}` is held back until this evidence is met: {some(waiting)}.")
        effect = self._effect_holds(runtime, args)
        if effect:
            return Outcome(True, f"{self._label(args)}: {_VERDICTS['already']}", effect="already")
        known = state.attempted.get(Call("", spec.name, args).signature)
        in_doubt = effect is None and (known is not None if spec.effect else known is False)
        trusted = spec.trust_after is not None and record.trusted_calls >= spec.trust_after
        if approved or not (in_doubt or (spec.irreversible and not trusted)):
            return None
        why = "was already run, and whether it took effect cannot be told" if in_doubt else "cannot be undone"
        return Hold(
            "approval", f"Run {self._label(args)}", f"`{spec.name}` {why}.", shlex.join(_filled(spec.argv, args))
        )

    def run(self, runtime: Runtime, args: Json) -> Outcome:
        finished = self._run(runtime, self.spec.argv, args, traceless=False)
        effect = self._classify(finished, self._effect_holds(runtime, args))
        record = runtime.state.tools[self.spec.name]
        before = f" Before this call: {_tally(record)}." if record.failures else ""
        text = (
            f"{self._label(args)}: {_VERDICTS[effect]}{before}\nIts own report ({finished.ending}):\n{finished.output}"
        )
        return Outcome(effect in ("verified", "unchecked"), text.strip(), effect=effect, trespass=finished.trespass)

    def _classify(self, finished: Finished, effect_holds: bool | None) -> Effect:
        if effect_holds is not None:
            return "verified" if effect_holds else "false_report" if finished.code == 0 else "failed"
        if self.spec.effect or finished.code is None or finished.was_killed:
            return "unknown"
        return "unchecked" if finished.code == 0 else "failed"

    def _effect_holds(self, runtime: Runtime, args: Json) -> bool | None:
        """None if there is no check, or it cannot tell."""
        if not self.spec.effect:
            return None
        finished = self._run(runtime, self.spec.effect, args, traceless=True)
        return None if finished.code in (None, 126, 127) or finished.was_killed else finished.code == 0

    def _run(self, runtime: Runtime, argv: tuple[str, ...], args: Json, *, traceless: bool) -> Finished:
        """The `minutes` cap does not cut it short: a half-made payment is worse than a late ending."""
        scratch: Path = runtime.sandbox.fresh_scratch()
        return runtime.sandbox.run(
            _filled(argv, args), self.spec.timeout, reach=self.spec, scratch=scratch, traceless=traceless
        )

    def _validate(self, args: Json) -> None:
        import jsonschema

        try:
            jsonschema.validate(args, self.definition["input_schema"], jsonschema.Draft202012Validator)
        except jsonschema.ValidationError as error:
            where = f"{error.path[0]}: " if error.path else ""
            raise ToolError(f"Bad arguments for `{self.spec.name}`: {where}{error.message}") from error
        if any(
            "\0" in word or len(word.encode()) > LONGEST_COMMAND
            for word in _filled(self.spec.argv + self.spec.effect, args)
        ):
            raise ToolError(
                f"Bad arguments for `{self.spec.name}`: a value holds no NUL and at most {LONGEST_COMMAND:,} bytes."
            )

    def _label(self, args: Json) -> str:
        return f"{self.spec.name}({brief(', '.join(f'{name}={value!r}' for name, value in args.items()), 120)})"


def _filled(argv: tuple[str, ...], args: Json) -> list[str]:
    """In one pass, so that a value which looks like a placeholder stays text."""
    values = {name: value if isinstance(value, str) else json.dumps(value) for name, value in args.items()}
    return [PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in argv]


def _tally(record: ToolRecord) -> str:
    return f"{record.failures} failed, {record.false_reports} of them false reports of success"
