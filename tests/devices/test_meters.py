import io
import socket
import sys
import threading
from functools import reduce
from importlib import import_module
from operator import xor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offramp.agent.sensors import SENSORS
from offramp.config.meter import KINDS, Meter
from offramp.devices.meters import MeterFault, driver_of, smartpower2, smartpower3
from offramp.devices.recording import Recording
from support.meters import sample_line

WATTS = st.floats(0.1, 25)
SP3_BODY = b"0000012345,19000,0400,07600,0,05000,0600,03000,1,00,12000,0250,03100,0,00,"


def sp2(line):
    return smartpower2.watts(line, Meter(kind="smartpower2", port="port"))


def sp3(line, channel):
    return smartpower3.watts(line, Meter(kind="smartpower3", port="port", channel=channel))


def with_checksums(body):
    return body + b"%02x,%02x" % (-sum(body) % 256, reduce(xor, body))


@given(WATTS)
def test_a_smartpower2_line_gives_its_watts(watts):
    assert sp2(sample_line(watts).strip()) == pytest.approx(watts, abs=0.0005)


@given(st.integers(0, 23), st.integers(0, 23))
def test_cut_and_merged_smartpower2_lines_never_give_a_wild_number(kept, lost):
    line = b"5.100,0.612,3.121,0.000"
    assert sp2(line[:kept] + line[lost:]) in (None, pytest.approx(3.121, rel=0.5))


@given(st.binary(max_size=90))
def test_noise_is_never_a_sample(noise):
    assert sp2(noise) is sp3(noise, 0) is None


def test_smartpower3_lines_are_checked():
    assert sp3(with_checksums(SP3_BODY), 0) == sp3(SP3_BODY[:-1], 0) == 3
    assert sp3(with_checksums(SP3_BODY).replace(b"03000", b"08000"), 0) is None
    assert sp3(with_checksums(SP3_BODY[:30] + SP3_BODY[52:]), 0) is None
    with pytest.raises(MeterFault, match="output 1 is off"):
        sp3(with_checksums(SP3_BODY), 1)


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


@pytest.mark.parametrize("kind", sorted({*KINDS, *SENSORS}))
def test_every_kind_has_a_row_in_the_table_and_a_whole_module(kind):
    meter = Meter(kind=kind, **dict.fromkeys(list(KINDS[kind].needs)[:1], "given"))
    if driver := driver_of(meter):
        assert driver.WHY_SILENT and driver.covers(meter) and callable(driver.connect)
        assert driver.watts(b"noise", meter) is None
    else:
        assert callable(import_module(f"offramp.agent.sensors.{kind}").find)
