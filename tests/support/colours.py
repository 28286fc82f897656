"""Images of plain colours and a net that names the mean colour, so the right accuracy is known: 100%."""

import numpy as np
import onnx
from onnx import helper
from PIL import Image

from offramp.config.settings import Settings
from offramp.data.prepared import open_prepared
from offramp.graphs.inference import Runner
from offramp.jobs.data.find_geometry import find_geometry
from offramp.jobs.data.prepare import prepare
from offramp.jobs.data.survey import survey
from offramp.jobs.models.import_model import import_model
from offramp.workflow import photo_needs
from support import nets

COLOURS = {"blue": (30, 50, 220), "green": (50, 200, 30), "red": (220, 30, 50), "yellow": (220, 200, 30)}
NAMES = list(COLOURS)


def plain(name, rng, size=(16, 16)):
    return (COLOURS[name] + rng.integers(-20, 20, (*size, 3))).astype(np.uint8)


def wide(name, rng):
    """Only the middle square has the class's colour."""
    image = plain(NAMES[NAMES.index(name) - 1], rng, (60, 300))
    image[:, 120:180] = plain(name, rng, (60, 60))
    return image


def write_photos(folder, draw=plain, names=NAMES, each=12, suffix="png"):
    rng = np.random.default_rng(0)
    for split in ("train", "test"):
        for name in names:
            (place := folder / "photos" / split / name).mkdir(parents=True)
            for at in range(each):
                Image.fromarray(draw(name, rng)).save(place / f"{at}.{suffix}")


def colour_net(names=NAMES, side=16, floor=0.0, full=1):
    """It takes pixels from 0 to `full`, and is blind below `floor` of that."""
    centres = np.array([COLOURS[name] for name in names]) / 255
    nodes = [
        helper.make_node("Div", ["input", "full"], ["unit"]),
        helper.make_node("Max", ["unit", "floor"], ["seen"]),
        helper.make_node("Conv", ["seen", "k"], ["map"], kernel_shape=[1, 1]),
        helper.make_node("GlobalAveragePool", ["map"], ["mean"]),
        helper.make_node("Flatten", ["mean"], ["flat"]),
        helper.make_node("Gemm", ["flat", "w", "b"], ["out"]),
    ]
    constants = {"full": full, "floor": floor, "k": np.eye(3)[..., None, None], "w": 16 * centres.T}
    constants["b"] = -8 * (centres**2).sum(axis=1)
    return nets.graph(nodes, constants, [1, 3, side, side], "out", [1, len(names)])


def imported(folder, models, **dataset):
    """Run the jobs up to the imports, as the rules would. `models` has a graph and its keys for each name."""
    listed = {}
    for name, (graph, keys) in models.items():
        onnx.save(graph, folder / f"{name}.onnx")
        listed[name] = {"file": folder / f"{name}.onnx", "dataset": "set"} | keys
    settings = Settings(datasets={"set": {"path": folder / "photos"} | dataset}, models=listed)
    source, geometries, graphs = settings.datasets["set"], {}, {}

    def made(name, job, *arguments, **more):
        (folder / name).mkdir(exist_ok=True)
        job(folder / name, *arguments, **more)
        return folder / name

    surveyed = made("survey", survey, "set", source, 0) if photo_needs.has_photos(settings, "set") else None
    for name, model in settings.models.items():
        if photo_needs.is_tried(settings, name):
            how = model.preprocess, model.new_classifier, False, model.file
            geometries[name] = made(f"{name}-geometry", find_geometry, surveyed, name, *how)
    deciding = [geometries[name] for name in photo_needs.deciding_models(settings, "set")]
    data = made(
        "data", prepare, "set", source, 0, photo_needs.wanted_by_models(settings, "set"), surveyed, deciding
    )
    for name, model in settings.models.items():
        keys = model.model_dump(include={"file", "new_classifier", "published_top1"})
        made(name, import_model, data, name, model.preprocess, False, geometry=geometries.get(name), **keys)
        graphs[name] = onnx.load(folder / name / "model.onnx")
    return open_prepared(data), graphs


def top1(graph, split):
    return (Runner(graph)(split.images)[0].argmax(axis=1) == split.labels).mean()
