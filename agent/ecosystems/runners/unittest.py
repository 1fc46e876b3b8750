"""`python -m unittest`, for which injected/sitecustomize.py puts in a wrapper that writes JUnit XML."""

import re

from ....store.parsing.shell import Command
from .base import Invocation, Output, Runner
from .ids import Tests
from .junit import read_junit

_MODULE = re.compile(r"(?<=\s)-m ?unittest(?![\w.])")


def _starts(command: Command) -> bool:
    return bool(_MODULE.search(" ".join(["", command.program, *command.arguments])))


def _prepare(invocation: Invocation) -> None:
    for name in ("sitecustomize.py", "goalkeep_canary_unittest.py"):
        invocation.inject(name, "python")  # pytest.py puts that folder on PYTHONPATH
    invocation.env["GOALKEEP_UNITTEST"] = str(invocation.scratch)


def _read(output: Output) -> Tests | None:
    return read_junit(output, "python/unittest-*.xml")


UNITTEST = Runner("unittest", _starts, _prepare, _read)
