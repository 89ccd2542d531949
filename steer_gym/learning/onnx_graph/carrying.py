"""All that passes from one step of a model to the next, as one row of numbers."""

from steer_gym.learning.onnx_graph.graph import Graph, Tensor


class CarriedState:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._size = 0
        self._next: dict[Tensor, Tensor] = {}  # for each part, in order

    def read(self, size: int) -> Tensor:
        """A new (batch, size) part, which starts as zeros."""
        self._size += size
        part = Tensor(self.graph, "memory").columns(self._size - size, self._size)
        return self._next.setdefault(part, part)

    def keep(self, part: Tensor, value: Tensor) -> None:
        self._next[part] = value

    def keep_if(self, goes_on: Tensor) -> None:
        """In any other row, all that has been read so far stays as it was."""
        self._next = {part: goes_on.choose(value, part) for part, value in self._next.items()}

    def declare(self) -> None:
        if self._size:
            self.graph.input("memory", ("batch", self._size), "zeros at the start, and then the last next_memory")
            self.graph.output(self.graph.join(*self._next.values(), result="next_memory"), ("batch", self._size))
