import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("agent", "console", "sample_goals", "store")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="it compares with what git tracks")
def test_the_wheel_holds_every_file_of_the_product_under_one_name(tmp_path):
    tracked = subprocess.check_output(["git", "ls-files", "-z", *PACKAGES], cwd=ROOT, text=True).split("\0")[:-1]
    for name in [*tracked, "pyproject.toml", "README.md"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True)
    with ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {f"goalkeep/{name}" for name in tracked}
