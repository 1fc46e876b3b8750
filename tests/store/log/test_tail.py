from goalkeep.store import events as ev
from goalkeep.store.home import Home
from goalkeep.store.log.database import Log
from goalkeep.store.log.tail import Listener
from goalkeep.store.log.watches import HALT


def test_each_commit_is_heard_once_however_closely_it_follows_the_last(tmp_path):
    log = Log(Home.at(tmp_path))
    listener = Listener(log.home, step=0, timeout=0)
    for _ in range(20):
        log.append(HALT, ev.HaltSet(on=True, author="me"))
        assert listener.has_rung()
        assert not listener.has_rung()
