"""The `offramp` command. Each subcommand imports only what it needs, so that all start quickly."""

import argparse
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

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

    init = command(
        "init", "Write a config for your model and images", "Without --model, it writes a sample project."
    )
    init.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: here")
    init.add_argument(
        "--model", help="an .onnx, .pt2, .tflite or Keras file; timm:NAME; a Hugging Face name or folder"
    )
    init.add_argument("--weights", metavar="FILE", help="your own weights for timm:NAME")
    path: dict[str, Any] = {"type": lambda text: Path(text).expanduser(), "metavar": "PATH"}
    init.add_argument("--images", **path, help="such as a folder with train/CLASS/ and test/CLASS/")
    init.add_argument("--held-out", **path, help="labelled images that the model has not trained on")
    init.add_argument(
        "--unlabelled", **path, action="append", default=[], help="photos or a video; may be repeated"
    )
    init.add_argument("--unseen", action="store_true", help="the model has trained on none of --images")
    init.add_argument("--new-classifier", action="store_true", help="fit its last layer to your classes")
    run = command(
        "run", "Build whatever is out of date", "Other arguments go to Snakemake: -n, --cores 4, a target."
    )
    run.add_argument("--verbose", action="store_true", help="show Snakemake's log instead of one bar")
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


def _init(options: dict[str, Any]) -> str:
    if not options["model"]:
        from offramp.starter.sample import init_sample

        if any(value for name, value in options.items() if name != "folder"):
            raise OfframpError("Give --model too: your model's file, or a name such as timm:resnet18.")
        return init_sample(options["folder"])
    from offramp.terminal.screen import working

    with working() as stage:
        from offramp.starter.own_project import Request, init_own

        return init_own(Request(**options), stage)


def _dispatch(arguments: argparse.Namespace, others: list[str]) -> int:
    match arguments.command:
        case "init":
            print(_init({name: value for name, value in vars(arguments).items() if name != "command"}))
        case "run":
            from offramp.terminal.launch import launch

            launch(arguments.configfile, others, arguments.verbose)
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
