"""YAML as plain values in which every scalar is text, to be typed by the schema.

YAML's own guesses would make false of `off` and of Norwegian's `no`, and a string of `1e-3`.
"""

import re
import unicodedata
from typing import Any

import yaml

from tagbench.common.errors import UsageError

MAX_VALUES = 100_000  # Aliases can make a small file hold very many.
MAX_DEPTH = 20

Place = tuple[str | int, ...]


class Reader:
    """Turns YAML into plain values, and remembers where each key was written."""

    def __init__(self) -> None:
        self.origins: dict[Place, str] = {}
        self._values = 0

    def read(self, text: str, name: str, place: Place = ()) -> Any:
        def origin(mark: Any) -> str:
            return name if place else f"{name}, line {mark.line + 1}"

        def convert(node: yaml.Node, at: Place) -> Any:
            self._values += 1
            if self._values > MAX_VALUES or len(at) > MAX_DEPTH:
                raise UsageError(f"{name} holds over {MAX_VALUES:,} values, or nests over {MAX_DEPTH} deep")
            if isinstance(node, yaml.ScalarNode):
                return unicodedata.normalize("NFC", node.value).strip()
            if isinstance(node, yaml.SequenceNode):
                if cause := _comma_in_number(node):
                    raise UsageError(f"{origin(node.start_mark)}: {dotted(at)}: {cause}")
                return [convert(item, (*at, index)) for index, item in enumerate(node.value)]
            mapping = {}
            for key_node, value in node.value:
                key = str(convert(key_node, at))
                self.origins[*at, key] = origin(key_node.start_mark)
                if key in mapping:
                    raise UsageError(f"{self.origins[*at, key]}: {dotted((*at, key))}: the key is there twice")
                mapping[key] = convert(value, (*at, key))
            return mapping

        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = "".join(text.split("\n")[error.problem_mark.line :][:1]) if error.problem_mark else ""
            hint = "; put quotes around the path" if re.search(r"\{(pair|source|target|language)\}", line) else ""
            hint = "; indent with spaces, not tabs" if line.lstrip(" ").startswith("\t") else hint
            raise UsageError(f"{origin(error.problem_mark)}: not valid YAML: {error.problem}{hint}") from None
        except (yaml.YAMLError, RecursionError) as error:
            raise UsageError(f"{name}: not valid YAML: {error}") from None
        return convert(root, place) if root else ""


def _comma_in_number(node: yaml.SequenceNode) -> str | None:
    """`[0,001]` is two numbers to YAML, and rarely to its writer."""
    for left, right in zip(node.value, node.value[1:], strict=False):
        written = f"{left.value},{right.value}"
        if right.start_mark.index == left.end_mark.index + 1 and re.fullmatch(r"\d+,0\d+", written):
            return f"{written} reads as two numbers: write {written.replace(',', '.')}, or add a space"
    return None


def dotted(place: Place) -> str:
    return ".".join(str(part) for part in place)
