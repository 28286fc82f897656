"""A plan as one ONNX file, in which nested `If` nodes skip the later stages."""

import math

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper

from offramp.bundle.stages import Stages
from offramp.cascade.plan import Plan
from offramp.graphs.edit import PIXELS, Builder, float_tensor, graph_of, make_model, shape_of


def _confidence(graph: Builder, probabilities: str, rule: str, classes: int) -> str:
    """The twin, in ONNX, of `confidence` in run.py."""
    if rule == "max_probability":
        return graph.add("ReduceMax", probabilities, keepdims=0)
    if rule == "margin":
        top = graph.add("TopK", probabilities, graph.integers(2))
        graph.nodes[-1].output.append(f"{top}_indices")
        return graph.add("MatMul", top, graph.constant([1, -1]))
    logs = graph.add("Log", graph.add("Add", probabilities, graph.constant(1e-20)))
    spread = graph.add("ReduceSum", graph.add("Mul", probabilities, logs), keepdims=0)
    return graph.add("Add", graph.constant(1), graph.add("Div", spread, graph.constant(math.log(classes))))


def _is_sure(graph: Builder, scores: str, rule: str, threshold: float, classes: int) -> str:
    bar = graph.constant(threshold)
    if rule != "one_class":
        return graph.add("GreaterOrEqual", _confidence(graph, scores, rule, classes), bar)
    reached = graph.add("Cast", graph.add("GreaterOrEqual", scores, bar), to=TensorProto.FLOAT)
    return graph.add("Equal", graph.add("ReduceSum", reached, keepdims=0), graph.constant(1))


def nested(plan: Plan, stages: Stages) -> ModelProto:
    classes = shape_of(stages.types["probabilities0"])[1]

    def finished(graph: Builder, results: list[str]) -> GraphProto:
        ports = [
            float_tensor(results[0], (1, classes)),
            helper.make_tensor_value_info(results[1], TensorProto.INT64, (1,)),
        ]
        return graph_of(graph.nodes, graph.constants, [], ports, graph.prefix)

    def answer(graph: Builder, index: int, results: list[str]) -> GraphProto:
        graph.add("Identity", f"probabilities{index}", output=results[0])
        graph.add("Identity", graph.constant([index], np.int64), output=results[1])
        return finished(graph, results)

    def onward(index: int, results: list[str]) -> GraphProto:
        graph = Builder(f"stage{index}/")
        _add_stage(graph, stages, index)
        threshold = plan.steps[index].threshold
        if threshold is None:
            return answer(graph, index, results)
        sure = _is_sure(graph, f"probabilities{index}", plan.rule, threshold, classes)
        branches = {
            "then_branch": answer(Builder(f"exit{index}/"), index, [f"exit{index}/p", f"exit{index}/level"]),
            "else_branch": onward(index + 1, [f"pass{index}/p", f"pass{index}/level"]),
        }
        graph.nodes.append(helper.make_node("If", [sure], results, f"if{index}", **branches))
        return finished(graph, results)

    graph = onward(0, ["probabilities", "level"])
    graph.input.append(helper.make_tensor_value_info("image", TensorProto.UINT8, stages.image_shape))
    graph.node.insert(0, helper.make_node("Cast", ["image"], [PIXELS], "to_float", to=TensorProto.FLOAT))
    return make_model(graph, stages.opset)


def _add_stage(graph: Builder, stages: Stages, index: int) -> None:
    """Give the stage its own copies of constants, which is where the runtime's optimiser looks for them."""
    nodes = stages.nodes[index]
    part = make_model(graph_of(nodes, stages.constants, [], []), stages.opset)
    earlier = {name for before in stages.nodes[:index] for node in before for name in node.output}
    repeated = {name for node in nodes for name in node.output} & earlier
    private = repeated | {tensor.name for tensor in part.graph.initializer}
    shared = {name: name for node in nodes for name in (*node.input, *node.output) if name not in private}
    graph.include(part, graph.prefix, shared)
