"""A run is played on a made-up clock."""

import io
from itertools import pairwise

import numpy as np
import pytest

from offramp.terminal.forecast import STAGES
from offramp.terminal.screen import TICK_S, Screen, Status, duration


class Stream(io.StringIO):
    def __init__(self, is_terminal=False):
        super().__init__()
        self.now, self.times, self.is_terminal = 0.0, [0.0], is_terminal

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        self.times.append(self.now)
        return super().write(text)


def played(seconds, stream):
    screen, stages = Screen(stream, lambda: stream.now), list(STAGES)
    for tick, stream.now in enumerate(np.arange(TICK_S, seconds, TICK_S)):
        done = stream.now / seconds
        screen.show(Status(stages[int(done * len(stages))], done, seconds - stream.now))
        if tick in (50, 99):
            screen.say("A note.")
    screen.close_line()
    return stream.getvalue()


@pytest.mark.parametrize("seconds", [120, 1500, 20_000])
def test_a_log_file_gets_few_lines_and_no_long_silence(seconds):
    lines = played(seconds, stream := Stream()).splitlines()
    assert len(lines) <= 30
    assert lines.count("A note.") == 2
    assert max(later - earlier for earlier, later in pairwise([*stream.times, seconds])) < 15


def test_a_terminal_keeps_only_the_notes(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "40")
    text = played(120, Stream(is_terminal=True)).replace("\x1b[K", "")
    assert [line.rpartition("\r")[2] for line in text.split("\n")] == ["A note.", "A note.", ""]
    assert max(map(len, text.splitlines())) < 40


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "1 s"), (42, "42 s"), (94, "1 min 30 s"), (118, "2 min"), (700, "12 min"), (3590, "1 h 0 min")],
)
def test_durations_are_rounded(seconds, text):
    assert duration(seconds) == text
