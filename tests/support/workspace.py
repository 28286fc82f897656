"""A small project with its own copy of the code, for tests that change either one or kill the run."""

import glob
import json
import shutil
import subprocess
import sys

import cv2
import onnx
import yaml

from offramp.home import HOME
from support import nets
from support.projects import QUICK_TIMING, configure, offramp, write_images


class Workspace:
    def __init__(self, folder):
        self.folder, self.code = folder, folder / "code"

    @classmethod
    def new(cls, folder):
        self = cls(folder)
        self.install()
        arrays = nets.fashion(400, 200)
        for split in ("train", "test"):
            write_images(folder / "photos" / split, arrays[f"x_{split}"], arrays[f"y_{split}"])
        for name, seed in {"given": 0, "spare": 1}.items():
            model = nets.residual_net(arrays["x_train"], arrays["y_train"], width=8, blocks=1, seed=seed)
            onnx.save(model, folder / f"{name}.onnx")
        net = {
            "architecture": "c2f_a",
            "width": 0.125,
            "epochs": 1,
            "batch_size": 32,
            "heads": {"steps": 5},
            "scouts": "none",
        }
        config = {
            "datasets": {"photos": {"path": "photos"}},
            "models": {"net": net, "given": {"file": "given.onnx", "exits": "none"}},
            "devices": {"local": {"timing": QUICK_TIMING}},
            "precisions": ["fp32"],
            "lambdas": [0.5],
            "reference": "given",
            "search": {"evaluations": 5},
        }
        configure(folder, config)
        return self

    def install(self):
        for name in ("src", "rules", "scripts", "profiles", "envs"):
            shutil.copytree(HOME / name, self.code / name)
        shutil.copy(HOME / "Snakefile", self.code)

    def copy(self, folder):
        subprocess.run(["cp", "-a", self.folder, folder], check=True)
        return Workspace(folder)

    @property
    def env(self):
        return {"PYTHONPATH": str(self.code / "src")}

    @property
    def command(self):
        return [sys.executable, "-m", "offramp", "run"]

    @property
    def config(self):
        return yaml.safe_load((self.folder / "config.yaml").read_text())

    def set(self, path, value):
        """Set a dotted key of the config, or remove it with None."""
        config = section = self.config
        *above, last = path.split(".")
        for key in above:
            section = section[key]
        section[last] = value
        if value is None:
            del section[last]
        configure(self.folder, config)

    def edit(self, file, addition):
        with (self.code / "src/offramp" / file).open("a") as source:
            source.write(f"\n{addition}\n")

    def darken(self, image):
        cv2.imwrite(
            str(self.folder / image),
            cv2.imread(str(next((self.folder / "photos/train/3").iterdir())), 0) // 2,
        )

    def jobs(self):
        results = self.folder / "results"
        # Unlike Path.rglob, this passes over hidden folders, which a live run adds and removes.
        records = glob.glob("**/job.json", root_dir=results, recursive=True)  # noqa: PTH207
        return {record.removesuffix("/job.json"): (results / record).stat().st_mtime_ns for record in records}

    def record(self, job):
        return json.loads((self.folder / "results" / job / "job.json").read_text())

    def inodes(self):
        """A file that is made again is a new one, even with the same bytes."""
        files = {
            job: self.folder / "results" / job / min(self.record(job)["outputs"], default="")
            for job in self.jobs()
        }
        return {job: file.stat().st_ino for job, file in files.items() if file.exists()}

    def run(self, *arguments, check=True):
        """Run for real, and return the jobs that finished. `made` omits those that kept their product."""
        before, inodes = self.jobs(), self.inodes()
        self.done = offramp(self.folder, "run", *arguments, env=self.env, check=check)
        self.made = {job for job, inode in self.inodes().items() if inodes.get(job) != inode}
        return {job for job, written in self.jobs().items() if before.get(job) != written}
