"""How fast and how light the console is: the real command on a 160×48 pseudo-terminal, timed by the bytes it writes.

usage: python tests/benchmarks/console.py [open] [live]

Exits 1 if a target is missed. The peak memory comes from /proc, so it needs Linux.
"""

import fcntl
import os
import pty
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from goalkeep.store import events as ev
from goalkeep.store.home import Home
from goalkeep.store.log.database import Log
from support.fake_runs import SUCCESS, FakeRuns, checked, step

OPENINGS = 11
APPENDS = 300
FLOOD_RATE = 1_000  # events a second
KEYS = 100
IDLE_SECONDS = 30
missed = []


class Terminal:
    def __init__(self, home):
        self._fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", 48, 160, 0, 0))
        env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        env |= {"GOALKEEP_HOME": str(home.state), "TERM": "xterm-256color"}
        self._output, self._grown = b"", threading.Condition()
        self.began = time.monotonic()
        command = [Path(sys.executable).parent / "goalkeep", "--readonly"]
        self._child = subprocess.Popen(
            command, stdin=child, stdout=child, stderr=child, env=env, start_new_session=True
        )
        os.close(child)
        threading.Thread(target=self._drain, daemon=True).start()

    def _drain(self):
        with suppress(OSError):
            while chunk := os.read(self._fd, 1 << 16):
                with self._grown:
                    self._output = self._output[-100_000:] + chunk
                    self._grown.notify()

    def until(self, text, cause=lambda: None):
        """Seconds from the start of `cause` until the text is written."""
        began = time.monotonic()
        cause()
        with self._grown:
            assert self._grown.wait_for(lambda: text.encode() in self._output, 30), f"never saw {text!r}"
            self._output = b""
        return time.monotonic() - began

    def press(self, key):
        self._output = b""
        os.write(self._fd, key.encode())

    def cpu_seconds(self):
        return sum(psutil.Process(self._child.pid).cpu_times()[:2])

    def peak_megabytes(self):
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self._child.pid}/status").read_text())[1]) * 1024 / 1e6

    def close(self):
        self._child.kill()
        self._child.wait()
        os.close(self._fd)


def report(what, value, unit, target=None):
    verdict = "" if target is None else f"(under {target:g}: {'met' if value < target else 'MISSED'})"
    print(f"{what:<52}{value:>8.2f} {unit:<4}{verdict}", flush=True)
    if target is not None and value >= target:
        missed.append(what)


def p99(samples):
    return statistics.quantiles(samples, n=100, method="inclusive")[98]


def new_fakes(folder):
    return FakeRuns(Log(Home.at(folder)), folder)


def a_long_run(fakes):
    run = fakes.run(checked(0.5))
    fakes.pad(run, 1_000_000 // len(step()) + 1)
    fakes.add(run, *step(said="the-very-last"))
    return run


def many_runs(fakes):
    for number in range(1_000):
        work = [event for done in range(1, 11) for event in (*step(), checked(done / 10, moved=True))]
        fakes.run(*work, *step(), SUCCESS, objective=f"Mend part {number} of the parser")


def a_long_queue(fakes):
    fakes.dispatch()
    for number in range(1_000):
        fakes.queued(objective=f"Mend part {number} of the parser")


def opening(empty, long, many, queue):
    """The logs take turns, so that a busy moment falls on all alike. A log is open once its run's tab is drawn."""
    logs = {
        "an empty log": (empty, "No runs yet"),
        "1,000,000 events": (long, "the-very-last"),
        "1,000 runs": (many, "In doubt"),
        "1,000 queued runs": (queue, "waits for a free place"),
    }
    samples = {name: [] for name in logs}
    for _ in range(OPENINGS):
        for name, (fakes, text) in logs.items():
            with closing(Terminal(fakes.log.home)) as terminal:
                terminal.until(text)
                seconds, cpu = time.monotonic() - terminal.began, terminal.cpu_seconds()
                time.sleep(0.5)
                samples[name].append((seconds, cpu, terminal.peak_megabytes()))
    medians = {name: [*map(statistics.median, zip(*rows, strict=True))] for name, rows in samples.items()}
    base_seconds, base_cpu, base_peak = medians.pop("an empty log")
    report("Opening an empty log", base_seconds, "s")
    report("  peak memory", base_peak, "MB")
    for name, (seconds, cpu, peak) in medians.items():
        report(f"Opening {name}, against the empty log", seconds / base_seconds, "×", 1.5)
        report("  by CPU time", cpu / base_cpu, "×")
        report("  peak memory", peak, "MB", 60)


def idle(what, fakes):
    with closing(Terminal(fakes.log.home)) as terminal:
        terminal.until("Timeline")
        time.sleep(3)
        before = terminal.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        report(f"Idle, {what}", 100 * (terminal.cpu_seconds() - before) / IDLE_SECONDS, "%", 1)


def latency(terminal, fakes, run):
    delays = []
    for number in range(APPENDS):
        fakes.add(run, ev.Refused(f"mark{number}x"))
        delays.append(1000 * terminal.until(f"mark{number}x"))
        time.sleep(0.02 + number % 7 / 100)
    report("From a commit to the screen, median", statistics.median(delays), "ms")
    report("  p99", p99(delays), "ms", 100)


def flood(terminal, fakes, run):
    """`k` leaves the tail and `G` follows it again; the timeline's frame shows each."""
    over, began, first = threading.Event(), time.monotonic(), fakes.log.last(run).seq

    def write():
        sent = 0
        while not over.is_set():
            fakes.add(run, *(events := [*step(), checked(0.5), *step()]))
            sent += len(events)
            time.sleep(max(began + sent / FLOOD_RATE - time.monotonic(), 0))

    writer = threading.Thread(target=write)
    writer.start()
    delays = []
    try:
        terminal.press("1")
        for _ in range(KEYS // 2):
            for key, text in (("k", " of 1,0"), ("G", "following")):
                time.sleep(0.1)
                delays.append(1000 * terminal.until(text, lambda key=key: terminal.press(key)))
    finally:
        over.set()
        writer.join()
    report("A flood of events, a second", (fakes.log.last(run).seq - first) / (time.monotonic() - began), "")
    report("  from a key to the screen, median", statistics.median(delays), "ms")
    report("  p99", p99(delays), "ms", 200)
    report("  peak memory", terminal.peak_megabytes(), "MB")


def main(parts):
    with tempfile.TemporaryDirectory() as folder:
        empty, long, many, queue = (new_fakes(Path(folder) / name) for name in ("empty", "long", "many", "queue"))
        run = a_long_run(long)
        many_runs(many)
        a_long_queue(queue)
        if "open" in parts:
            opening(empty, long, many, queue)
        if "live" in parts:
            idle("with 1,000 ended runs", many)
            idle("with 1,000 queued runs", queue)
            idle("with a live run's clock ticking", long)
            with closing(Terminal(long.log.home)) as terminal:
                terminal.until("the-very-last")
                time.sleep(1)
                latency(terminal, long, run)
                flood(terminal, long, run)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(sys.argv[1:] or ["open", "live"])
