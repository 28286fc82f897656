"""A SmartPower2 on a pseudo-terminal."""

import os
import threading
import time
import tty
from contextlib import contextmanager, suppress


def sample_line(watts):
    return f"5.100,{watts / 5.1:.3f},{watts:.3f},0.000\r\n".encode()


class SimulatedMeter:
    """Sends what `line` returns, once a period. Tests swap `line` to cause a fault."""

    def __init__(self, line, period_s):
        self.line, self._period_s, self._done = line, period_s, threading.Event()
        self.ours, self.theirs = os.openpty()
        tty.setraw(self.theirs)
        os.set_blocking(self.ours, False)
        self.port = os.ttyname(self.theirs)
        self._thread = threading.Thread(target=self._send)
        self._thread.start()

    def _send(self):
        due = time.monotonic()
        while not self._done.wait(max((due := due + self._period_s) - time.monotonic(), 0)):
            with suppress(BlockingIOError):
                os.write(self.ours, self.line())

    def written_to(self):
        with suppress(BlockingIOError):
            return os.read(self.ours, 100)
        return b""

    def unplug(self):
        if not self._done.is_set():
            self._done.set()
            self._thread.join()
            os.close(self.ours)
            os.close(self.theirs)


@contextmanager
def simulated_meter(line=lambda: sample_line(4), period_s=0.01):
    meter = SimulatedMeter(line, period_s)
    try:
        yield meter
    finally:
        meter.unplug()


def fast_settings(meter):
    return {"kind": "smartpower2", "port": meter.port, "samples": 30, "trim_s": 0.03, "silence_s": 1}
