import json
import logging
import os
import re
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from offramp.cascade.scores import read_scores
from offramp.config.device import Device
from offramp.devices import link
from offramp.devices.doctor import examine
from offramp.digests import file_digest
from offramp.errors import OfframpError
from support.boards import is_running, wait_until
from support.projects import QUICK_TIMING, configure, offramp


def test_a_board_gives_the_hosts_answers_and_gets_each_file_once(
    net, remote, bench_on, subject, python, caplog
):
    caplog.set_level(logging.INFO)
    for _ in range(2):
        with bench_on(remote | {"affinity": [0]}) as bench:
            trial = bench.trial(subject.bundle, subject.pool)
            assert os.sched_getaffinity(python.pid) == {0}
    assert trial.probabilities == pytest.approx(
        softmax(read_scores([net.scores["fp32"]], "test").logits["net"][:4], axis=1), abs=1e-5
    )
    assert trial.peak_mb > trial.base_mb > 10
    assert caplog.text.count("Uploading") == len(list(Path(remote["workdir"], "files").iterdir())) == 2
    wait_until(lambda: not is_running(python.pid))


@pytest.mark.parametrize("victim", ["link", "agent"])
def test_a_window_that_is_cut_short_is_taken_again(victim, remote, bench_on, subject, python, caplog):
    with bench_on(remote | {"timing": {"seconds": 0.4, "repeats": 2}}) as bench:
        pid = bench.board.link._process.pid if victim == "link" else python.pid
        threading.Thread(
            target=lambda: (wait_until(lambda: bench.board.edges), os.kill(pid, signal.SIGKILL))
        ).start()
        figures = bench.measure([subject], "test")["net"]
    assert "Trying again" in caplog.text
    assert 1e-5 < figures.latency_s < 0.02


def test_a_board_that_stays_away_is_an_error_and_finished_windows_are_kept(
    remote, bench_on, subject, python, tmp_path
):
    working = Path(python.path).read_text()
    with pytest.raises(OfframpError, match=r"devices\.board: the agent ended"), bench_on(remote) as bench:
        first = bench.measure([subject], "test")
        python.program("python", "exit 1")
        os.kill(python.pid, signal.SIGKILL)
        bench.trial(subject.bundle, subject.pool)
    Path(python.path).write_text(working)
    with (tmp_path / "windows.jsonl").open("a") as journal:
        journal.write('["cut off by a ki')
    with bench_on(remote) as bench:
        assert bench.measure([subject], "test") == first


def test_a_full_disk_on_the_board_is_named(remote, bench_on, subject):
    files = Path(remote["workdir"], "files")
    files.mkdir(parents=True)
    (files / f"{file_digest(subject.bundle / 'cascade.onnx')}.onnx.partial").symlink_to("/dev/full")
    with pytest.raises(OfframpError, match=r"the disk under .* is full"), bench_on(remote) as bench:
        bench.trial(subject.bundle, subject.pool)


def test_a_long_build_may_hold_up_the_heartbeat_but_a_frozen_agent_is_noticed(
    remote, bench_on, subject, python, monkeypatch, caplog
):
    # PyDLL keeps the GIL during the call, as ONNX Runtime does while it builds a session.
    python.delay("__init__", "ctypes.PyDLL(None).sleep(4)")
    with bench_on(remote) as bench:
        monkeypatch.setattr(link, "AGENT_SILENCE_S", 3)
        assert bench.measure([subject], "test")["net"].latency_s < 1
        assert {layer["provider"] for layer in bench.layer_times(subject)} == {"CPUExecutionProvider"}
        assert "Trying again" not in caplog.text
        os.kill(python.pid, signal.SIGSTOP)
        try:
            with pytest.raises(link.LinkLost, match="silent for 3 s"):
                bench.board.link.call("claim")
        finally:
            os.kill(python.pid, signal.SIGCONT)


@pytest.mark.parametrize(
    ("in_file", "options", "expected"),
    [
        ("", [], {"connecttimeout 10", "serveraliveinterval 5"}),
        ("", ["-o", "ConnectTimeout=45"], {"connecttimeout 45", "serveraliveinterval 5"}),
        ("ConnectTimeout 45\nServerAliveInterval 30", [], {"connecttimeout 45", "serveraliveinterval 30"}),
    ],
)
def test_the_users_time_limits_hold(in_file, options, expected, tmp_path):
    (tmp_path / "config").write_text(in_file)
    program, *rest = link.agent_command(
        Device(ssh="127.0.0.1", ssh_options=["-F", str(tmp_path / "config"), *options])
    )
    in_force = subprocess.run([program, "-G", *rest], capture_output=True, text=True, check=True).stdout
    assert expected | {"batchmode yes"} <= set(in_force.splitlines())


