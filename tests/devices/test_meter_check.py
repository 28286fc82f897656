import itertools
from pathlib import Path

import pytest

from offramp.config.device import Device
from offramp.devices.doctor import doctor, examine
from support.meters import fast_settings, sample_line, simulated_meter
from support.projects import configure


@pytest.fixture
def board(remote, tmp_path, monkeypatch):
    """Return a function that gives a project's board a meter."""
    monkeypatch.chdir(tmp_path)

    def metered_by(meter):
        device = remote | {"meter": fast_settings(meter) | {"trim_s": 0.3}}
        project = {"datasets": {"mnist": {}}, "models": {"net": {"architecture": "c2f_c"}}}
        configure(tmp_path, project | {"devices": {"pi": device | {"threads": [1, 2]}}})
        return device

    return metered_by


@pytest.fixture
def free(python):
    """Another run on this machine may hold the board's lock."""
    (python.folder / "sitecustomize.py").write_text("import fcntl; fcntl.flock = lambda *_: None")


def running_threads(python):
    try:
        states = [task.read_text() for task in Path(f"/proc/{python.pid}/task").glob("*/stat")]
    except OSError, ValueError:
        return 0
    return sum(state.rpartition(")")[2].split()[0] == "R" for state in states)


def test_a_meter_that_follows_the_load_passes_and_its_lines_are_saved(board, free, python, capsys):
    with simulated_meter(lambda: sample_line(6 if running_threads(python) else 3)) as meter:
        board(meter)
        assert doctor(Path("config.yaml")) == 0
    assert "meter: 3.00 W idle, 6.00 W under load, 3.00 W after" in (printed := capsys.readouterr().out)
    (log,) = Path().glob("meter-pi*.log")
    idle, loaded = log.read_text().split("# under load\n")
    assert log.name in printed
    assert '"kind":"smartpower2"' in idle
    assert "\t5.100,1.176,6.000,0.000\n" in loaded


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (lambda at: sample_line(3 + at * 7 % 10 / 10), "do not rise"),
        (lambda at: sample_line(1 + at / 200), "do not fall"),
        (lambda at: b"5.1V 3.0W\r\n", "lines unreadable"),
    ],
    ids=["noise", "energy", "other firmware"],
)
def test_a_meter_that_does_not_follow_fails_and_no_log_is_overwritten(line, fault, board, free, capsys):
    with simulated_meter(map(line, itertools.count()).__next__) as meter:
        board(meter)
        assert [doctor(Path("config.yaml")) for _ in range(2)] == [1, 1]
    assert fault in capsys.readouterr().out
    assert [fault in log.read_text() for log in Path().glob("meter-pi*.log")] == [True, True]


def test_the_check_before_a_run_neither_loads_the_board_nor_writes(board):
    with simulated_meter() as meter:
        *_, found = examine("pi", Device(**board(meter)))
    assert str(found) == "ok   pi: meter: 4.00 W, for the board's whole supply"
    assert not list(Path().glob("*.log"))


def test_a_board_that_another_run_is_timing_is_not_loaded(board, remote, bench_on, capsys):
    with simulated_meter() as meter, bench_on(remote):
        board(meter)
        assert doctor(Path("config.yaml")) == 0
    assert "not tested under load" in capsys.readouterr().out
