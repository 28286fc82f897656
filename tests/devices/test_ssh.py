import json
import logging
import os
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


def test_throttling_is_retried_and_then_named(remote, bench_on, subject, python, caplog):
    python.program(
        "vcgencmd",
        'cd "$(dirname "$0")"; echo x >> asked; echo throttled=0x$((4 * ($(wc -l < asked) == 3)))',
    )
    with bench_on(remote) as bench:
        bench.measure([subject], "test")
        assert caplog.text.count("throttling. Cooling down") == 1
    python.program("vcgencmd", "echo throttled=0x50001")
    with (
        pytest.raises(OfframpError, match="under-voltage slowed 3 tries"),
        bench_on(remote | {"timing": {"repeats": 3, "cool_down_s": 0}}) as bench,
    ):
        bench.measure([subject], "test")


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
