import math
import random
import threading
import time
from collections import deque
from pathlib import Path

import onnx
import pytest
import serial

from offramp.devices.figures import figures_of
from offramp.errors import OfframpError
from support import nets
from support.boards import wait_until
from support.meters import fast_settings, sample_line, simulated_meter
from support.projects import configure, offramp, summary

BOOT_NOISE = (
    b"\xfc\x00\x8c\xe3r\x18\r\n[SETUP] BOOT WAIT 1...\n\r#### SmartPower2 v1.60 (Serial Interface) ####\r\n"
)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda meter: setattr(meter, "line", bytes), "no samples for 1 s.*silent while its output is off"),
        (lambda meter: setattr(meter, "line", lambda: b"0.000,0.000,0.000,0.000\r\n"), "it reads 0 W"),
        (lambda meter: setattr(meter, "line", lambda: BOOT_NOISE + sample_line(4)), "the meter rebooted"),
        (lambda meter: meter.unplug(), "still plugged in"),
    ],
    ids=["silent", "zeros", "rebooted", "unplugged"],
)
def test_a_meter_that_fails_in_a_window_is_an_error(fault, message, remote, bench_on, subject):
    with simulated_meter() as meter, pytest.raises(OfframpError, match=f"devices.board.meter: .*{message}"):  # noqa: SIM117
        with bench_on(remote | {"meter": fast_settings(meter), "timing": {"seconds": 1.5}}) as bench:
            threading.Thread(
                target=lambda: (wait_until(lambda: bench.board.edges), time.sleep(0.2), fault(meter))
            ).start()
            bench.measure([subject], "test")


def test_a_busy_meter_is_an_error(remote, bench_on):
    with simulated_meter() as meter, serial.Serial(meter.port, exclusive=True):  # noqa: SIM117
        with (
            pytest.raises(OfframpError, match="no other program reads it"),
            bench_on(remote | {"meter": fast_settings(meter)}),
        ):
            pass


def test_two_runs_take_turns_on_a_meter(remote, bench_on, caplog):
    readings = []

    def read(meter):
        with bench_on(remote | {"meter": fast_settings(meter)}) as bench:
            readings.append(bench.board.recording.samples[-1][1])

    with simulated_meter() as meter:
        second = threading.Thread(target=read, args=[meter])
        with bench_on(remote | {"meter": fast_settings(meter)}):
            second.start()
            wait_until(lambda: "Waiting for the meter" in caplog.text)
            assert readings == []
        second.join()
    assert readings == [4]


def test_the_serial_port_is_only_read(remote, bench_on, subject, monkeypatch, tmp_path):
    def forbidden(*_):
        raise AssertionError("this would reset the meter")

    for line in ("dtr", "rts"):
        monkeypatch.setattr(serial.Serial, line, property(fset=forbidden))
    with simulated_meter() as meter:
        with bench_on(remote | {"meter": fast_settings(meter)}) as bench:
            assert bench.measure([subject], "test")["net"].power_w == 4
        assert meter.written_to() == b""
    assert "\t5.100,0.784,4.000,0.000\n" in (tmp_path / "out/meter.log").read_text()


def test_a_sensor_on_the_board_is_read_there(remote, bench_on, subject, tmp_path):
    chip = tmp_path / "sys/class/hwmon/hwmon0"
    chip.mkdir(parents=True)
    for name, value in {"name": "ina231", "label": "board", "power1_input": "3500000"}.items():
        (chip / name).write_text(value)
    with bench_on(
        remote | {"meter": {"kind": "hwmon", "sysfs": str(tmp_path / "sys"), "samples": 10, "trim_s": 0}}
    ) as bench:
        assert bench.measure([subject], "test")["net"].power_w == 3.5
        assert bench.about["power_covers"] == "the rails board"


