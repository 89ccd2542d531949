"""An ONNX graph that is written as ordinary arithmetic."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError, require
from steer_gym._version import __version__

# Old enough for game engines' runtimes.
OPSET = 13
IR_VERSION = 7

Shape = tuple[int | str, ...]


class Graph:
    """ONNX nodes in the order they run."""

    def __init__(self) -> None:
        self._onnx = require("onnx", "export")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._opset = OPSET
        self.input_shapes: dict[str, Shape] = {}

    def input(self, name: str, shape: Shape, meaning: str = "") -> "Tensor":
        if name in ("action", "command", "next_memory", "status", *self.input_shapes):
            raise SteerGymError(f"The task's block '{name}' has the name of another part of the model. Rename it.")
        self._inputs.append(self._declare(name, shape, meaning, "FLOAT"))
        self.input_shapes[name] = shape
        return Tensor(self, name)

    def output(self, tensor: "Tensor", shape: Shape, meaning: str = "", kind: str = "FLOAT") -> None:
        self._outputs.append(self._declare(tensor.name, shape, meaning, kind))

    def add(self, operator: str, *inputs: Any, result: str = "", **attributes: Any) -> "Tensor":
        """`inputs` are tensors or constants."""
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in inputs]
        result = result or f"{operator.lower()}_{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return Tensor(self, result)

    def join(self, *parts: "Tensor", result: str = "") -> "Tensor":
        """(batch, n) tensors side by side."""
        return self.add("Concat", *parts, axis=1, result=result)

    def embed(self, model: Any, tensor: "Tensor") -> "Tensor":
        """Another model's first output, with `tensor` as its one input."""
        inner = self._onnx.compose.add_prefix_graph(model.graph, f"embedded_{len(self._nodes)}_")
        self.add("Identity", tensor, result=inner.input[0].name)
        self._nodes += inner.node
        self._constants += inner.initializer
        self._opset = max(self._opset, *(each.version for each in model.opset_import))
        return Tensor(self, inner.output[0].name)

    def to_bytes(self, metadata: dict[str, Any]) -> bytes:
        helper = self._onnx.helper
        model = helper.make_model(
            helper.make_graph(self._nodes, "policy", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", self._opset)],
            ir_version=IR_VERSION,
            producer_name="steer_gym",
            producer_version=__version__,
        )
        helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        self._onnx.checker.check_model(model)
        return model.SerializeToString()

    def _declare(self, name: str, shape: Shape, meaning: str, kind: str) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, getattr(self._onnx.TensorProto, kind), shape, meaning)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"constant_{len(self._constants)}"
        self._constants.append(
            self._onnx.numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
        return name


@dataclass(frozen=True)
class Tensor:
    """A node's result. Each operation on it adds a node."""

    graph: Graph
    name: str

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __gt__(self, other: Any) -> "Tensor":
        return self.apply("Greater", other)

    def __lt__(self, other: Any) -> "Tensor":
        return self.apply("Less", other)

    def __and__(self, other: "Tensor") -> "Tensor":
        return self.apply("And", other)

    def __or__(self, other: "Tensor") -> "Tensor":
        return self.apply("Or", other)

    def __invert__(self) -> "Tensor":
        return self.apply("Not")

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.add(operator, self, *others, **attributes)

    def choose(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.apply("Where", if_true, if_false)

    def most(self, axis: int = 1) -> "Tensor":
        """A (batch, n) tensor becomes (batch, 1), as with the next four, but any later axis is dropped."""
        return self.apply("ReduceMax", axes=[axis], keepdims=int(axis == 1))

    def least(self) -> "Tensor":
        return self.apply("ReduceMin", axes=[1])

    def total(self) -> "Tensor":
        return self.apply("ReduceSum", np.array([1], np.int64))

    def count(self) -> "Tensor":
        return self.choose(1.0, 0.0).total()

    def any(self) -> "Tensor":
        return self.count() > 0.0

    def clip(self, low: float, high: float, result: str = "") -> "Tensor":
        return self.apply("Clip", float(low), float(high), result=result)

    def reshape(self, *shape: int, result: str = "") -> "Tensor":
        """A 0 keeps that axis's length."""
        return self.apply("Reshape", np.array(shape, np.int64), result=result)

    def columns(self, start: int, stop: int) -> "Tensor":
        return self.apply("Slice", *np.array([[start], [stop], [1]], np.int64))


@dataclass(frozen=True)
class Vector:
    """2-D vectors as two tensors of one shape."""

    x: Tensor
    y: Tensor

    @classmethod
    def of_pairs(cls, pairs: Tensor) -> "Vector":
        """From (batch, 2) to (batch, 1) parts, or from (batch, n, 2) to (batch, n) parts."""
        x, y = (pairs.apply("Gather", np.array([part], np.int64), axis=-1).apply("Flatten") for part in (0, 1))
        return cls(x, y)

    @classmethod
    def at_angle(cls, radians: Tensor) -> "Vector":
        return cls(radians.apply("Cos"), radians.apply("Sin"))

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y)

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y)

    def __mul__(self, factor: Any) -> "Vector":
        return Vector(self.x * factor, self.y * factor)

    def __truediv__(self, divisor: Any) -> "Vector":
        return Vector(self.x / divisor, self.y / divisor)

    def dot(self, other: "Vector") -> Tensor:
        return self.x * other.x + self.y * other.y

    def length(self) -> Tensor:
        return self.dot(self).apply("Sqrt")

    def limit(self, longest: float) -> "Vector":
        return self / (self.length() / longest).apply("Max", 1.0)

    def direction(self, otherwise: "Vector", shortest: float = 1e-12) -> "Vector":
        length = self.length()
        is_long, unit = length > shortest, self / length.apply("Max", shortest)
        return Vector(is_long.choose(unit.x, otherwise.x), is_long.choose(unit.y, otherwise.y))

    def out_of(self, frame: "Vector") -> "Vector":
        """`frame` is the x axis of the frame that this vector is given in."""
        return Vector(self.x * frame.x - self.y * frame.y, self.x * frame.y + self.y * frame.x)

    def into(self, frame: "Vector") -> "Vector":
        return Vector(self.x * frame.x + self.y * frame.y, self.y * frame.x - self.x * frame.y)

    def shaped(self, *shape: int) -> "Vector":
        """With this shape after the batch's axis."""
        return Vector(self.x.reshape(0, *shape), self.y.reshape(0, *shape))

    def joined(self, result: str = "") -> Tensor:
        """Every x, then every y."""
        return self.x.graph.join(self.x, self.y, result=result)
