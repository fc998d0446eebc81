"""YAML as plain values in which every scalar is text, to be typed by the schema.

YAML's own typing would read `off` and Norwegian's code `no` as false, and `1e-3` as a string.
"""

import re
import unicodedata
from itertools import pairwise
from typing import Any

import yaml

from tagbench.common.errors import UsageError

MAX_VALUES = 100_000  # Aliases can make a small file hold very many.
MAX_DEPTH = 20

Place = tuple[str | int, ...]  # The keys and list positions that lead to a value, such as ("grid", 0, "optim").


class Reader:
    """Turns YAML into plain values, and remembers where each key was written."""

    def __init__(self) -> None:
        self.origins: dict[Place, str] = {}  # Such as `study.yaml, line 5`.
        self._value_count = 0
        self._name = ""
        self._is_file = True

    def read(self, text: str, name: str, place: Place = ()) -> Any:
        """The text as dictionaries, lists and strings. Messages call it `name`.

        It is a whole file, or with `place` the value of that one key, as `--set` gives it.
        """
        self._name = name
        self._is_file = not place
        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            origin = self._origin(error.problem_mark)
            raise UsageError(f"{origin}: not valid YAML: {error.problem}{_hint(text, error)}") from None
        except (yaml.YAMLError, RecursionError) as error:
            raise UsageError(f"{name}: not valid YAML: {error}") from None
        if root is None:
            return ""
        return self._convert(root, place)

    def _origin(self, mark: Any) -> str:
        return f"{self._name}, line {mark.line + 1}" if self._is_file else self._name

    def _convert(self, node: yaml.Node, place: Place) -> Any:
        self._value_count += 1
        if self._value_count > MAX_VALUES or len(place) > MAX_DEPTH:
            raise UsageError(f"{self._name} holds over {MAX_VALUES:,} values, or nests over {MAX_DEPTH} deep")
        if isinstance(node, yaml.ScalarNode):
            return unicodedata.normalize("NFC", node.value).strip()
        if isinstance(node, yaml.SequenceNode):
            return self._convert_list(node, place)
        return self._convert_mapping(node, place)

    def _convert_list(self, node: yaml.SequenceNode, place: Place) -> list[Any]:
        if cause := _decimal_comma(node):
            raise UsageError(f"{self._origin(node.start_mark)}: {dotted(place)}: {cause}")
        return [self._convert(item, (*place, index)) for index, item in enumerate(node.value)]

    def _convert_mapping(self, node: yaml.Node, place: Place) -> dict[str, Any]:
        mapping = {}
        for key_node, value_node in node.value:
            key = str(self._convert(key_node, place))
            key_place = (*place, key)
            origin = self._origin(key_node.start_mark)
            if key in mapping:
                raise UsageError(f"{origin}: {dotted(key_place)}: the key is there twice")
            self.origins[key_place] = origin
            mapping[key] = self._convert(value_node, key_place)
        return mapping


def _hint(text: str, error: yaml.MarkedYAMLError) -> str:
    """Advice to add to a syntax error, if its line shows one of the two usual causes."""
    lines = text.split("\n")
    if error.problem_mark is None or error.problem_mark.line >= len(lines):
        return ""
    line = lines[error.problem_mark.line]
    if line.lstrip(" ").startswith("\t"):
        return "; indent with spaces, not tabs"
    if re.search(r"\{(pair|source|target|language)\}", line):
        return "; put quotes around the path"
    return ""


def _decimal_comma(node: yaml.SequenceNode) -> str | None:
    """A message if the list has a number with a decimal comma, such as `[0,001]`, which YAML reads as two."""
    for left, right in pairwise(node.value):
        written = f"{left.value},{right.value}"
        has_no_space = right.start_mark.index == left.end_mark.index + 1
        if has_no_space and re.fullmatch(r"\d+,0\d+", written):
            return f"{written} reads as two numbers: write {written.replace(',', '.')}, or add a space"
    return None


def dotted(place: Place) -> str:
    """A place as messages and `--set` write it, such as `train.epochs`."""
    return ".".join(str(part) for part in place)
