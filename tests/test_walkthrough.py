"""The manual's walk-through works as it is printed."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.api import call, together
from support.project import FINISH

PAGE = Path(__file__).parents[1] / "docs" / "walkthrough.md"
SOLUTIONS = {
    "tax": ("def with_tax(n):\n    return n * 1.2\n", "tax.with_tax(10) == 12"),
    "money": ("def pounds(n):\n    return f'£{n:.2f}'\n", "money.pounds(3) == '£3.00'"),
}


def worker(_position, request):
    name = next(name for name in SOLUTIONS if f"Add {name}.py" in json.dumps(request["system"]))
    code, fact = SOLUTIONS[name]
    test = f"import {name}\n\n\ndef test_{name}():\n    assert {fact}\n"
    return together(
        call("write", path=f"{name}.py", content=code), call("write", path=f"test_{name}.py", content=test), FINISH
    )


@pytest.mark.timeout(300)
def test_the_walkthrough_ends_with_both_jobs_landed(project):
    project.api.worker = worker
    (identity := project.root / "gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.invalid\n")
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    env = os.environ | {"GIT_CONFIG_GLOBAL": str(identity)}
    done = subprocess.run(["bash", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line.split()[1:3] for line in done.stdout.splitlines()[-3:]] == [
        ["Add", "money.py,"],
        ["Add", "tax.py,"],
        ["Start"],
    ]
    assert (project.root / "shop/test_tax.py").exists()
    assert not project.api.complaints
