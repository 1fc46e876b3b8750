"""What `lint` and `estimate` found, as text for a person and as JSON."""

from collections import Counter

import msgspec

from ...agent.control.baseline_preview import BaselinePreview
from ...agent.goals.estimate import Estimate
from ...agent.goals.lint import Weakness
from ...store import events as ev
from ...store.goal.contract import Goal
from ...store.parsing.amounts import dollars
from ...store.records import Json, TestOutcome
from ...store.text import count, shorten, some
from .labels import EVIDENCE_GLYPHS, limits_line, protected_line

LISTED = 40


def lint_text(goal: Goal, preview: BaselinePreview | None, warnings: list[Weakness]) -> str:
    limits = limits_line(goal)
    lines = [f"Objective: {shorten(goal.objective, 200)}", f"Workspace: {goal.workspace}", f"Limits: {limits}"]
    if preview:
        lines += ["", f"Baseline (sandbox: {preview.sandbox})"]
        for result in preview.results:
            lines += _result_lines(result, preview.tests.get(result.evidence, {}))
        for item in goal.success_evidence:
            if not item.is_code:
                lines.append(f"  ○ {item.id}: for {'a model' if item.judge else 'you'} to decide")
        baseline = preview.baseline
        lines += ["", protected_line(baseline)]
        lines += _listed(list(baseline.protected), baseline.protected_count, "  ")
    for warning in warnings:
        lines += ["", f"Warning: {warning.message}", *([f"  {warning.remedy}"] if warning.remedy else [])]
    tally = f", with {count(len(warnings), 'warning')}" if warnings else ""
    return "\n".join([*lines, "", f"The goal is valid{tally}."])


def lint_json(goal: Goal, preview: BaselinePreview | None, warnings: list[Weakness]) -> Json:
    return {
        "objective": goal.objective,
        "workspace": goal.workspace,
        "budget": msgspec.structs.asdict(goal.budget) | {"usd": float(goal.budget.usd)},
        "warnings": [warning._asdict() for warning in warnings],
        "sandbox": preview and preview.sandbox,
        "baseline": preview and [_result_json(result, preview) for result in preview.results],
        "protected": preview and preview.baseline.protected,
        "protected_count": preview and preview.baseline.protected_count,
    }


def estimate_text(found: Estimate) -> str:
    value = {name: figure.value for name, figure in found.inputs.items()}
    tasks = value["tasks"]
    batch = f"; {dollars(found.batch_worst_case_usd)} for {count(int(tasks), 'task')}" if tasks > 1 else ""
    results = {
        "An iteration": _cost(found.iteration_usd),
        "Expected": f"{_cost(found.expected_usd)} a task",
        "Worst case": f"{_cost(found.worst_case_usd)} a task{batch}",
        "Binds first": f"{found.binds_first}, after {count(found.affordable_iterations, 'whole iteration')}",
        "Unfinished": _percent(found.p_unfinished),
        "False success": _percent(found.p_false_success),
    }
    inputs = {
        "tokens": f"{int(value['tokens']):,} an iteration",
        "price": f"{dollars(value['price'])} a million tokens",
        "p": f"{_percent(value['p'])} of iterations succeed",
        "confidence": f"{_percent(value['confidence'])} in the checks",
    }
    sources = {"past runs": f"from {count(found.past_runs, 'past run')}", "price table": "from the price table"}
    lines = [f"{name:<15}{text}" for name, text in results.items()] + [""]
    for name, text in inputs.items():
        source = found.inputs[name].source
        lines.append(f"--{name:<13}{text} ({sources.get(source, source)})")
    if any(figure.source == "assumed" for figure in found.inputs.values()):
        lines += ["", "The log has no past run of this worker model, so what is assumed is only a guess."]
    return "\n".join(lines)


def _result_lines(result: ev.Checked, tests: dict[str, TestOutcome]) -> list[str]:
    glyph = EVIDENCE_GLYPHS[result.state]
    lines = [f"  {glyph} {result.evidence} is {result.state} ({result.seconds:.1f} s): {shorten(result.summary, 200)}"]
    if tests:
        tally = some([f"{number:,} {outcome}" for outcome, number in Counter(tests.values()).most_common()])
        unpassed = [f"{outcome}: {name}" for name, outcome in tests.items() if outcome != "passed"]
        lines.append(f"      {count(len(tests), 'test')} compared by name: {tally}")
        lines += _listed(unpassed, len(unpassed), " " * 6)
    elif result.state != "met":
        lines += [f"      | {line[:160]}" for line in result.output.rstrip().splitlines()[-8:]]
    return lines


def _result_json(result: ev.Checked, preview: BaselinePreview) -> Json:
    fields = {name: getattr(result, name) for name in ("state", "progress", "summary", "seconds", "output")}
    return {"id": result.evidence, **fields, "tests": preview.tests.get(result.evidence)}


def _listed(names: list[str], total: int, indent: str) -> list[str]:
    more = [f"and {total - LISTED:,} more"] if total > LISTED else []
    return [indent + shorten(name, 200) for name in (*names[:LISTED], *more)]


def _cost(usd: float) -> str:
    """Small amounts keep three figures, since a batch multiplies them."""
    return f"${usd:.3g}" if 0.0001 <= usd < 0.1 and round(usd, 2) != usd else dollars(usd)


def _percent(share: float) -> str:
    return "under 0.001%" if 0 < share < 1e-5 else f"{share * 100:.4g}%"
