"""The part of the user's global git configuration that commands get: no credential, hook, alias or signing key."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping

_KEPT = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|quotepath)|protocol\.file\.allow)$"
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def git_config_for_commands(workspace: str, env: Mapping[str, str]) -> str:
    """Returns the text of a configuration file. Git is asked in the workspace, where `includeIf` may apply."""
    command = ["git", "-C", workspace, "config", "--global", "--includes", "--null", "--get-regexp", _KEPT]
    listed = subprocess.run(command, env={**os.environ, **env}, stdin=subprocess.DEVNULL, capture_output=True).stdout
    settings = [entry.partition("\n")[::2] for entry in os.fsdecode(listed).split("\0") if entry]
    # A sandbox shows other users' files as nobody's, and what a repository could make git run is confined anyway.
    return "".join(_entry(key, value) for key, value in [("safe.directory", "*"), *settings])


def _entry(key: str, value: str) -> str:
    section, *subsection, name = key.split(".")
    header = " ".join([section, *(f'"{part}"' for part in subsection)])
    return f'[{header}]\n\t{name} = "{value.translate(_ESCAPES)}"\n'
