import os
from dataclasses import replace

import pytest

from offramp.agent import board, throttling
from offramp.config.device import Device, Timing
from offramp.devices.doctor import examine
from offramp.devices.steady_state import SteadyState
from offramp.errors import OfframpError
from support.boards import asleep, sysfs

REFUSING = """echo "Can't open device file: /dev/vcio"; exit 255"""


@pytest.mark.parametrize(
    ("flags", "causes"),
    [((0x50000, 0x50000), set()), ((0, 0x10000), {"under-voltage"}), ((0x40000, 0x40004), {"throttling"})],
)
def test_only_throttling_during_the_window_counts(flags, causes, tmp_path, monkeypatch):
    monkeypatch.setattr(throttling, "vcgencmd", lambda _: f"throttled={flags[0]:#x}\n")
    with throttling.ThrottleWatch(tmp_path) as watch:
        monkeypatch.setattr(throttling, "vcgencmd", lambda _: f"throttled={flags[1]:#x}\n")
    assert watch.causes == causes


@pytest.mark.parametrize(
    ("kind", "slows"),
    [
        *(
            (kind, True)
            for kind in ("thermal-cpufreq-1", "cpufreq-cpu0", "cpu-balanced", "devfreq-17000000.gpu")
        ),
        *((kind, False) for kind in ("pwm-fan", "cpu-throttle-alert", "hot-surface-alert")),
    ],
)
def test_a_cooling_device_counts_if_it_lowers_a_clock(kind, slows, tmp_path):
    for state in (0, 2):
        files = {"class/thermal/cooling_device0/type": kind, "class/thermal/cooling_device0/cur_state": state}
        with throttling.ThrottleWatch(sysfs(tmp_path, files)) as watch:
            pass
        assert watch.causes == ({"thermal throttling"} if slows and state else set())


@pytest.mark.parametrize(("events", "causes"), [(7, set()), (9, {"over-current throttling"})])
def test_a_jetsons_over_current_events_count_if_they_are_new(events, causes, tmp_path):
    counter = "class/hwmon/hwmon3/oc3_event_cnt"
    with throttling.ThrottleWatch(sysfs(tmp_path, {counter: 7})) as watch:
        sysfs(tmp_path, {counter: events})
    assert watch.causes == causes


def test_a_jetsons_temperature_leaves_out_sleeping_and_constant_zones(tmp_path):
    for at, zone in enumerate({"cpu-thermal": 48500, "cv0-thermal": 99000, "PMIC-Die": 100000}.items()):
        sysfs(tmp_path / f"class/thermal/thermal_zone{at}", dict(zip(("type", "temp"), zone, strict=True)))
    with asleep(tmp_path / "class/thermal/thermal_zone1/temp"):
        assert board.facts(tmp_path)["temperature_c"] == 48.5


def test_a_pi_without_vcgencmd_is_not_taken_for_unthrottled(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    for model, remedy in {"Raspberry Pi 4 Model B Rev 1.4": True, "Hardkernel Odroid XU4": False}.items():
        facts = board.facts(sysfs(tmp_path, {"firmware/devicetree/base/model": f"{model}\0"}))
        assert ("apt install" in facts["throttling_unwatched"]) == remedy


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("throttled=0x0", ""),
        ("", "vcgencmd get_throttled gives '', and no flags"),
        ("throttled=unknown", "vcgencmd get_throttled gives 'throttled=unknown', and no flags"),
        ('error=1 error_msg="No"', "this board's firmware refuses vcgencmd get_throttled (No)"),
    ],
)
def test_only_an_answer_with_flags_counts_as_watching(answer, reason, python, tmp_path, monkeypatch):
    python.program("vcgencmd", f"echo '{answer}'")
    monkeypatch.setenv("PATH", str(python.folder))
    assert board.facts(tmp_path)["throttling_unwatched"] == reason
    with throttling.ThrottleWatch(tmp_path) as watch:
        pass
    assert not watch.causes


def test_a_failing_vcgencmd_is_a_warning_with_its_remedy(remote, bench_on, subject, python):
    python.program("vcgencmd", REFUSING)
    (said,) = [str(found) for found in examine("pi", Device(**remote)) if found.check == "throttling"]
    assert said.startswith("warn pi: throttling: it cannot be watched")
    with bench_on(remote) as bench:
        bench.measure([subject], "test")
        assert all(part in bench.about["throttling_unwatched"] for part in ("/dev/vcio", "-aG video"))


def test_throttling_that_passes_is_waited_out(remote, bench_on, subject, python, caplog):
    python.program(
        "vcgencmd",
        'cd "$(dirname "$0")"; echo x >> asked; echo throttled=0x$((4 * ($(wc -l < asked) == 3)))',
    )
    with bench_on(remote) as bench:
        bench.measure([subject], "test")
        assert caplog.text.count("throttling. Cooling down") == 1
        assert not bench.about["steady_under"]


def test_under_voltage_is_an_error(remote, bench_on, subject, python):
    python.program("vcgencmd", "echo throttled=0x50005")
    with pytest.raises(OfframpError, match="under-voltage slowed 3 tries"), bench_on(remote) as bench:
        bench.measure([subject], "test")


@pytest.mark.parametrize("paired", [False, True])
def test_a_board_that_keeps_throttling_is_measured_warm_and_labelled(
    paired, remote, bench_on, subject, python, caplog
):
    """It throttles from its eleventh window on, and an image then takes 20 ms longer."""
    hot = python.folder / "hot"
    python.program(
        "vcgencmd", 'test -e "$(dirname "$0")/hot" && echo throttled=0x80008 || echo throttled=0x0'
    )
    python.delay("run_with_iobinding", f"time.sleep(0.02 * os.path.exists({str(hot)!r}))")
    with bench_on(remote | {"timing": {"seconds": 0.005, "repeats": 4, "cool_down_s": 0}}) as bench:
        bench._patience_s, take, taken = 0, bench._window, []

        def heating(*arguments):
            taken.append(take(*arguments))
            if len(taken) == 10:
                hot.touch()
            return taken[-1]

        bench._window = heating
        figures = bench.measure([subject, replace(subject, name="other")], "test", paired=paired)
        assert bench.about["steady_under"] == "the soft temperature limit"
    assert caplog.text.count("Cooling down") == 2
    assert min(own.p50_s for own in figures.values()) > 0.02


def test_warming_up_lasts_until_speed_and_temperature_are_steady():
    def window(images, temperature_c):
        exits = {"0": {"images": images}}
        return {"throttled": ["heat"], "exits": exits, "wall_s": 1, "temperature_c": temperature_c}

    course = [window(*state) for state in [(100, 70), (90, 70), (90, 75), (80, 75), (79, 75.5), (79, 75.5)]]
    SteadyState("board", Timing(cool_down_s=0)).window(lambda: window(100, 70), lambda _: course.pop(0))
    assert len(course) == 1
