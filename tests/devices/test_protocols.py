import io
import socket
import sys
import threading
import time
from functools import reduce
from operator import xor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offramp.agent import board, sensors
from offramp.config.meter import Meter
from offramp.devices import protocols
from offramp.devices.protocols import MeterFault
from offramp.devices.recording import Recording
from support.meters import sample_line

WATTS = st.floats(0.1, 25)
SP3_BODY = b"0000012345,19000,0400,07600,0,05000,0600,03000,1,00,12000,0250,03100,0,00,"


def with_checksums(body):
    return body + b"%02x,%02x" % (-sum(body) % 256, reduce(xor, body))


@given(WATTS)
def test_a_smartpower2_line_gives_its_watts(watts):
    assert protocols.smartpower2(sample_line(watts).strip()) == pytest.approx(watts, abs=0.0005)


@given(st.integers(0, 23), st.integers(0, 23))
def test_cut_and_merged_smartpower2_lines_never_give_a_wild_number(kept, lost):
    line = b"5.100,0.612,3.121,0.000"
    assert protocols.smartpower2(line[:kept] + line[lost:]) in (None, pytest.approx(3.121, rel=0.5))


@given(st.binary(max_size=90))
def test_noise_is_never_a_sample(noise):
    assert protocols.smartpower2(noise) is protocols.smartpower3(noise, 0) is None


def test_smartpower3_lines_are_checked():
    assert protocols.smartpower3(with_checksums(SP3_BODY), 0) == protocols.smartpower3(SP3_BODY[:-1], 0) == 3
    assert protocols.smartpower3(with_checksums(SP3_BODY).replace(b"03000", b"08000"), 0) is None
    assert protocols.smartpower3(with_checksums(SP3_BODY[:30] + SP3_BODY[52:]), 0) is None
    with pytest.raises(MeterFault, match="output 1 is off"):
        protocols.smartpower3(with_checksums(SP3_BODY), 1)


def recorded(**meter):
    recording = Recording(Meter(**meter), io.StringIO())
    with recording.reading():
        recording.wait_for(3)
    return {watts for _, watts in recording.samples}


def test_telnet_is_read_and_a_second_client_is_told_why():
    def serve(server):
        with server.accept()[0] as client:
            while client.send(sample_line(3.5)) and not done.wait(0.01):
                pass
        server.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        done, meter = (
            threading.Event(),
            {"kind": "smartpower2", "host": "127.0.0.1", "tcp_port": server.getsockname()[1]},
        )
        threading.Thread(target=serve, args=[server], daemon=True).start()
        recording = Recording(Meter(**meter), io.StringIO())
        with recording.reading():
            recording.wait_for(3)
            done.set()
            assert {watts for _, watts in recording.samples} == {3.5}
            with pytest.raises(MeterFault, match="one telnet client at a time"):
                recorded(**meter)


def test_a_command_is_read_without_flushing_and_must_keep_running():
    script = "import time\nwhile True: print('2.25'); time.sleep(0.02)"
    assert recorded(kind="command", command=[sys.executable, "-c", script]) == {2.25}
    with pytest.raises(MeterFault, match="must keep running"):
        recorded(kind="command", command=["echo", "2.25"])


def sysfs(root, files):
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")
    return root


def ina3221(labels):
    files = {"name": "ina3221"}
    for n, label in enumerate(labels, 1):
        files |= {f"in{n}_label": label, f"in{n}_input": 5000, f"curr{n}_input": 1000 // n}
    return {f"class/hwmon/hwmon1/{name}": value for name, value in files.items()}


@pytest.mark.parametrize(
    ("files", "rails", "watts"),
    [
        (ina3221(["VDD_IN", "VDD_CPU_GPU_CV", "VDD_SOC"]), [], 5),
        (ina3221(["VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"]), [], 5 + 2.5 + 1.665),
        (ina3221(["A", "B", "NC"]), ["B"], 2.5),
        ({"class/hwmon/hwmon0/name": "ina231", "class/hwmon/hwmon0/power1_input": 3_250_000}, [], 3.25),
        (
            {
                f"bus/i2c/drivers/ina3221x/6-0040/iio:device0/{k}": v
                for k, v in {"rail_name_0": "POM_5V_IN", "in_power0_input": 1900}.items()
            },
            [],
            1.9,
        ),
    ],
)
def test_hwmon_adds_the_rails_that_make_the_total(files, rails, watts, tmp_path):
    assert sensors.SENSORS["hwmon"](sysfs(tmp_path, files), rails).watts() == pytest.approx(watts)


def test_unknown_rails_are_not_guessed(tmp_path):
    with pytest.raises(sensors.SensorError, match=r"from: A, B$"):
        sensors.SENSORS["hwmon"](sysfs(tmp_path, ina3221(["A", "B", "NC"])), [])


def test_rapl_unwraps_and_counts_packages_only(tmp_path, monkeypatch):
    zones = {"0": "package-0", "0:0": "core", "1": "psys"}

    def set_to(microjoules, seconds):
        monkeypatch.setattr(time, "monotonic", lambda: seconds)
        values = {"energy_uj": microjoules, "max_energy_range_uj": 10**9}
        return sysfs(
            tmp_path,
            {
                f"class/powercap/intel-rapl:{z}/{k}": v
                for z in zones
                for k, v in (values | {"name": zones[z]}).items()
            },
        )

    sensor = sensors.SENSORS["rapl"](set_to(10**9 - 4 * 10**6, 100), [])
    set_to(20 * 10**6, 102)
    assert sensor.watts() == 12


def test_the_pi_5s_rails_pair_by_name():
    reading = """   3V3_SYS_A current(1)=0.10000000A
  VDD_CORE_A current(7)=2.00000000A
  VDD_CORE_V volt(15)=0.80000000V
   3V3_SYS_V volt(9)=3.30000000V
     EXT5V_V volt(24)=5.10000000V"""
    assert sensors.pmic_watts(reading) == pytest.approx(0.33 + 1.6)


@pytest.mark.parametrize(
    ("flags", "causes"),
    [((0x50000, 0x50000), set()), ((0, 0x10000), {"under-voltage"}), ((0x40000, 0x40004), {"throttling"})],
)
def test_only_throttling_during_the_window_counts(flags, causes, tmp_path, monkeypatch):
    monkeypatch.setattr(board, "vcgencmd", lambda _: f"throttled={flags[0]:#x}\n")
    with board.ThrottleWatch(tmp_path) as watch:
        monkeypatch.setattr(board, "vcgencmd", lambda _: f"throttled={flags[1]:#x}\n")
    assert watch.causes == causes


def test_a_kernel_cooling_device_counts_but_a_fan_does_not(tmp_path):
    for kind, causes in {"pwm-fan": set(), "thermal-cpufreq-1": {"thermal throttling"}}.items():
        files = {"class/thermal/cooling_device0/type": kind, "class/thermal/cooling_device0/cur_state": 2}
        with board.ThrottleWatch(sysfs(tmp_path, files)) as watch:
            pass
        assert watch.causes == causes
