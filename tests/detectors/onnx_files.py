"""Made-up ONNX detectors. They return given arrays, except for a few values that they read from their inputs."""

import json
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

COLOUR = (204, 102, 51)  # 0.8, 0.4 and 0.2 of 255
IMAGE = np.full((200, 400, 3), COLOUR, np.uint8)


class Reading(NamedTuple):
    """Adds `gain` times one value of an input, or of its shape, to some places in an output."""

    output: str
    place: tuple  # an index, without the batch axis
    input: str
    source: tuple | int  # an index into the input without its batch axis, or the number of an axis to get its length
    gain: float = 1.0


def write_onnx(path, inputs, outputs, readings=(), metadata=None, dtype=np.float32):
    """Writes a graph, and returns its path.

    Args:
        inputs: each input's shape, in which a string is a dynamic axis. An input with four axes has `dtype`, and any
            other holds integers.
        outputs: each output's values for one image. Floats become `dtype`.
    """
    nodes = []

    def node(operator, *arguments, name=None, **attributes):
        name = name or f"node{len(nodes)}"
        nodes.append(helper.make_node(operator, arguments, [name], **attributes))
        return name

    def constant(values, dtype):
        return node("Constant", value=numpy_helper.from_array(np.asarray(values, dtype)))

    def read(reading):
        if isinstance(reading.source, int):
            value = node("Shape", reading.input, start=reading.source, end=reading.source + 1)
        else:
            value = node("GatherND", reading.input, constant([[0, *reading.source]], np.int64))
        return node("Cast", value, to=onnx.TensorProto.FLOAT)

    def declare(name, dtype, shape):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

    batch_axis = next(iter(inputs.values()))[0]
    declared_outputs = []
    for name, values in outputs.items():
        batch = np.stack([values] * (batch_axis if isinstance(batch_axis, int) else 1))
        total = constant(batch, np.float32)
        for reading in readings:
            if reading.output == name:
                gains = np.zeros(values.shape)
                gains[reading.place] = reading.gain
                total = node("Add", total, node("Mul", read(reading), constant(gains, np.float32)))
        declared = declare(name, dtype if values.dtype.kind == "f" else values.dtype, batch.shape)
        node("Cast", total, name=name, to=declared.type.tensor_type.elem_type)
        declared_outputs.append(declared)

    declared_inputs = [declare(name, dtype if len(shape) == 4 else np.int64, shape) for name, shape in inputs.items()]
    graph = helper.make_graph(nodes, "detector", declared_inputs, declared_outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def write_json(path, **values):
    path.write_text(json.dumps(values))


def assert_finds(detector, *objects, image=IMAGE, tolerance=1e-3):
    """Checks all of a detector's results, each given as (class name, score, box)."""
    found = detector(image)
    names, scores, boxes = zip(*objects, strict=True)
    assert tuple(detector.class_names[index] for index in found.classes) == names
    np.testing.assert_allclose(found.scores, scores, atol=tolerance)
    np.testing.assert_allclose(found.boxes, boxes, atol=tolerance)
