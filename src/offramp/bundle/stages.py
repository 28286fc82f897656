"""Cut the levels of a plan into stages: each holds the nodes that no earlier stage has computed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from offramp.bundle.opsets import at_oldest_opset
from offramp.cascade.levels import FLOAT_TWIN, read_level_set
from offramp.cascade.plan import Plan
from offramp.data.prepared import open_prepared
from offramp.graphs.edit import (
    PIXELS,
    Builder,
    at_opset,
    float_tensor,
    graph_of,
    make_model,
    needed_nodes,
    opset_of,
    shape_of,
    tensor_types,
)
from offramp.graphs.for_opencv import respelled
from offramp.int8.forms import NARROW, Form, in_form
from offramp.runtimes.table import runtime_of

CALIBRATION_IMAGES = 128


class Library:
    """The levels of some models, as a runtime takes them for one precision."""

    def __init__(
        self, folders: Iterable[Path], precision: str, runtime: str = "onnxruntime", data: Path | None = None
    ) -> None:
        """A runtime that quantises for itself gets float graphs, and calibrates on images of `data`."""
        stored = runtime_of(runtime).graph_precision(precision)
        sets = {folder: own for folder in folders if (own := read_level_set(folder)).precision == stored}
        first, self._data, self.precision = next(iter(sets.values())), data, precision
        self.classes, self.framing = first.classes, first.framing
        self.levels = {level.name: level for own in sets.values() for level in own.levels}
        self.refused = {trunk: why for own in sets.values() for trunk, why in own.refused.items()}
        self._credits = {name: text for own in sets.values() for name, text in own.credits.items()}
        self._files = {key: folder / file for folder, own in sets.items() for key, file in own.trunks.items()}
        self._narrow_files = {
            key: folder / file for folder, own in sets.items() for key, file in own.narrow_trunks.items()
        }
        self.trunk = cache(self._trunk)

    def _trunk(self, key: str, form: Form = ()) -> ModelProto:
        file = self._narrow_files.get(key, self._files[key]) if NARROW in form else self._files[key]
        return in_form(at_oldest_opset(onnx.load(file)), form)

    def calibration_images(self) -> NDArray[np.uint8]:
        assert self._data
        return open_prepared(self._data).examples.spread(CALIBRATION_IMAGES).images

    def credits(self, levels: Iterable[str]) -> list[str]:
        """Say whose weights these levels started from, if not the user's."""
        return sorted({self._credits.get(name.removesuffix(FLOAT_TWIN), "") for name in levels} - {""})


@dataclass(frozen=True)
class Stages:
    """Stage `i` ends in the tensor `probabilities{i}`."""

    nodes: list[list[NodeProto]]
    constants: Sequence[TensorProto]
    types: dict[str, ValueInfoProto]
    opset: int

    @property
    def image_shape(self) -> tuple[int, ...]:
        return shape_of(self.types[PIXELS])


def cut_stages(model: ModelProto) -> Stages:
    nodes = list(model.graph.node)
    from_image = {PIXELS}
    for node in nodes:
        if from_image.intersection(node.input):
            from_image.update(node.output)
    # Each stage dequantises for itself. Then features cross in 8 bits, and the runtime still sees whole
    # dequantise-operate-quantise groups to fuse.
    repeated = {
        at
        for at, node in enumerate(nodes)
        if node.op_type == "DequantizeLinear" or node.output[0] not in from_image
    }
    done: set[int] = set()
    stages = []
    for output in model.graph.output:
        left = [at for at in range(len(nodes)) if at not in done]
        own = [left[at] for at in needed_nodes([nodes[at] for at in left], [output.name])]
        done.update(set(own) - repeated)
        stages.append([nodes[at] for at in own])
    return Stages(stages, model.graph.initializer, tensor_types(model), opset_of(model))


def joined(plan: Plan, library: Library, forms: Mapping[str, Form]) -> ModelProto:
    """Return one graph, with an output for the probabilities of each step."""
    levels = [library.levels[name] for name in plan.levels]
    trunks = {level.trunk: library.trunk(level.trunk, forms.get(level.model, ())) for level in levels}
    opset = max(map(opset_of, trunks.values()))
    prefixes = {key: f"t{index}/" for index, key in enumerate(trunks)}
    graph = Builder("mix/")
    for key, trunk in trunks.items():
        graph.include(at_opset(trunk, opset), prefixes[key], {PIXELS: PIXELS})
    earlier, outputs = "", []
    for index, (step, level) in enumerate(zip(plan.steps, levels, strict=True)):
        x = prefixes[level.trunk] + trunks[level.trunk].graph.output[level.depth].name
        if step.weight != 1:
            x = graph.add("Mul", x, graph.constant(step.weight))
        if step.carry:
            x = graph.add("Add", x, graph.add("Mul", earlier, graph.constant(step.carry)))
        earlier = x
        if plan.rule == "one_class" and step.threshold is not None:
            outputs.append(graph.add("Sigmoid", x, output=f"probabilities{index}"))
        else:
            outputs.append(graph.add("Softmax", x, axis=1, output=f"probabilities{index}"))
    return graph.model(trunks[levels[0].trunk].graph.input, outputs, opset)


def stage_models(stages: Stages) -> list[ModelProto]:
    """Return a file for each stage. Its first output is its probabilities; every tensor is float32."""
    made = [{name for node in nodes for name in node.output} for nodes in stages.nodes]
    constants = {tensor.name for tensor in stages.constants}
    taken = [
        sorted({name for node in nodes for name in node.input if name} - own - constants)
        for nodes, own in zip(stages.nodes, made, strict=True)
    ]
    carried = sorted({name for names in taken for name in names} - {PIXELS})
    alias = {name: f"carried{index}" for index, name in enumerate(carried)} | {PIXELS: PIXELS}
    makers = {node.output[0]: node for nodes in stages.nodes for node in nodes}

    def crossing(name: str, entering: bool) -> NodeProto:
        ends = (alias[name], name) if entering else (name, alias[name])
        maker = makers.get(name)
        if maker and maker.op_type == "QuantizeLinear":
            op = "QuantizeLinear" if entering else "DequantizeLinear"
            return helper.make_node(op, [ends[0], *maker.input[1:]], ends[1:], f"{alias[name]}_{op}")
        return helper.make_node("Identity", ends[:1], ends[1:], f"{alias[name]}_Identity")

    def port(name: str) -> ValueInfoProto:
        return float_tensor(alias.get(name, name), shape_of(stages.types[name]))

    models = []
    for index, nodes in enumerate(stages.nodes):
        given = [name for name in carried if name in made[index]]
        body = [crossing(name, True) for name in taken[index] if name != PIXELS]
        body += [*map(respelled, nodes), *(crossing(name, False) for name in given)]
        outputs = [port(name) for name in (f"probabilities{index}", *given)]
        graph = graph_of(body, stages.constants, [port(name) for name in taken[index]], outputs)
        models.append(make_model(graph, stages.opset))
    return models
