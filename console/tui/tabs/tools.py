"""Each tool's record, and the terms on which a declared one may run."""

import shlex
from collections.abc import Iterator

from textual.content import Content

from ....store.goal.contract import DeclaredTool
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.state.summary import Summary
from ....store.state.tool_record import ToolRecord
from ....store.text import count
from ..styled import BAD, GAP, GOOD, MUTED, WARNING, Paragraph, Part, fit, line
from .tab import TextTab

_NAME_WIDTH = 24


class ToolsTab(TextTab):
    title = "Tools"

    def read(self, log: Log, run: Run) -> tuple[str, list[Paragraph]]:
        return "", list(_table(run.summary))


def _table(summary: Summary) -> Iterator[Paragraph]:
    goal = summary.goal
    columns = f"{'tool':<{_NAME_WIDTH}} calls  failed" + ("  false reports  state" if goal.tools else "")
    yield Paragraph(line((columns, f"bold {MUTED}")))
    for tool in goal.tools:
        record = summary.tools.get(tool.name) or ToolRecord()
        yield _row(tool.name, record, str(record.false_reports), _state(tool, record, summary))
        for name, text in _terms(tool, record, summary):
            yield Paragraph(line(text), line((f"  {name:<10}", MUTED)))
        yield GAP
    for name, record in summary.tools.items():
        if goal.tool(name) is None:
            hosts = ", ".join(goal.allow.domains) if name == "fetch" else ""
            yield _row(name, record, "", (hosts, MUTED))


def _row(name: str, record: ToolRecord, false_reports: str, state: Part) -> Paragraph:
    quiet = "" if record.calls else MUTED
    figures = line(
        fit((name, "bold" if record.calls else MUTED), _NAME_WIDTH),
        (f" {record.calls:>5}", quiet),
        (f" {record.failures:>7}", BAD if record.failures else MUTED),
        (f" {false_reports:>14}  ", BAD if record.false_reports else MUTED),
    )
    return Paragraph(line(state), figures)


def _state(tool: DeclaredTool, record: ToolRecord, summary: Summary) -> Part:
    if record.quarantined:
        return "✘ quarantined", f"bold {BAD}"
    if any(not _is_met(name, summary) for name in tool.requires):
        return "○ held back", WARNING
    if tool.irreversible and not record.has_earned_trust(tool):
        return "! asks you first", WARNING
    return "✔ ready", GOOD


def _terms(tool: DeclaredTool, record: ToolRecord, summary: Summary) -> Iterator[tuple[str, Part]]:
    yield "does", tool.description
    yield "runs", shlex.join(tool.argv)
    yield "effect", shlex.join(tool.effect) or ("not checked, so its own report stands", WARNING)
    if tool.requires:
        yield "requires", line(", ").join(_requirement(name, summary) for name in tool.requires)
    if tool.irreversible:
        yield "trust", f"irreversible; {_trust(tool, record)}"
    reach = [*tool.reads, *(f"{path} (writes)" for path in tool.writes)]
    if tool.network:
        reach.insert(0, "the network")
    if reach:
        yield "reaches", ", ".join(reach)
    if record.quarantined:
        why = f"{count(record.strikes, 'false report')}, {count(record.failures_in_a_row, 'failure')} in a row"
        yield "why", (f"{why}. A replan (e) lifts the quarantine.", BAD)


def _requirement(name: str, summary: Summary) -> Content:
    return line((f"✔ {name}", GOOD) if _is_met(name, summary) else (f"✘ {name}", BAD))


def _trust(tool: DeclaredTool, record: ToolRecord) -> str:
    if tool.trust_after is None:
        return "every call needs your approval"
    if record.has_earned_trust(tool):
        return f"trusted after {count(record.trusted_calls, 'approved call')}"
    return f"trusted once {tool.trust_after} approved calls take effect, {record.trusted_calls} so far"


def _is_met(name: str, summary: Summary) -> bool:
    return summary.evidence[name].state == "met"
