"""Reading the YAML files of ROS, within limits."""

from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym._files import MAX_NESTING, read_text

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # an alias counts as all that it stands for, here and towards MAX_BYTES


def read_yaml(path: Path) -> Any:
    import yaml

    text = read_text(path, MAX_BYTES).replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_single_node()
        problem = _excess_of(root)
        if not problem:
            return root and loader.construct_document(root)
    except RecursionError:
        problem = f"is nested more than {MAX_NESTING} deep"
    except (yaml.YAMLError, OverflowError, ValueError, LookupError, AttributeError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", str(error).partition("\n")[0])
        raise SteerGymError(f"{path}{f', line {mark.line + 1},' if mark else ''} is not valid YAML: {cause}.") from None
    raise SteerGymError(f"{path} {problem}.")


def _excess_of(root: Any) -> str:
    """The limit that a document's nodes break, if any. A few lines of aliases can stand for billions of values."""
    level, count, characters = [root] if root else [], 0, 0
    for _ in range(MAX_NESTING + 1):
        below: list[Any] = []
        for node in level:
            if node.id == "scalar":
                characters += len(node.value)
            else:
                below += [part for pair in node.value for part in pair] if node.id == "mapping" else node.value
            if count + len(below) > MAX_VALUES:
                return f"has more than the limit of {MAX_VALUES:,} values, counting all that its aliases stand for"
            if characters > MAX_BYTES:
                return f"is over the limit of {MAX_BYTES // 1_000_000} MB, counting all that its aliases stand for"
        level, count = below, count + len(below)
    return f"is nested more than {MAX_NESTING} deep" if level else ""
