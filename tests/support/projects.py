"""Run the real command in a project folder."""

import csv
import os
import subprocess
import sys

import cv2
import yaml

QUICK_TIMING = {"seconds": 0.005, "repeats": 2}


def offramp(folder, *arguments, check=True, env=None):
    command = [sys.executable, "-m", "offramp", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=os.environ | (env or {}))
    assert not check or done.returncode == 0, done.stderr[-6000:]
    return done


def configure(folder, config):
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def summary(folder):
    with (folder / "results/summary.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_images(folder, images, names):
    for index, (image, name) in enumerate(zip(images, names, strict=True)):
        (folder / str(name)).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / str(name) / f"{index:04}.png"), image)
