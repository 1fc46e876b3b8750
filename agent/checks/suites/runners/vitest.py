"""vitest, which is asked for JUnit XML."""

from ..compare import Tests
from .base import Output, Runner, counted
from .junit import junit_cases
from .node import add_hook, started_in, starts_program


def _read(output: Output) -> Tests | None:
    files = output.files("node/vitest-*.xml")
    cases = (case for file in files for case in junit_cases(file, output.project, started_in(output, file)))
    return counted(cases) if files else None


VITEST = Runner(starts_program("vitest"), add_hook, _read)
