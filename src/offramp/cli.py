"""The `offramp` command. Each subcommand imports only what it needs, so that all start quickly."""

import argparse
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from offramp.agent import run as bundle
from offramp.errors import OfframpError

CONFIG = Path("config.yaml")


def _weights(text: str) -> list[float]:
    try:
        weights = [float(word) for word in text.split(",")]
    except ValueError:
        weights = []
    if len(weights) != 3 or min(weights) < 0 or not 0 < sum(weights) < float("inf"):
        raise argparse.ArgumentTypeError("give three numbers, none below zero, such as 0.35,0.05,0.60")
    return [weight / sum(weights) for weight in weights]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "offramp", description="Find the cheapest way to run an image classifier at the accuracy you need."
    )
    parser.add_argument("--version", action="version", version=f"offramp {version('offramp')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, more: str = "") -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary}. {more}", allow_abbrev=False)

    init = command("init", "Write a starter project that runs as it is")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: here")
    run = command(
        "run", "Build whatever is out of date", "Other arguments go to Snakemake: -n, --cores 4, a target."
    )
    doctor = command("doctor", "Check each device's connection, Python, runtimes, disk and meter")
    for reader in (run, doctor):
        reader.add_argument(
            "--configfile", type=Path, default=CONFIG, metavar="FILE", help="default: %(default)s"
        )
    predict = command("predict", "Print each image's class, confidence and level")
    predict.add_argument("bundle", type=Path, metavar="BUNDLE", help="such as results/deploy/DATASET/DEVICE")
    bundle.add_arguments(predict)
    audit = command("audit", "Say whether new images are like those that a bundle's promise was proven on")
    audit.add_argument("bundle", type=Path, metavar="BUNDLE", help="such as results/deploy/DATASET/DEVICE")
    audit.add_argument("images", nargs="+", type=Path, metavar="IMAGES", help="files, folders or videos")
    fom = command("fom", "Rank your own measurements by Figure of Merit")
    fom.add_argument(
        "table", type=Path, metavar="TABLE.csv", help="columns: model, runtime, accuracy, throughput, power"
    )
    fom.add_argument("--weights", type=_weights, default="1,1,1", metavar="A,T,P", help="default: equal")
    fom.add_argument("--maps", type=Path, metavar="FOLDER", help="save the maps there, as SVG")
    return parser


def _dispatch(arguments: argparse.Namespace, others: list[str]) -> int:
    match arguments.command:
        case "init":
            from offramp.workflow.launch import init

            print(init(arguments.folder))
        case "run":
            from offramp.workflow.launch import launch

            launch(arguments.configfile, others)
        case "doctor":
            from offramp.devices.doctor import doctor

            return doctor(arguments.configfile)
        case "predict":
            folder = arguments.bundle.parent if arguments.bundle.is_file() else arguments.bundle
            return bundle.predict(folder, arguments.images, arguments.runtime, arguments.threads)
        case "audit":
            from offramp.audit import audit

            return audit(
                arguments.bundle.parent if arguments.bundle.is_file() else arguments.bundle, arguments.images
            )
        case "fom":
            from offramp.report.fom.ranking import rank

            print(*rank(arguments.table, arguments.weights, arguments.maps), sep="\n")
    return 0


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    parser = _parser()
    arguments, others = parser.parse_known_args()
    if others and arguments.command != "run":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        sys.exit(_dispatch(arguments, others))
    except OfframpError as error:
        sys.exit(str(error))
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except OSError as error:
        sys.exit(f"{error.filename or 'offramp'}: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit(130)