def test_a_host_that_is_set_up_for_interactive_use_works(remote, tmp_path):
    _, usual, *port = remote["ssh_options"]
    (tmp_path / "config").write_text(
        f"{Path(usual).read_text()}RemoteCommand tmux attach\nRequestTTY force\n"
    )
    device = Device(**remote | {"ssh_options": ["-F", str(tmp_path / "config"), *port]})
    assert [found.ok for found in examine("board", device)] == [True, True, True]


@pytest.mark.parametrize(
    ("file", "source", "remedy"),
    [
        ("numpy.py", "raise ImportError(\"No module named 'numpy'\")", "python3 -m venv"),
        ("sitecustomize.py", "import sys; sys.version_info = (3, 6, 9)", "3.6 is too old.*python3.8 -m venv"),
    ],
)
def test_a_python_that_will_not_do_gets_the_commands_for_one_that_will(file, source, remedy, remote, python):
    (python.folder / file).write_text(source)
    (found,) = examine("board", Device(**remote))
    assert not found.ok
    assert re.search(f"{remedy}.*python: ~/venv/bin/python", found.text)


def test_windows_are_taken_again_while_the_board_is_slow_and_then_marked(remote, bench_on, subject, caplog):
    with bench_on(remote) as bench:
        bench.measure([subject], "test")
        (history,) = Path(remote["workdir"]).glob("pace-*")
        # A past that was a thousand times as quick makes every window look disturbed, until it is forgotten.
        quick = 1e-3 * np.fromfile(history).min()
        np.full(4000, quick).tofile(history)
        bench._patience_s = 0.2
        bench.measure([replace(subject, name="again")], "test")
        assert (np.fromfile(history) > quick).sum() > 2 * QUICK_TIMING["repeats"]
        assert bench.about["disturbed_windows"] >= 2
    assert "slower than usual" in caplog.text


def test_two_runs_take_turns_on_a_board(remote, bench_on, caplog):
    entered = threading.Event()

    def second():
        with bench_on(remote):
            entered.set()

    thread = threading.Thread(target=second)
    with bench_on(remote):
        caplog.clear()
        thread.start()
        wait_until(lambda: "Waiting for board" in caplog.text)
        assert not entered.is_set()
    thread.join()
    assert entered.is_set()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_is_left_on_the_board(how, remote, python):
    script = (
        "import json, sys, time; from offramp.config.device import Device; from offramp.devices.link "
        "import Link;"
        "Link(Device(**json.loads(sys.argv[1])), print).call('hello', affinity=[]); print(flush=True); "
        "time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script, json.dumps(remote)], stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        assert is_running(python.pid)
        host.send_signal(how)
    wait_until(lambda: not is_running(python.pid), 5)


def test_the_doctor_gives_a_remedy_for_each_fault_and_a_run_stops_before_training(remote, python, tmp_path):
    (python.folder / "cv2.py").write_text("raise ImportError('No module named cv2')")
    devices = {
        "board": remote | {"meter": {"kind": "smartpower2", "port": str(tmp_path / "ttyUSB0")}},
        "stranger": remote | {"ssh_options": ["-o", "UserKnownHostsFile=/dev/null", *remote["ssh_options"]]},
        "bare": remote | {"python": "python0"},
    }
    config = {
        "datasets": {"mnist": {"mirror": "file:///absent"}},
        "models": {"net": {"architecture": "c2f_c"}},
        "runtimes": ["onnxruntime", "opencv"],
    }
    configure(tmp_path, config | {"devices": devices})
    done = offramp(tmp_path, "doctor", check=False)
    findings = {tuple(line[5:].split(": ")[:2]): line for line in done.stdout.splitlines()}
    assert done.returncode == 1
    assert all(findings["board", check].startswith("ok") for check in ("connection", "onnxruntime", "disk"))
    assert "apt install python3-opencv" in findings["board", "opencv"]
    assert "dialout group" in findings["board", "meter"]
    assert "accept the host's key" in findings["stranger", "connection"]
    assert "Set python" in findings["bare", "connection"]
    stopped = offramp(tmp_path, "run", check=False)
    assert "nothing was run" in stopped.stderr
    assert stopped.returncode == 1
    assert not list(tmp_path.glob("results/*/*"))
