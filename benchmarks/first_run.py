"""Run `offramp init` and `offramp run` as a new user would, and judge what the terminal showed.

    python benchmarks/first_run.py WORK --model FILE --images PATH [OTHER OPTIONS OF INIT]

WORK is a new folder. It gets the project, and terminal.txt with the second at which each line began.
Give absolute paths.
"""

import os
import re
import resource
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

MOST_LINES, MOST_SILENCE_S, MOST_WAIT_S, MOST_ERROR = 80, 15, 120, 0.3
UNITS_S = {"h": 3600, "min": 60, "s": 1}


def watched(work: Path, *arguments: str) -> tuple[list[tuple[float, str]], float, float]:
    """Return each line with its time, the longest silence, and the whole time."""
    command, lines, times = [sys.executable, "-m", "offramp", *arguments], [], [0.0]
    start, is_open = time.monotonic(), False
    with subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        while chunk := os.read(process.stdout.fileno(), 2**16).decode(errors="replace"):
            times.append(time.monotonic() - start)
            print(chunk, end="", flush=True)
            for part in chunk.splitlines(keepends=True):
                began, text = lines.pop() if is_open else (times[-1], "")
                lines.append((began, text + part.rstrip("\n")))
                is_open = not part.endswith("\n")
    times.append(time.monotonic() - start)
    with (work / "terminal.txt").open("a") as file:
        file.writelines(f"{at:7.1f} {text}\n" for at, text in lines)
    if process.returncode:
        sys.exit(f"offramp {arguments[0]} failed.")
    return lines, max(later - earlier for earlier, later in pairwise(times)), times[-1]


def forecast_s(line: str) -> int | None:
    found = re.search(r", about ([\w ]+) left(?! of)", line)
    return found and sum(int(count) * UNITS_S[unit] for count, unit in re.findall(r"(\d+) (\w+)", found[1]))


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    first, first_silence_s, init_s = watched(folder, "init", *sys.argv[2:])
    second, silence_s, run_s = watched(folder, "run")
    accuracy_s = next(at for at, text in second if re.search(r"scores [\d.]+%|no labels", text))
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"\ninit took {init_s:.0f} s, and run {run_s:.0f} s. The largest job took {peak_gb:.1f} GB.")
    print("\n    at   said  truly  error")
    errors = []
    for at, said in ((at, said) for at, text in second if (said := forecast_s(text))):
        errors.append(said / (run_s - at) - 1)
        print(f"{at:6.0f} {said:6} {run_s - at:6.0f} {errors[-1]:+6.0%}")
    figures = {
        "Lines": (len(first) + len(second), MOST_LINES),
        "Longest silence, s": (max(first_silence_s, silence_s), MOST_SILENCE_S),
        "Seconds of the run until the accuracy": (accuracy_s, MOST_WAIT_S),
        "Largest error in the time left": (max(map(abs, errors)), MOST_ERROR),
    }
    for name, (value, limit) in figures.items():
        print(f"{name}: {value:.3g} (at most {limit})")
    sys.exit(any(value > limit for value, limit in figures.values()))
