"""How a scenario's fields are declared: their kinds of value, their limits and their descriptions."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic.fields import FieldInfo

MAX_OBSTACLES = 10_000
MAX_AGENTS = 20_000
MAX_SEGMENTS = 10_000
MAX_RAYS = 2048
MAX_NEIGHBOURS = 64
MAX_STEPS = 10_000_000
MAX_CELLS = 250_000


def _as_pair(value: Any) -> Any:
    return (value, value) if isinstance(value, Real) else value


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"give [least, greatest], not {list(span)}")
    return span


Coordinate = Annotated[float, Field(ge=-1e4, le=1e4)]
Size = Annotated[float, Field(ge=1e-4, le=1e4)]
Amount = Annotated[float, Field(ge=0, le=1e4)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]
Angle = Annotated[float, Field(ge=-360, le=360)]
Point = tuple[Coordinate, Coordinate]
Path = Annotated[tuple[Point, ...], Field(max_length=MAX_SEGMENTS)]
SizeSpan = Annotated[tuple[Size, Size], BeforeValidator(_as_pair), AfterValidator(_ordered)]
AmountSpan = Annotated[tuple[Amount, Amount], BeforeValidator(_as_pair), AfterValidator(_ordered)]
Seed = Annotated[int, Field(ge=0, lt=2**62)]


@dataclass(frozen=True)
class About:
    """What `setting` says of a field, beside its description."""

    unit: str = ""
    is_span: bool = False  # a [least, greatest], or one number for both
    is_fixed: bool = False  # a number that shapes the observation, the actions or the batch, and so cannot be drawn

    def __call__(self, schema: Any) -> None:
        """Pydantic keeps an object with a field only as a function that may edit its JSON schema."""


def setting(default: Any, unit: str, description: str, **about: Any) -> Any:
    """Declare a field. The reference in docs/scenarios.md is generated from these words."""
    return Field(default, description=description, json_schema_extra=About(unit, **about))


def about(field: FieldInfo) -> About:
    return field.json_schema_extra if isinstance(field.json_schema_extra, About) else About()
