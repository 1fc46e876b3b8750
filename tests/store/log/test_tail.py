import errno
from itertools import islice

import watchfiles

from goalkeep.store.log.tail import async_rings, rings


async def test_with_no_inotify_instance_left_a_reader_polls(project, monkeypatch):
    def exhausted(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(watchfiles.main, "RustNotify", exhausted)
    assert len(list(islice(rings(project.home), 3))) == 3
    waking = async_rings(project.home)
    assert [await anext(waking) for _ in range(3)] == [None] * 3
