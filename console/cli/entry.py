"""The installed `goalkeep` script. It acts before the slow imports."""

import sys

from ...agent import early_runner


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        early_runner.start()
    from .main import main as run_command

    run_command()
