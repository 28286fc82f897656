import os
import time

import pytest

from offramp.agent.sensors import SensorError, find_sensor, pi5
from support.boards import asleep, sysfs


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
    assert find_sensor("hwmon", sysfs(tmp_path, files), rails).watts() == pytest.approx(watts)


def test_unknown_rails_are_not_guessed(tmp_path):
    with pytest.raises(SensorError, match=r"from: A, B$"):
        find_sensor("hwmon", sysfs(tmp_path, ina3221(["A", "B", "NC"])), [])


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

    sensor = find_sensor("rapl", set_to(10**9 - 4 * 10**6, 100), [])
    set_to(20 * 10**6, 102)
    assert sensor.watts() == 12


def test_the_pi_5s_rails_pair_by_name():
    reading = """   3V3_SYS_A current(1)=0.10000000A
  VDD_CORE_A current(7)=2.00000000A
  VDD_CORE_V volt(15)=0.80000000V
   3V3_SYS_V volt(9)=3.30000000V
     EXT5V_V volt(24)=5.10000000V"""
    assert pi5.pmic_watts(reading) == pytest.approx(0.33 + 1.6)


def test_a_rail_that_is_asleep_is_passed_over_at_first_and_a_fault_later(tmp_path):
    root = sysfs(tmp_path, ina3221(["A", "B", "NC"]))
    with asleep(root / "class/hwmon/hwmon1/curr2_input"):
        sensor = find_sensor("hwmon", root, [])
        assert (sensor.watts(), sensor.covers) == (pytest.approx(5), "the rails A")
    with asleep(root / "class/hwmon/hwmon1/curr1_input"), pytest.raises(BlockingIOError):
        sensor.watts()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("VCHI initialization failed", r"VCHI initialization failed.*usermod -aG video"),
        ('returned -1\nerror=1 error_msg="Command not registered"', r"needs a Pi 5.*not registered\)$"),
    ],
    ids=["no access", "an older Pi"],
)
def test_a_failing_pmic_reading_names_its_cause(answer, message, python, tmp_path, monkeypatch):
    python.program("vcgencmd", f"echo '{answer}'; exit 255")
    monkeypatch.setenv("PATH", f"{python.folder}:{os.environ['PATH']}")
    with pytest.raises(SensorError, match=message):
        find_sensor("pi5", tmp_path, []).watts()
