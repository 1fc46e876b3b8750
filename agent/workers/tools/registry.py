"""The tools that a goal offers."""

from ....store.goal.contract import Goal
from .base import Tool
from .declared import Declared
from .edit import EDIT
from .escalate import ESCALATE
from .fetch import FETCH
from .finish import FINISH
from .read import READ
from .search import SEARCH
from .shell import SHELL_TOOL
from .wait import WAIT
from .write import WRITE

BUILT_IN = (READ, SEARCH, WRITE, EDIT, SHELL_TOOL, WAIT, FETCH, FINISH, ESCALATE)


def tools_for(goal: Goal) -> dict[str, Tool]:
    allowed = {*goal.allow.tools, "finish", "escalate"}
    if goal.allow.domains:
        allowed.add("fetch")
    tools: dict[str, Tool] = {tool.name: tool for tool in BUILT_IN if tool.name in allowed}
    return tools | {spec.name: Declared(spec) for spec in goal.tools}