def test_figures_weigh_each_exit_by_its_share_of_all_images():
    def window(slow_s, watts):
        exits = {
            str(step): {"mean_s": s, "mean_square_s2": s * s, "quantiles_s": [s]}
            for step, s in enumerate([1, slow_s])
        }
        return {"exits": exits, "watts": watts}

    figures = figures_of([window(11, [4, 6]), window(11, [5]), window(21, [5])], [0.9, 0.1], 2, 0.5)
    assert (figures.latency_s, figures.p50_s, figures.p95_s, figures.spread) == pytest.approx((2, 1, 11, 0.5))
    assert (figures.energy_j, figures.above_idle_j, figures.edp) == pytest.approx((10, 6, 5 * (0.9 + 12.1)))
    assert (figures.power_min_w, figures.power_max_w) == (4, 6)
    assert figures.latency_ci_s == pytest.approx(4.303 / 3, rel=1e-3)


@pytest.mark.parametrize("evaluate", ["table", "device"])
def test_the_pipeline_runs_through_sshd_and_a_serial_meter(evaluate, net, remote, tmp_path):
    arrays = nets.fashion(500, 0)
    for name, size in {"small": {"width": 4, "blocks": 0}, "big": {"width": 24, "blocks": 8}}.items():
        onnx.save(nets.residual_net(arrays["x_train"], arrays["y_train"], **size), tmp_path / f"{name}.onnx")
    config = {
        "datasets": {"fashion": {"path": str(net.root / "data.npz")}},
        "models": {name: {"file": f"{name}.onnx", "exits": "none"} for name in ("small", "big")},
        "precisions": ["fp32"],
        "lambdas": [0.9],
        "frame_rate": 5,
        "search": {"evaluations": 6, "evaluate": evaluate},
    }
    with simulated_meter() as meter:
        configure(tmp_path, config | {"devices": {"board": remote | {"meter": fast_settings(meter)}}})
        printed = offramp(tmp_path, "run").stdout
    rows = summary(tmp_path)
    assert {(row["power_source"], row["power_w"], row["average_w"], row["keeps_up"]) for row in rows} == {
        ("measured", "4", "4", "True")
    }
    assert "cascade" in {row["kind"] for row in rows}
    assert "an image, measured" in printed
    assert (tmp_path / "results/report/parts/fashion/board/power.svg").exists()
    assert (tmp_path / "results/datasets/fashion/plans/board/0.9/meter.log").exists() == (
        evaluate == "device"
    )


@pytest.mark.long
def test_energy_is_within_two_percent_of_a_known_waveform(remote, bench_on, subject, python):
    """The board draws 3 W, and 6 W with a ripple while the agent runs. Its clocks are 7 minutes off."""
    (python.folder / "sitecustomize.py").write_text(
        "import time\nfor name in ('time', 'monotonic', 'perf_counter'):\n"
        "    setattr(time, name, lambda real=getattr(time, name): real() + 420)\n"
    )
    conversions, done, rng, noise = (
        deque([3], maxlen=16),
        threading.Event(),
        random.Random(0),
        [BOOT_NOISE] * 3,
    )

    def convert():
        wait_until((python.folder / "pid").exists)
        while not done.wait(0.264 / 16):
            busy = Path(f"/proc/{python.pid}/stat").read_text().rpartition(")")[2].split()[0] == "R"
            conversions.append(6 + math.sin(2 * math.pi * time.monotonic() / 1.7) if busy else 3)

    def line():
        whole = sample_line(sum(conversions) / len(conversions))
        damaged = [whole[:9], whole[14:], whole.strip() + whole, b"\n\r" + whole, b"[0] Connected\n" + whole]
        return noise.pop() if noise else rng.choice(damaged) if rng.random() < 0.15 else whole

    thread = threading.Thread(target=convert)
    with simulated_meter(line, period_s=1) as meter:
        thread.start()
        with bench_on(remote | {"meter": {"kind": "smartpower2", "port": meter.port}, "timing": {}}) as bench:
            figures = bench.measure([subject], "test")["net"]
            done.set()
            thread.join()
    print(f"{figures.energy_j / figures.latency_s:.4f} W for 6, idle {figures.idle_w:.4f} W for 3")
    assert bench.about["rejected_meter_lines"] >= 5
    assert all(trace["seconds"] >= 29 for trace in bench.traces)
    assert figures.energy_j == pytest.approx(6 * figures.latency_s, rel=0.02)
    assert figures.above_idle_j == pytest.approx(3 * figures.latency_s, rel=0.02)
