"""Saying what is wrong in a study, and at which key."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import AfterValidator

from tagbench.common.errors import suggest


class MistakeAt(ValueError):
    """A mistake at a key deeper than the validator that found it."""

    def __init__(self, *place: str | int, cause: str) -> None:
        super().__init__(cause)
        self.place = place


def one_of(what: str, valid: Iterable[str]) -> AfterValidator:
    """A name from a table, in any case."""

    def check(name: str) -> str:
        names = {each.lower(): each for each in valid}
        if name.lower() not in names:
            raise ValueError(f"{name} is not a {what}: {suggest(name, valid)}")
        return names[name.lower()]

    return AfterValidator(check)


def explain(error: Any) -> str:
    """One of pydantic's errors as a cause, in the study file's terms."""
    value, message = error["input"], error["msg"]
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return "it is missing"
        case "literal_error":
            valid = re.findall("'(.*?)'", error["ctx"]["expected"])
            return f"{value} is not allowed: {suggest(str(value), valid)}"
        case "model_type" | "dict_type":
            return "it takes keys and values, as in {key: value}"
        case "too_short" | "string_too_short":
            return "it is empty"
    demand = message.removeprefix("Input ").partition(", unable to")[0]
    return f"{value or 'it'} {demand}" if isinstance(value, str) else f"it {demand}"
