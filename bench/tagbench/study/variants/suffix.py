"""The tag at the end of the source, as in `Die Dosis ist 5 mg @EMEA@` (Kobus et al. 2017)."""

from tagbench.study.variants.variant import Variant


def at_the_end(tokens: list[str], tag: str) -> list[str]:
    return [*tokens, tag]


SUFFIX = Variant(place=at_the_end)
