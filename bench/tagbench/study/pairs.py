"""Language pairs, such as `de-en`: reading one as a user writes it, and taking it apart."""

import re
from collections.abc import Sequence

from tagbench.common.languages import is_language, read_language

_CODE = r"[a-z]{2,3}(?:_\w+)?"  # Such as de, deu or pt_BR.


def read_pair(text: str) -> str:
    """A pair as it names files and runs. Two codes keep their spelling, and `English-German` becomes `en-de`."""
    match = re.fullmatch(f"({_CODE})-({_CODE})", text, re.ASCII | re.IGNORECASE)
    if match and match[1].lower() != match[2].lower():
        return f"{_lower_language(match[1])}-{_lower_language(match[2])}"

    # A side may itself have a hyphen, as in `pt-BR-en`, so each hyphen is tried as the one between the two.
    parts = text.split("-")
    readings = []
    for middle in range(1, len(parts)):
        source = _code_of(parts[:middle])
        target = _code_of(parts[middle:])
        if source and target and source != target:
            readings.append(f"{source}-{target}")
    if len(readings) != 1:
        raise ValueError(f"{text} is not source-target in two languages, such as de-en, pt_BR-en or German-English")
    return readings[0]


def _lower_language(code: str) -> str:
    """The code with its language in lower case and the rest as written: `PT_BR` gives `pt_BR`."""
    language, underscore, rest = code.partition("_")
    return language.lower() + underscore + rest


def _code_of(parts: Sequence[str]) -> str | None:
    """The code of one side of a pair, or None if the parts name no language.

    A region or script after a hyphen must be in its usual case, as in `pt-BR`.
    """
    text = "-".join(parts)
    if not is_language(text):
        return None
    code = read_language(text).code
    if not set(parts[1:]) <= set(code.split("_")):
        return None
    return code


def languages(pair: str) -> tuple[str, str]:
    """The source and the target language of a pair that `read_pair` gave."""
    source, target = pair.split("-")
    return source, target
