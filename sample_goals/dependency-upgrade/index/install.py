"""Installs a release of slugger from this folder into the project in the current one."""

import shutil
import sys
from pathlib import Path

version = sys.argv[1]
releases = {file.parent.name: file for file in Path(__file__).parent.glob("*/slugger.py")}
if version not in releases:
    sys.exit(f"There is no slugger {version}. The index has {', '.join(sorted(releases))}.")
shutil.copyfile(releases[version], "vendor/slugger.py")
Path("requirements.txt").write_text(f"slugger=={version}\n")
print(f"Installed slugger {version}.")
