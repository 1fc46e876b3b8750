"""Runs and watches written straight into a log, for looking at. No runner is started, so they take milliseconds."""

import os
from decimal import Decimal

from goalkeep.agent.goals.file import make_goal
from goalkeep.store import events as ev
from goalkeep.store.log.locks import Holder, Lock
from goalkeep.store.log.rows import COLUMNS, encode
from goalkeep.store.prices import Usage
from goalkeep.store.records import Call, Cost, Cycle, Request

SUITE = {"id": "suite", "tests": "pytest -q"}


def reserved(usd="0.05"):
    return ev.Reserved("worker", "claude-sonnet-5-6", Decimal(usd), 20_000, 16_000)


def replied(text="", *calls, usd="0.01", prompt=1_000, cached=0):
    uses = [{"type": "tool_use", "id": call.id, "name": call.tool, "input": call.args} for call in calls]
    usage = Usage(input=prompt - cached, cache_read=cached, output=100)
    return ev.Replied(({"type": "text", "text": text}, *uses), "tool_use", True, Cost(Decimal(usd), usage.total, usage))


def checked(progress, *, evidence="suite", output="", moved=False):
    state = "met" if progress == 1 else "missing"
    return ev.Checked(evidence, state, progress, f"{progress * 20:.0f}/20 pass", output, "", 1, 0.5, moved)


def step(command="pytest -q", *, said="", result="ok", **cost):
    """The events of one step that runs a command."""
    call = Call("call", "shell", {"command": command})
    return [
        reserved(),
        replied(said, call, **cost),
        ev.ToolCalled(call),
        ev.ToolReturned("call", "shell", True, result, "", seconds=0.1),
        ev.StepEnded(),
        ev.VerdictGiven("continue", (), ("suite",), "the work goes on"),
    ]


def asking(command="curl https://example.com", request="r1"):
    held = Request(request, "approval", "Run a command", command, Call("call", "shell", {"command": command}))
    return ev.Ended("needs_human", "HANDED OFF", "The command needs the network.", "approval", held)


SUCCESS = ev.Ended("success", "REAL", "The checks passed.")
STOPPED = ev.Ended("stopped", "HANDED OFF", "Stopped by the operator.")


class FakeRuns:
    def __init__(self, log, root):
        self.log, self.root = log, root
        self._made, self._locks = 0, {}

    def goal(self, objective="Mend the parser", evidence=(SUITE,), **fields):
        document = {"objective": objective, "success_evidence": list(evidence), **fields}
        return make_goal(document, self.root, self.root / f"workspace-{self._made}")

    def run(self, *events, watch=None, **fields):
        """It counts as running, by a lock that this process holds, until it ends or `release` is called."""
        name, goal = self._name(), self.goal(**fields)
        self._hold(name, goal.workspace)
        started = ev.RunStarted(goal, {}, cycle=watch and Cycle(watch, Decimal(10)))
        self.add(name, started, ev.Launched("bubblewrap", {}), *events)
        return name

    def queued(self, *events, batch="q1", after=None, **fields):
        """A run in the queue. Nothing will start it, unless `dispatch` is called for its batch."""
        name = self._name()
        self.log.append(name, ev.RunStarted(self.goal(branch=True, **fields), {}, batch=batch, after=after), *events)
        return name

    def dispatch(self, batch="q1"):
        """Stands in for the process that starts a batch's runs, and starts none."""
        self._hold(batch, batch)

    def watch(self, *events, **fields):
        name = "w" + self._name()
        self._hold(name, name)
        self.add(name, ev.WatchStarted(self.goal(**fields), Decimal(10), every=900), *events)
        return name

    def add(self, name, *events):
        self.log.append(name, *events)
        if isinstance(events[-1], ev.Ended | ev.WatchEnded):
            self.release(name)

    def pad(self, name, steps):
        """Very many steps, in bulk. They are not hash-chained or counted in the run's summary."""
        events, last = step("make test", said="I will run the tests again."), self.log.last(name)
        with self.log.transaction():
            self.log.query("create temporary table one_step (place, kind, data)")
            for place, event in enumerate(events, 1):
                self.log.query("insert into one_step values (?, ?, ?)", place, ev.KIND_OF[type(event)], encode(event))
            self.log.query(
                f"""with recursive steps (n) as (select 0 union all select n + 1 from steps where n + 1 < ?1)
                    insert into events ({COLUMNS}, hash)
                    select ?2, ?3 + n * ?4 + place, ?5, kind, 1, ?6 + n + 1, 0, data, ''
                    from steps cross join one_step""",
                *(steps, name, last.seq, len(events), last.at.isoformat(), last.step),
            )
            self.log.query("drop table one_step")
            self.log.append(name, ev.StepEnded())

    def release(self, name):
        """As the death of its process would."""
        if lock := self._locks.pop(name, None):
            lock.release()

    def close(self):
        for name in list(self._locks):
            self.release(name)

    def _name(self):
        self._made += 1
        return f"{0xA00000 + self._made:06x}"

    def _hold(self, name, key):
        lock = self._locks[name] = Lock(self.log.home.lock_file(key))
        assert lock.acquire(1)
        lock.sign(Holder(name, os.getpid()))
