"""Saying what is wrong in a study, and at which key."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import AfterValidator

from tagbench.common.errors import suggest


class MistakeAt(ValueError):
    """A mistake with the path of keys that leads to it, from the value that was being validated."""

    def __init__(self, *place: str | int, cause: str) -> None:
        super().__init__(cause)
        self.place = place


def one_of(what: str, valid: Iterable[str]) -> AfterValidator:
    """A validator that accepts one of the `valid` names in upper or lower case, and gives its usual spelling."""

    def check(name: str) -> str:
        names = {each.lower(): each for each in valid}
        if name.lower() not in names:
            raise ValueError(f"{name} is not a {what}: {suggest(name, valid)}")
        return names[name.lower()]

    return AfterValidator(check)


def explain(error: Any) -> str:
    """The cause of one of pydantic's errors, in words that fit a study file."""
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
    # Any other message reads like "Input should be a valid integer, unable to parse string as an integer".
    requirement = message.removeprefix("Input ").partition(", unable to")[0]
    subject = value if isinstance(value, str) and value else "it"
    return f"{subject} {requirement}"
