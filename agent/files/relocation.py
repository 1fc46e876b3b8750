"""Points links and installed dependencies at a private tree, for commands that see it at a path of its own."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..ecosystems.table import ECOSYSTEMS, words
from .disk import write_atomically
from .path_classes import named

# Where installers write the project's absolute path: scripts' first lines and shims, and editable installs.
_SCRIPT_FOLDERS = {os.path.basename(folder) for folder in words(each.program_folders for each in ECOSYSTEMS)}
_RECORDS = named(each.installer_records for each in ECOSYSTEMS)
_LARGEST_SCRIPT = 1 << 20


@dataclass(frozen=True)
class Relocation:
    checkout: Path
    copy: Path

    def link_target(self, link: Path, target: str) -> str:
        """A symlink's target in the copy. One into the checkout leads to the copy, and one out of it still works."""
        original = self.checkout / link.relative_to(self.copy)
        leads_to = Path(os.path.normpath(original.parent / target))
        if not leads_to.is_relative_to(self.checkout):
            return str(leads_to)
        return str(self.copy / leads_to.relative_to(self.checkout)) if target.startswith("/") else target

    def apply(self, dependency_folder: Path) -> None:
        """Points the folder's symlinks, scripts and editable installs at the copy."""
        for folder, subfolders, files in os.walk(dependency_folder):
            holds_scripts = os.path.basename(folder) in _SCRIPT_FOLDERS
            for name in (*subfolders, *files):
                path = f"{folder}/{name}"
                if os.path.islink(path):
                    self.relink(Path(path))
                elif (holds_scripts or _RECORDS.matches(name)) and os.path.isfile(path):
                    self._rewrite(Path(path))

    def relink(self, link: Path) -> None:
        old = os.readlink(link)
        target = self.link_target(link, old)
        if target != old:
            link.unlink()
            link.symlink_to(target)

    def _rewrite(self, file: Path) -> None:
        status = file.stat()
        text = file.read_bytes() if status.st_size <= _LARGEST_SCRIPT else b""
        old_path = re.escape(os.fsencode(self.checkout)) + rb"(?![\w.-])"
        moved = re.sub(old_path, lambda _: os.fsencode(self.copy), text)
        if moved != text and b"\0" not in text:
            for ecosystem in ECOSYSTEMS:
                moved = ecosystem.mend_moved_script(moved, os.fsencode(self.copy))
            write_atomically(file, [moved], status.st_mode)
