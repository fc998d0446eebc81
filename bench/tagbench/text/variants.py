"""The ways of telling a model a sentence's domain. Each is applied to subwords, so a tag stays whole."""

from collections.abc import Callable

BASELINE = "clean"


def tag(domain: str) -> str:
    return f"@{domain}@"


VARIANTS: dict[str, Callable[[list[str], str], list[str]]] = {
    "clean": lambda source, domain: source,
    "tagged": lambda source, domain: [tag(domain), *source],
}
