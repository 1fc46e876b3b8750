"""`python -m unittest`, which is replaced by a wrapper that writes JUnit XML beside `{report}`."""

import re

from ....store.parsing.shell import Command
from .base import Invocation, Runner

_WRAPPER = "goalkeep_canary_unittest"
_MODULE = re.compile(r"(?<=\s)-m ?unittest(?![\w.])")


def _starts(command: Command) -> bool:
    return bool(_MODULE.search(" ".join(["", command.program, *command.arguments])))


def _prepare(invocation: Invocation) -> None:
    invocation.inject(f"{_WRAPPER}.py", "python")  # pytest.py puts that folder on PYTHONPATH
    invocation.command = _MODULE.sub(f"-m {_WRAPPER}", invocation.command)
    invocation.env["GOALKEEP_UNITTEST"] = str(invocation.scratch / "unittest-")


UNITTEST = Runner("unittest", _starts, _prepare)
