"""The tests kill processes and never the machine, so nothing that they check depends on a sync to the disk."""

import os

from goalkeep.store.log import database


def skip_syncs(patch):
    patch.setattr(os, "fsync", lambda _: None)
    patch.setattr(database, "SYNCHRONOUS", "off")
