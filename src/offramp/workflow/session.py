"""What a run does before its first job and after its last."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from snakemake.utils import update_config

from offramp.config.load import load_settings, read_yaml
from offramp.config.settings import Settings
from offramp.errors import ERROR_MARK, OfframpError
from offramp.progress import is_quiet, note
from offramp.workflow.boards import expected_seconds
from offramp.workflow.user_files import outside_digests


def settings_for(overrides: Mapping[str, Any], files: Sequence[Path], home: Path) -> Settings:
    """Return the user's settings, or the demo's if there are none. They are never merged.

    `overrides` are those of `--config`. Snakemake's own reading of the files is not used: it makes 8 of 010.
    """
    try:
        config: dict[str, Any] = {}
        for layer in [*(read_yaml(Path(file)) for file in files), overrides]:
            update_config(config, layer)
        if files or {"models", "datasets"} & set(config):
            return _readable(load_settings(config))
        demo = read_yaml(home / "config/demo.yaml")
        for dataset in demo["datasets"].values():
            path = home / dataset["path"]
            dataset["path"] = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return load_settings(demo | config)
    except OfframpError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"Cannot read {error.filename}: {error.strerror}.")


def _readable(settings: Settings) -> Settings:
    """Digest the user's files now, where a fault gets a plain message."""
    paths = [path for model in settings.models.values() for path in model.outside_files.values()]
    paths += [path for name in settings.used_datasets for path in settings.datasets[name].outside_files]
    for path in paths:
        outside_digests(path)
    return settings


def check_devices(settings: Settings, due: Iterable[Any]) -> None:
    """Stop now, and not after an hour of training, if a device that `due` jobs measure on is not ready."""
    measuring = [job for job in due if job.resources.get("host")]
    if not measuring:
        return
    from offramp.devices.doctor import examine

    for name, device in settings.measured_devices.items():
        if jobs := [dict(job.wildcards.items()) for job in measuring if job.wildcards.device == name]:
            if faults := [str(found) for found in examine(name, device) if not found.ok]:
                sys.exit("\n".join(["A device is not ready, so nothing was run:", *faults]))
            minutes = expected_seconds(settings, device, jobs) / 60
            if device.ssh or device.meter:
                note("Measuring on %s will take about %.0f min.", name, max(minutes, 1))


def print_verdict(jobs: Iterable[Any]) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for page in (Path(path) for job in jobs for path in job.output if path.endswith("results/report.html")):
        print(f"\n{(page.parent / 'report/verdict.txt').read_text('utf-8')}\n\nReport: {page}\n", flush=True)


def print_errors(jobs: Iterable[Any], since: float) -> None:
    """Repeat what the failed jobs said, which Snakemake's own messages have scrolled away."""
    if is_quiet():
        return
    logs = [Path(log) for job in jobs for log in job.log]
    texts = [log.read_text("utf-8") for log in logs if log.exists() and log.stat().st_mtime >= since]
    for message in dict.fromkeys(text.partition(ERROR_MARK)[2] for text in texts if ERROR_MARK in text):
        print(f"\nError: {message}", file=sys.stderr)
