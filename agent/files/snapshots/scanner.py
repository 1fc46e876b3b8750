"""Takes snapshots of a folder: whole, of some paths, or as an overlay layer changes it."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from contextlib import suppress

from ....store.errors import UserError
from ....store.records import Layout
from .restore import write_atomically
from .trees import EMPTY_TREE, Node, Snapshots
from .walks import FreshCopyWalk, KnownFolder, LayerWalk, PathsWalk, Scan, Scope, Walk


class Scanner:
    """Remembers what it has read, so a later scan costs one `stat` a file."""

    def __init__(self, root: str, snapshots: Snapshots) -> None:
        self._root, self._snapshots = root, snapshots
        self._known: dict[str, KnownFolder] = {}

    def scan(
        self, layout: Layout, start: str = EMPTY_TREE, git_is_read_only: bool = True, may_install: bool = False
    ) -> Scan:
        walk = Walk(self._root, self._snapshots, self._known, Scope(layout, start, git_is_read_only, may_install))
        scan = self._run(walk)
        self._known = walk.seen  # only now, since a scan that failed has stored nothing
        return scan

    def scan_fresh_copy(self, scope: Scope, written: dict[str, Node]) -> None:
        """Learns the files that were written a moment ago, given by their whole paths, without reading them back."""
        walk = FreshCopyWalk(self._root, self._snapshots, scope, written)
        self._run(walk)
        self._known = walk.seen

    def remember(self) -> None:
        """Keeps what it has read in the store, for the next process that scans the project's own folder."""
        fingerprints = {prefix: (folder.fingerprints, folder.sha) for prefix, folder in self._known.items()}
        with suppress(OSError):  # it only saves time
            write_atomically(self._snapshots.fingerprints_file, [json.dumps(fingerprints).encode()], None)

    def recall(self) -> None:
        """Loads what `remember` kept, if it is there."""
        with suppress(OSError, ValueError, UserError):
            fingerprints = json.loads(self._snapshots.fingerprints_file.read_bytes())
            entries = self._snapshots.entries
            self._known = {
                prefix: KnownFolder(entries(sha), known, sha) for prefix, (known, sha) in fingerprints.items()
            }

    def scan_paths(self, scope: Scope, tree: str, paths: Collection[str]) -> Scan:
        """Looks at these paths alone, and takes all others to be as they are in `tree`."""
        return self._run(PathsWalk(self._root, self._snapshots, scope, tree, paths))

    def scan_layer(self, scope: Scope, tree: str, layer: str) -> Scan:
        """The snapshot of an overlay that has the folder `layer` on top of the files of `tree`."""
        return self._run(LayerWalk(layer, self._snapshots, scope, tree))

    def _run(self, walk: Walk) -> Scan:
        try:
            with self._snapshots.objects.batch():
                walk.scan.tree = walk.folder("")
                os.stat(self._root)  # if it was deleted meanwhile, the walk saw only a part
        except OSError as error:
            raise UserError(self._explain(error, walk.root)) from error
        return walk.scan

    def _explain(self, error: OSError, walked: str) -> str:
        if not os.path.isdir(self._root):
            return f"The workspace {self._root} is gone. Put it back, or `goalkeep forget` the run."
        if str(error.filename).startswith(f"{walked}/"):
            return f"No snapshot can be taken of {error.filename}: {error.strerror}. Make it readable, or move it out."
        return f"No snapshot can be saved in {self._snapshots.folder}: {error.strerror}."
